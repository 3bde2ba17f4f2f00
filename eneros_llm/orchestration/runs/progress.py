"""The caller's `progress` function and callbacks, which hear of a run and have no say in it."""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import cast

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import merge_configs

from eneros_llm.domain import Message
from eneros_llm.reasoning import TokenStreamer
from eneros_llm.tools.tracing import outside_the_graph

log = logging.getLogger(__name__)

Progress = Callable[[Message], None]

_PASSED_ON = ("callbacks", "tags", "metadata")


def observed(config: RunnableConfig | None, tokens: bool) -> AbstractContextManager[object]:
    """Gives the runs inside the block the caller's callbacks, and has models stream if asked."""
    if not (config or tokens):
        return nullcontext()
    given = {key: value for key, value in (config or {}).items() if key in _PASSED_ON}
    streaming: RunnableConfig = {"callbacks": [TokenStreamer()]} if tokens else {}
    return outside_the_graph(merge_configs(cast(RunnableConfig, given), streaming))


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
