"""The progress of long studies, for a caller that watches it or as a bar at a terminal."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from eneros_llm.i18n import render, terminal_language

_QUIET_SECS = 0.5


@dataclass
class Stage:
    """One stage of a study, and how much of it is done."""

    what: str
    total: int | None
    done: int = 0
    is_over: bool = False

    def advance(self, done: int) -> None:
        self.done += done


watched_stages: ContextVar[list[Stage] | None] = ContextVar("watched_stages", default=None)
"""A caller that sets a list here finds each stage in it, and no bar is drawn."""


@contextmanager
def progress(what: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Yields a function that reports work done. Work that ends quickly shows nothing."""
    if (stages := watched_stages.get()) is not None:
        stages.append(stage := Stage(what, total))
        try:
            yield stage.advance
        finally:
            stage.is_over = True
        return
    if not sys.stderr or getattr(sys.stderr, "closed", False) or not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    task, since = bar.add_task(render(what, terminal_language.get()), total=total), time.monotonic()
    with ExitStack() as shown:

        def advance(done: int) -> None:
            bar.advance(task, done)
            if not bar.live.is_started and time.monotonic() - since > _QUIET_SECS:
                shown.enter_context(bar)

        yield advance
