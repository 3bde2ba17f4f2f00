"""Silences the libraries' running commentary in one thread or task, while the others are heard."""

import logging
import warnings
from contextlib import AbstractContextManager
from contextvars import ContextVar

from eneros_llm.concurrency.caller import context_value

_quiet = ContextVar("quiet", default=False)


class _WhileQuiet(type):
    def __subclasscheck__(cls, category: type) -> bool:
        return _quiet.get()


class _SilencedWarning(Warning, metaclass=_WhileQuiet):
    """Every warning counts as one of these inside `quietly`, and none does outside it."""


def _is_heard(record: logging.LogRecord) -> bool:
    return not _quiet.get()


def quietly() -> AbstractContextManager[None]:
    """Silences warnings and logs in this thread or task.

    `catch_warnings` and `logging.disable` act on the whole process, and threads restore them
    out of turn. These filters stay in place instead, and do nothing outside the block."""
    if not warnings.filters or warnings.filters[0][2] is not _SilencedWarning:
        warnings.simplefilter("ignore", _SilencedWarning)
    # pandapower's converters name their loggers after their classes, so only handlers see them all.
    for handler in filter(None, (*logging.root.handlers, logging.lastResort)):
        handler.addFilter(_is_heard)
    return context_value(_quiet, True)
