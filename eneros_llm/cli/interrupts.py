"""Handles Ctrl-C. Every commit is safe against a kill, so a command need not wait for threads."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn

from eneros_llm.cli.streams import drain

INTERRUPTED = 130
"""The exit code after Ctrl-C."""
_GRACE_SECS = 2
_DRAIN_SECS = 1
_SHOW_CURSOR = "\x1b[?25h"


@contextmanager
def stopping_promptly(tell: Callable[[], None]) -> Iterator[None]:
    """After Ctrl-C the block may unwind for a moment. Then `tell` is called, and the process ends.

    That holds too if a library swallows the KeyboardInterrupt, or turns it into another error.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    heard, leaving = threading.Event(), threading.Lock()

    def exit_now() -> NoReturn:
        with leaving:
            try:
                if sys.stdout.isatty():
                    sys.stdout.write(_SHOW_CURSOR)  # a spinner may still be hiding it
                tell()
                drain(_DRAIN_SECS)
            finally:
                os._exit(INTERRUPTED)

    def on_interrupt(*_: object) -> None:
        if not heard.is_set():
            heard.set()
            threading.Timer(_GRACE_SECS, exit_now).start()
            raise KeyboardInterrupt

    earlier = signal.getsignal(signal.SIGINT)
    if earlier is signal.default_int_handler:  # a shell's background job ignores it
        signal.signal(signal.SIGINT, on_interrupt)
    try:
        yield
    finally:
        if heard.is_set():
            exit_now()
        signal.signal(signal.SIGINT, earlier)
