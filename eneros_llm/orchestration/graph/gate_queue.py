"""The order in which commands that run side by side go through the gate.

Side by side at the gate, each would make the others' permits stale. Safety does not rest on this.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from eneros_llm.concurrency import context_value


class GateQueue:
    """Gives runs their turns at the gate, in the order in which they joined it."""

    def __init__(self) -> None:
        self._tickets: list[object] = []
        self._moved = threading.Condition()

    @contextmanager
    def joined(self) -> Iterator[None]:
        """Keeps a place for the run that the block starts. Nothing here waits for a turn."""
        with self._moved:
            self._tickets.append(ticket := object())
        try:
            with context_value(_place, (self, ticket)):
                yield
        finally:
            self.leave(ticket)

    def wait(self, ticket: object) -> None:
        with self._moved:
            self._moved.wait_for(lambda: ticket not in self._tickets[1:])

    def leave(self, ticket: object) -> None:
        with self._moved:
            self._tickets = [each for each in self._tickets if each is not ticket]
            self._moved.notify_all()


_place: ContextVar[tuple[GateQueue, object] | None] = ContextVar("gate_place", default=None)


def wait_for_turn() -> None:
    """Waits until the earlier commands have left the gate, if this run is in a queue."""
    if place := _place.get():
        queue, ticket = place
        queue.wait(ticket)


def end_turn() -> None:
    """Lets the next command be judged while this run is still being recorded."""
    if place := _place.get():
        queue, ticket = place
        queue.leave(ticket)
