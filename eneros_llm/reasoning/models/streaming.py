"""Asks a model for its whole reply where it refuses to stream."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from langchain_core.callbacks import BaseCallbackManager
from langchain_core.runnables import ensure_config
from langchain_core.runnables.config import var_child_runnable_config

from eneros_llm.concurrency import context_value
from eneros_llm.reasoning.models.failures import refuses_streaming

T = TypeVar("T")


async def streamed_if_possible(ask: Callable[[], Awaitable[T]]) -> T:
    """Awaits the reply, and asks once more without the callbacks that made the model stream."""
    try:
        return await ask()
    except Exception as error:
        config = ensure_config()
        callbacks = config.get("callbacks")
        if not (refuses_streaming(error) and isinstance(callbacks, BaseCallbackManager)):
            raise
        if not (streamers := [h for h in callbacks.handlers if hasattr(h, "tap_output_aiter")]):
            raise
    config["callbacks"] = others = callbacks.copy()
    for each in streamers:
        others.remove_handler(each)
    with context_value(var_child_runnable_config, config):
        return await ask()
