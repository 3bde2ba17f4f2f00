"""Tells code whether it runs inside an agent's step, and in which."""

from contextvars import ContextVar

from eneros_llm.domain import InputError

in_step: ContextVar[bool] = ContextVar("in_step", default=False)


def refuse_inside_a_step() -> None:
    """Raises inside a step, which would block the loop that a run needs by waiting for it."""
    if in_step.get():
        raise InputError("An agent cannot drive the site from its step. Return a proposal instead.")
