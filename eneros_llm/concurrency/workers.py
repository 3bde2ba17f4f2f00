"""Runs agents' blocking work on threads, by priority. It pauses at a `preemption_point`."""

import asyncio
import threading
import time
from asyncio import _get_running_loop
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import Any, Generic, TypeVar

from eneros_llm.concurrency.precedence import EMERGENCY_PRIORITY, emergency, is_uninterrupted
from eneros_llm.concurrency.priority_queue import PriorityQueue
from eneros_llm.domain import Proposer

T = TypeVar("T")

_LONGEST_PAUSE_SECS = 1.0
_GRACE_SECS = 0.05
"""Paused work runs this long after each longest pause, as it may hold a lock that others need."""

current_turn: ContextVar["Turn | None"] = ContextVar("current_turn", default=None)
current_job: ContextVar["Job[Any] | None"] = ContextVar("current_job", default=None)


class Turn:
    """A supervised agent's identity, priority and heartbeat, as its step's threads see them."""

    def __init__(self, proposer: Proposer, priority: int, workers: "Workers") -> None:
        self.proposer, self.priority, self.workers = proposer, priority, workers
        self.beat = time.monotonic()
        self.excuses: list[None] = []
        """It has an item for each wait that is not the agent's fault, and threads share it."""
        self.in_run = False
        """Whether a graph is running for the agent. Then only the graph's `steps` must beat."""
        self.steps: list[asyncio.Task[Any]] = []
        self.preemptions = 0

    @property
    def is_heartbeat_due(self) -> bool:
        return not self.excuses and (bool(self.steps) or not self.in_run)

    def excuse(self) -> None:
        self.excuses.append(None)

    def end_excuse(self) -> None:
        self.beat = time.monotonic()
        self.excuses.pop()


class _JobThread(threading.Thread):
    pass


class Job(Generic[T]):
    """A function for a thread of its own, in its caller's context."""

    def __init__(self, function: Callable[[], T], turn: Turn, *, stoppable: bool = True) -> None:
        self.turn, self.stoppable, self._function = turn, stoppable, function
        self.result, self.has_slot = Future[T](), threading.Event()
        self.started = self.left = False
        self.grace_until = 0.0
        self.context = copy_context()

    def start(self) -> None:
        self.started = True
        if self.turn.priority >= EMERGENCY_PRIORITY and not self.left:
            emergency.hold(self)
        name = f"eneros-{self.turn.proposer.name}"
        _JobThread(target=self.context.run, args=[self._run], name=name, daemon=True).start()

    async def outcome(self) -> T:
        try:
            result = asyncio.wrap_future(self.result)
            # Unstoppable work may fail after its caller has gone.
            result.add_done_callback(lambda done: done.cancelled() or done.exception())
            return await (result if self.stoppable else asyncio.shield(result))
        finally:
            self.left = True
            emergency.release(self)  # even if its thread hangs

    def _run(self) -> None:
        if not self.result.set_running_or_notify_cancel():
            return
        try:
            value = self._function()
        except BaseException as error:
            self.result.set_exception(error)
        else:
            self.result.set_result(value)


class Workers:
    """A pool of `slots` for jobs, and one more for whoever is overdue, so that none starves."""

    def __init__(self, slots: int) -> None:
        self._slots, self._lock = slots, threading.Lock()
        self._queue, self._running = PriorityQueue[Job[Any]](), list[Job[Any]]()
        self._overdue: Job[Any] | None = None
        self.unstoppable: set[Future[Any]] = set()
        """The results still to come of work that must be seen through."""

    def submit(self, job: Job[Any]) -> None:
        job.context.run(current_job.set, job)
        job.turn.excuse()
        with self._lock:
            if not job.stoppable:
                self.unstoppable.add(job.result)
                job.result.add_done_callback(self.unstoppable.discard)
            self._queue.push(job, job.turn.priority)
            self._fill_slots()

    def leave(self, job: Job[Any]) -> None:
        """Frees the job's slot, as its caller has the result or has stopped waiting."""
        with self._lock:
            if job in self._running:
                self._running.remove(job)
            if job is self._overdue:
                self._overdue = None
            if job.started or not job.stoppable:
                self._admit(job)
            else:
                job.turn.end_excuse()
            self._fill_slots()

    def admit_overdue(self) -> None:
        """Admits overdue jobs. It must be called now and then, as waiting makes them overdue."""
        with self._lock:
            self._fill_slots()

    def _fill_slots(self) -> None:
        while self._queue:
            if self._queue.first().left:
                self._queue.pop()
            elif len(self._running) < self._slots:
                self._running.append(job := self._queue.pop())
                self._admit(job)
            elif not self._preempt():
                break
        while not self._overdue and (late := self._queue.pop_overdue()):
            if not late.left:
                self._overdue = late
                self._admit(late)

    def _preempt(self) -> bool:
        lowest = min(reversed(self._running), key=lambda job: job.turn.priority)
        if not self._queue.outranks(lowest.turn.priority):
            return False
        self._running.remove(lowest)
        lowest.has_slot.clear()
        lowest.turn.preemptions += 1
        self._queue.push(lowest, lowest.turn.priority, ahead_of_equals=True)
        return True

    def _admit(self, job: Job[Any]) -> None:
        job.has_slot.set()
        if not job.started:
            job.turn.end_excuse()
            job.start()


@contextmanager
def no_heartbeat() -> Iterator[None]:
    """Waives the heartbeat during a wait, which must have a time limit of its own."""
    if turn := current_turn.get():
        turn.excuse()
    try:
        yield
    finally:
        if turn:
            turn.end_excuse()


@contextmanager
def monitored_step() -> Iterator[None]:
    turn, task = current_turn.get(), asyncio.current_task()
    if turn and task:
        turn.beat = time.monotonic()
        turn.steps.append(task)
    try:
        yield
    finally:
        if turn and task:
            turn.steps.remove(task)


def preemption_point() -> None:
    """Records a heartbeat, and pauses or stops the current job if it must give way."""
    if not (job := current_job.get()):
        return
    job.turn.beat = now = time.monotonic()
    if is_uninterrupted.get() or _get_running_loop():
        return
    if now > job.grace_until and _must_pause(job):
        with no_heartbeat():
            while _must_pause(job) and (left := now + _LONGEST_PAUSE_SECS - time.monotonic()) > 0:
                (emergency.wait if job.has_slot.is_set() else job.has_slot.wait)(left)
        if _must_pause(job):
            job.grace_until = time.monotonic() + _GRACE_SECS
    if job.left and job.stoppable:
        raise asyncio.CancelledError


def abandonment_check() -> Callable[[], bool] | None:
    """Returns a function that tells any thread whether this job must stop, if it ever can."""
    job = current_job.get()
    return (lambda: job.left) if job and job.stoppable and not is_uninterrupted.get() else None


def preemptible(items: Iterable[T]) -> Iterator[T]:
    """Yields the items, with a `preemption_point` before each."""
    for item in items:
        preemption_point()
        yield item


def wait_for_jobs(seconds: float) -> None:
    """Waits for job threads. One with no caller runs to its next `preemption_point`, or hangs."""
    ends = time.monotonic() + seconds
    for thread in threading.enumerate():
        if isinstance(thread, _JobThread) and thread.is_alive():
            thread.join(max(ends - time.monotonic(), 0))


def _must_pause(job: Job[Any]) -> bool:
    return not job.has_slot.is_set() or (emergency.is_on and job.turn.priority < EMERGENCY_PRIORITY)
