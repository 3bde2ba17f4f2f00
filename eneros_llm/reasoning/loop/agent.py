"""Builds the `create_agent` graph, and runs an agent's turn on it."""

import asyncio
import secrets
from collections.abc import Sequence
from functools import cache, partial
from typing import Any, cast

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import Runnable, RunnableConfig
from langgraph.errors import GraphInterrupt, GraphRecursionError

from eneros_llm.concurrency import run_in_thread
from eneros_llm.domain import InputError, ModelError
from eneros_llm.reasoning.loop.budget import BudgetMiddleware
from eneros_llm.reasoning.loop.gate import GateMiddleware
from eneros_llm.reasoning.loop.grounding import GroundingMiddleware
from eneros_llm.reasoning.loop.guide import GuideMiddleware
from eneros_llm.reasoning.loop.kept_state import KeptStateMiddleware
from eneros_llm.reasoning.loop.prompt import PromptMiddleware
from eneros_llm.reasoning.loop.turn import AgentTurn
from eneros_llm.reasoning.models.completions import for_another_prompt

Middleware = Sequence[AgentMiddleware[Any, Any]]

_SET_FOR_EACH_CALL = cast(BaseChatModel, None)
"""One graph serves every agent, so `PromptMiddleware` brings the model."""
_NODES_PER_CALL = 4


def build_loop(own: Middleware) -> Runnable[Any, Any]:
    """Builds the loop of a model that calls tools freely, with a user's middleware inside it."""
    if not all(isinstance(each, AgentMiddleware) for each in own):
        raise InputError("`middleware` of ReasoningAgent takes a list of AgentMiddleware objects.")
    if len({each.name for each in own}) < len(own):
        raise InputError("Two of the `middleware` have the same name. Leave one out.")
    for each in own:
        _add_async_halves(each)
    ours: Middleware = [GateMiddleware(), GroundingMiddleware(), PromptMiddleware()]
    kept: Middleware = [KeptStateMiddleware()] if own else []
    return _compiled([*kept, *ours, *own, BudgetMiddleware()])


def _add_async_halves(middleware: AgentMiddleware[Any, Any]) -> None:
    """Lets a middleware with only plain wrappers serve in this loop, which is async."""

    async def on_a_thread(wrap: Any, request: Any, handler: Any) -> Any:
        loop = asyncio.get_running_loop()

        def wait_for(given: Any) -> Any:
            return asyncio.run_coroutine_threadsafe(handler(given), loop).result()

        return await run_in_thread(lambda: wrap(request, wait_for))

    def has(name: str) -> bool:
        return getattr(type(middleware), name) is not getattr(AgentMiddleware, name)

    for name in ("wrap_model_call", "wrap_tool_call"):
        if has(name) and not has(f"a{name}"):
            setattr(middleware, f"a{name}", partial(on_a_thread, getattr(middleware, name)))


@cache
def _shared_loop(is_guided: bool) -> Runnable[Any, Any]:
    return _compiled([GateMiddleware(), GuideMiddleware()]) if is_guided else build_loop(())


def _compiled(middleware: Middleware) -> Runnable[Any, Any]:
    """It takes no checkpoints, or a step that is taken again would skip what its turn must note."""
    return create_agent(
        _SET_FOR_EACH_CALL, middleware=middleware, context_schema=AgentTurn, checkpointer=False
    )


async def run_turn(turn: AgentTurn, loop: Runnable[Any, Any] | None = None) -> None:
    """Runs the loop until the model has answered, proposed or passed the work on.

    Raises:
        ModelError: The model has failed, or the loop has ended with none of those.
    """
    messages = [*turn.opening(), *(_replayed(each, turn) for each in turn.notes.said())]
    for message, noted in zip(reversed(messages), reversed(turn.notes.messages), strict=False):
        message.id = noted["data"]["id"] = noted["data"].get("id") or secrets.token_hex(8)
    for message in messages:
        message.id = message.id or secrets.token_hex(8)
    turn.shown = {each.id for each in messages}
    graph: Any = loop or _shared_loop(turn.is_guided)
    most_calls = turn.reasoner.budget.limits.max_calls
    config: RunnableConfig = {
        "run_name": turn.agent,
        "metadata": {"agent": turn.agent, "checked": False},
        # LangGraph fails on the "sync" of the graph around it, where there is no checkpointer.
        "configurable": {"__pregel_durability": "exit"},
        "max_concurrency": 1,  # the calls of one reply run in their order
        "recursion_limit": (most_calls + _NODES_PER_CALL) * len(graph.nodes),
    }
    try:
        ended = await graph.ainvoke({"messages": messages}, config, context=turn)
    except GraphInterrupt:
        ended = {"__interrupt__": ()}
    except GraphRecursionError:
        raise ModelError("The loop of {agent} does not end.", agent=turn.agent) from None
    if turn.failure:
        raise turn.failure
    if "__interrupt__" in ended:
        raise ModelError(
            "A middleware or a tool of {agent} paused on an interrupt, which its loop cannot "
            "keep. Leave approvals to the gate.",
            agent=turn.agent,
        )
    if not turn.is_over:
        raise ModelError(
            "A middleware ended the loop of {agent} before its answer: {said:.200}",
            agent=turn.agent,
            said=ended["messages"][-1].text,
        )


def _replayed(message: BaseMessage, turn: AgentTurn) -> BaseMessage:
    """Returns a noted message as this agent's model can be sent it."""
    agent, model = turn.notes.authors.get(str(message.id), (turn.agent, ""))
    if agent == turn.agent or not isinstance(message, AIMessage):
        return message
    return for_another_prompt(message, is_same_model=model == turn.reasoner.name)
