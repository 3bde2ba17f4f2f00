"""Context variables that tell any code which server's caller it works for."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TypeVar

from eneros_llm.domain import Proposer

T = TypeVar("T")

current_caller: ContextVar[Proposer | None] = ContextVar("current_caller", default=None)
at_the_terminal: ContextVar[bool] = ContextVar("at_the_terminal", default=False)
allowed_folder: ContextVar[Path | None] = ContextVar("allowed_folder", default=None)
"""The only folder in which input may name a file. None is anywhere."""


@contextmanager
def context_value(variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)
