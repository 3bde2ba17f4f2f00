"""On whose behalf the code that is running works."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from time import monotonic
from typing import TYPE_CHECKING, Any

from eneros_llm.domain import Proposer

if TYPE_CHECKING:
    from eneros_llm.concurrency.workers import Workers


class Turn:
    """A supervised agent, as all that its step calls can see it, on any thread."""

    def __init__(self, proposer: Proposer, priority: int, workers: "Workers") -> None:
        self.proposer, self.priority, self.workers = proposer, priority, workers
        self.beat = monotonic()
        self.excuses: list[None] = []
        """One for each wait that is not the agent's fault. A list, as threads share it."""
        self.in_run = False
        """A graph is running for it. There, only the graph's own `steps` must beat."""
        self.steps: list[asyncio.Task[Any]] = []
        self.preemptions = 0

    @property
    def owes_a_beat(self) -> bool:
        return not self.excuses and (bool(self.steps) or not self.in_run)

    def excuse(self) -> None:
        self.excuses.append(None)

    def end_excuse(self) -> None:
        self.beat = monotonic()
        self.excuses.pop()


current_turn: ContextVar[Turn | None] = ContextVar("current_turn", default=None)
is_uninterrupted: ContextVar[bool] = ContextVar("is_uninterrupted", default=False)


@contextmanager
def excused() -> Iterator[None]:
    """No heartbeat is due during this wait, which must have a bound of its own."""
    if turn := current_turn.get():
        turn.excuse()
    try:
        yield
    finally:
        if turn:
            turn.end_excuse()


@contextmanager
def as_a_step() -> Iterator[None]:
    turn, task = current_turn.get(), asyncio.current_task()
    if turn and task:
        turn.beat = monotonic()
        turn.steps.append(task)
    try:
        yield
    finally:
        if turn and task:
            turn.steps.remove(task)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """For a commit, or whatever else holds a lock: it is neither preempted nor stopped."""
    token = is_uninterrupted.set(True)
    try:
        yield
    finally:
        is_uninterrupted.reset(token)
