"""Lets a seat that is used inside a step propose as part of that step's run."""

from contextvars import ContextVar
from dataclasses import dataclass

from eneros_llm.orchestration.graph.arbitration import Arbitration


@dataclass
class EnclosingStep:
    """The step that the current code runs in."""

    name: str
    thread: str
    run: str
    arbitration: Arbitration
    may_propose: bool
    is_stranded: bool = False
    """Whether an order of its seat could be neither finished nor undone."""


enclosing_step: ContextVar[EnclosingStep | None] = ContextVar("enclosing_step", default=None)
