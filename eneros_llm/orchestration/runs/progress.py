"""The caller's `progress` function, which hears of a run and has no say in it."""

import logging
from collections.abc import Callable
from contextlib import suppress

from eneros_llm.domain import Message

log = logging.getLogger(__name__)

Progress = Callable[[Message], None]


def guarded_progress(progress: Progress | None) -> Progress:
    """Wraps the listener, so that what it raises is logged, once, and stops nothing."""
    has_failed = False

    def tell(message: Message) -> None:
        nonlocal has_failed
        try:
            if progress:
                progress(message)
        except (Exception, SystemExit):
            if not has_failed:
                has_failed = True
                with suppress(ValueError):  # the log's own stream may be what is closed
                    log.warning("The `progress` function raised. The run goes on.", exc_info=True)

    return tell
