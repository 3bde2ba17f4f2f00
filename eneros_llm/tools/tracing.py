"""Passes a caller's callbacks on to work that is no part of the caller's graph."""

from contextlib import AbstractContextManager

from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.runnables.config import merge_configs, var_child_runnable_config

from eneros_llm.concurrency import context_value


def outside_the_graph(more: RunnableConfig | None = None) -> AbstractContextManager[object]:
    """Inside the block, runnables keep the callbacks, tags and metadata, and not the thread."""
    given = ensure_config()
    kept: RunnableConfig = {
        "callbacks": given.get("callbacks"),
        "tags": given.get("tags", []),
        "metadata": {
            key: value
            for key, value in given.get("metadata", {}).items()
            if not key.startswith(("langgraph_", "checkpoint_"))
        },
    }
    # `merge_configs` would bring back the graph's own, and with it the graph's checkpointer.
    with context_value(var_child_runnable_config, None):
        merged = merge_configs(kept, more)
    return context_value(var_child_runnable_config, merged)
