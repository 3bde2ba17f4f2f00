"""A site's compiled graph, which can also be a node of a user's own graph."""

import secrets
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import aclosing, contextmanager
from functools import lru_cache
from itertools import count
from typing import Any, Literal, Self

from langchain_core.runnables import RunnableConfig, ensure_config
from langgraph.graph.state import CompiledStateGraph

from eneros_llm.domain import InputError, suggest
from eneros_llm.ledger import ONCE_PREFIX, Checkpoints

CALLER = "__eneros_caller"
"""The key of a nested run's configuration that says which call of its parent's step it is."""
# LangGraph has no public names for these keys of a configuration.
CHECKPOINTER, DURABILITY = "__pregel_checkpointer", "__pregel_durability"
_TASK, _SCRATCHPAD = "__pregel_task_id", "__pregel_scratchpad"


class GraphInputError(InputError, ValueError):
    """LangGraph's server shows its client the message of a ValueError, and hides most others."""


def unknown_input(workflow: str, key: object, choices: Iterable[str]) -> GraphInputError:
    hint = suggest(str(key), choices)
    return GraphInputError(
        "{name} takes no input called {key!r:.60}. {hint}", name=workflow, key=key, hint=hint
    )


def enclosing_graph() -> Literal["saved", "unsaved"] | None:
    """Tells whether this code runs in a graph's node, and whether that graph has checkpoints."""
    conf = ensure_config().get("configurable", {})
    return None if _TASK not in conf else "saved" if conf.get(CHECKPOINTER) else "unsaved"


class Graph(CompiledStateGraph[Any, Any, Any, Any]):
    """A compiled flow. Under a parent with no checkpoints it keeps its own, for `site.approve`."""

    is_a_sites_graph = True

    @classmethod
    def of(cls, compiled: CompiledStateGraph[Any, Any, Any, Any]) -> Self:
        return cls(**{k: v for k, v in vars(compiled).items() if k != "__orig_class__"})

    def stream(self, input: Any, config: RunnableConfig | None = None, **how: Any) -> Iterator[Any]:
        with self._call_config(input, config) as placed:
            yield from super().stream(input, placed, **how)

    async def astream(
        self, input: Any, config: RunnableConfig | None = None, **how: Any
    ) -> AsyncIterator[Any]:
        with self._call_config(input, config) as placed:
            async with aclosing(super().astream(input, placed, **how)) as events:  # type: ignore[type-var]
                async for event in events:
                    yield event

    @contextmanager
    def _call_config(
        self, input: Any, config: RunnableConfig | None
    ) -> Iterator[RunnableConfig | None]:
        ambient, given = ensure_config(), (config or {}).get("configurable", {})
        # As in LangGraph, a call that names a thread of its own is not nested.
        conf = given if given.get("thread_id") else ambient.get("configurable", {}) | given
        if _TASK not in conf:
            self._refuse_unknown(input)
            yield config
        elif conf.get(CHECKPOINTER) is None and isinstance(self.checkpointer, Checkpoints):
            with self.checkpointer.driving(thread := ONCE_PREFIX + secrets.token_hex(8)):
                own = {"thread_id": thread, "checkpoint_ns": "", "checkpoint_map": {}}
                kept = {CHECKPOINTER: self.checkpointer, DURABILITY: "sync", _SCRATCHPAD: None}
                yield {**(config or {}), "configurable": conf | own | kept}
        else:
            task = ensure_config(config).get("metadata", {}).get("langgraph_path")
            caller = task and f"{task}{next(_call_counter(conf[_SCRATCHPAD].interrupt_counter))}"
            yield {**(config or {}), "configurable": conf | {CALLER: caller}}

    def _refuse_unknown(self, input: Any) -> None:
        """Refuses a misspelt key, which LangGraph would drop for the default."""
        known = getattr(self.builder.input_schema, "model_fields", None)  # chat has none
        if known and isinstance(input, dict):
            for key in input.keys() - self.channels.keys() - known.keys():
                raise unknown_input(str(self.name), key, known)


@lru_cache(maxsize=4096)
def _call_counter(attempt: object) -> Iterator[int]:
    """Counts the calls in one attempt at a node. LangGraph's own count goes on into a retry."""
    return count()
