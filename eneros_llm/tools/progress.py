"""A progress bar for long studies, on standard error and only at a terminal."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from eneros_llm.i18n import render, terminal_language

_QUIET_SECS = 0.5


@contextmanager
def progress(what: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Yields a function that reports work done. Work that ends quickly shows nothing."""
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
