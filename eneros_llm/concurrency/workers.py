"""Seats for blocking work, given by priority. Work that loses its seat waits at `give_way`."""

import asyncio
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import Any, Generic, TypeVar

from eneros_llm.concurrency.priority_queue import PriorityQueue
from eneros_llm.concurrency.turns import Turn, excused, is_uninterrupted

T = TypeVar("T")

EMERGENCY_PRIORITY = 100
_LONGEST_PAUSE_SECS = 1.0
_GRACE_SECS = 0.05
"""Paused work runs this long after each longest pause, as it may hold a lock that others need."""
_LINGER_SECS = 0.05

current_job: ContextVar["Job[Any] | None"] = ContextVar("current_job", default=None)


class _JobThread(threading.Thread):
    pass


class Job(Generic[T]):
    """A function for a thread of its own, in its caller's context."""

    def __init__(self, function: Callable[[], T], turn: Turn, *, stoppable: bool = True) -> None:
        self.turn, self.stoppable, self._function = turn, stoppable, function
        self.result, self.seated = Future[T](), threading.Event()
        self.started = self.left = False
        self.grace_until = 0.0
        self._context = copy_context()

    def start(self) -> None:
        self.started = True
        if self.turn.priority >= EMERGENCY_PRIORITY and not self.left:
            _hush.hold(self)
        name = f"eneros-{self.turn.proposer.name}"
        _JobThread(target=self._context.run, args=[self._run], name=name, daemon=True).start()

    async def outcome(self) -> T:
        try:
            result = asyncio.wrap_future(self.result)
            # Unstoppable work may fail after its caller has gone.
            result.add_done_callback(lambda done: done.cancelled() or done.exception())
            return await (result if self.stoppable else asyncio.shield(result))
        finally:
            self.left = True
            _hush.release(self)  # even if its thread hangs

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
    """There is one seat more than `seats`, for whoever is overdue, so that nothing starves."""

    def __init__(self, seats: int) -> None:
        self._seats, self._lock = seats, threading.Lock()
        self._line, self._seated = PriorityQueue[Job[Any]](), list[Job[Any]]()
        self._overdue: Job[Any] | None = None
        self.unstoppable: set[Future[Any]] = set()
        """The results still to come of work that must be seen through."""

    def submit(self, job: Job[Any]) -> None:
        job._context.run(current_job.set, job)
        job.turn.excuse()
        with self._lock:
            if not job.stoppable:
                self.unstoppable.add(job.result)
                job.result.add_done_callback(self.unstoppable.discard)
            self._line.push(job, job.turn.priority)
            self._fill()

    def leave(self, job: Job[Any]) -> None:
        """Its caller has the result, or waits for it no longer."""
        with self._lock:
            if job in self._seated:
                self._seated.remove(job)
            if job is self._overdue:
                self._overdue = None
            if job.started or not job.stoppable:
                self._admit(job)
            else:
                job.turn.end_excuse()
            self._fill()

    def tend(self) -> None:
        """To be called now and then, as waiting makes work overdue."""
        with self._lock:
            self._fill()

    def _fill(self) -> None:
        while self._line:
            if self._line.first().left:
                self._line.pop()
            elif len(self._seated) < self._seats:
                self._seated.append(job := self._line.pop())
                self._admit(job)
            elif not self._preempt():
                break
        while not self._overdue and (late := self._line.pop_overdue()):
            if not late.left:
                self._overdue = late
                self._admit(late)

    def _preempt(self) -> bool:
        lowest = min(reversed(self._seated), key=lambda job: job.turn.priority)
        if not self._line.outranks(lowest.turn.priority):
            return False
        self._seated.remove(lowest)
        lowest.seated.clear()
        lowest.turn.preemptions += 1
        self._line.push(lowest, lowest.turn.priority, ahead_of_equals=True)
        return True

    def _admit(self, job: Job[Any]) -> None:
        job.seated.set()
        if not job.started:
            job.turn.end_excuse()
            job.start()


class _Hush:
    """Python runs one thread at a time, so a seat alone would not make an emergency quick."""

    def __init__(self) -> None:
        self._lock, self._holders, self._until = threading.Lock(), set[object](), 0.0
        self._over = threading.Event()
        self._over.set()

    @property
    def is_on(self) -> bool:
        return bool(self._holders) or time.monotonic() < self._until

    def hold(self, holder: object) -> None:
        with self._lock:
            self._holders.add(holder)
            self._over.clear()

    def release(self, holder: object) -> None:
        with self._lock:
            if holder in self._holders:
                self._holders.remove(holder)
                self._until = time.monotonic() + _LINGER_SECS
            if not self._holders:
                self._over.set()

    def wait(self, seconds: float) -> None:
        if self._over.wait(seconds):
            time.sleep(max(self._until - time.monotonic(), 0))


_hush = _Hush()


@contextmanager
def right_of_way() -> Iterator[None]:
    """All the process's lesser work pauses, until a moment after this block."""
    _hush.hold(holder := object())
    try:
        yield
    finally:
        _hush.release(holder)


def give_way() -> None:
    """A point at which long work shows that it is alive, and may be paused or stopped."""
    if not (job := current_job.get()):
        return
    job.turn.beat = now = time.monotonic()
    if is_uninterrupted.get() or asyncio._get_running_loop():
        return
    if now > job.grace_until and _is_held(job):
        with excused():
            while _is_held(job) and (left := now + _LONGEST_PAUSE_SECS - time.monotonic()) > 0:
                (_hush.wait if job.seated.is_set() else job.seated.wait)(left)
        if _is_held(job):
            job.grace_until = time.monotonic() + _GRACE_SECS
    if job.left and job.stoppable:
        raise asyncio.CancelledError


def yielding(items: Iterable[T]) -> Iterator[T]:
    """The items, with a `give_way` before each."""
    for item in items:
        give_way()
        yield item


def wait_for_jobs(seconds: float) -> None:
    """Work whose caller has gone runs on until its next `give_way`, or hangs."""
    ends = time.monotonic() + seconds
    for thread in threading.enumerate():
        if isinstance(thread, _JobThread) and thread.is_alive():
            thread.join(max(ends - time.monotonic(), 0))


def _is_held(job: Job[Any]) -> bool:
    return not job.seated.is_set() or (_hush.is_on and job.turn.priority < EMERGENCY_PRIORITY)
