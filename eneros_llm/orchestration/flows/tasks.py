"""What a node of a workflow does, and on whose authority."""

import inspect
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypedDict, Unpack

from pydantic import BaseModel

from eneros_llm.agents import Agent, AgentContext, Outcome, proposer_of, subscriptions_of
from eneros_llm.concurrency import on_worker
from eneros_llm.domain import InputError, Message, Proposer
from eneros_llm.tools import Tool, Toolbox

Action = Agent | Tool | str | Callable[[AgentContext], Any]
"""An agent or one of its methods, a tool or its name, or a function of the context."""
AsyncStep = Callable[[AgentContext], Awaitable[Outcome]]

NO_RETURN = Outcome()
"""The outcome of a step that returned None, which may be a `return` that was forgotten."""


class StepOptions(TypedDict, total=False):
    arguments: Mapping[str, Any]
    """A tool's arguments."""
    by: Agent
    """Whose authority a tool or function acts on. Without it, an operator's, on the whole grid."""
    read_only: bool
    """The step never proposes, so it needs no gate."""


@dataclass(frozen=True)
class Task:
    """What a step does, on whose authority, and whether the gate stands behind it."""

    proposer: Proposer
    perform: AsyncStep
    gated: bool
    subscribes: tuple[type[Message], ...] = ()


TaskMaker = Callable[[Toolbox], Task]
"""Makes a task from a site's tools, as a tool's name means nothing until the site is known."""


def task_maker(name: str, action: Action, **options: Unpack[StepOptions]) -> TaskMaker:
    if unknown := options.keys() - StepOptions.__annotations__.keys():
        raise InputError(
            "The step {name!r} takes arguments, by and read_only, not {unknown}.",
            name=name,
            unknown=min(unknown),
        )
    if inspect.isclass(action):
        raise InputError(
            "The step {name!r} was given a class. Pass {kind}() instead.",
            name=name,
            kind=action.__name__,
        )
    owner = action if isinstance(action, Agent) else getattr(action, "__self__", None)
    if "by" in options and isinstance(owner, Agent):
        raise InputError(
            "The step {name!r}: `by` is an agent that a tool or function acts for.", name=name
        )
    if "arguments" in options and not isinstance(action, Tool | str):
        raise InputError("The step {name!r} is not a tool, so it takes no `arguments`.", name=name)
    if not isinstance(owner, Agent):
        owner = options.get("by") or Agent(name, authority="operator")
    proposer, gated = proposer_of(owner), not options.get("read_only")
    hears = subscriptions_of(owner)

    def make(tools: Toolbox) -> Task:
        target = tools[action] if isinstance(action, str) else action
        if isinstance(target, Tool):
            perform = as_async_step(target.bind(options.get("arguments", {})))
            return Task(proposer, perform, gated and target.is_planner)
        perform = as_async_step(target.step if isinstance(target, Agent) else target)
        return Task(proposer, perform, gated, hears)

    return make


def as_async_step(function: Callable[[AgentContext], Any]) -> AsyncStep:
    """Wraps a function as an async step that gives an `Outcome`. A plain one runs on a worker."""
    is_async = inspect.iscoroutinefunction(function)

    async def perform(ctx: AgentContext) -> Outcome:
        result = function(ctx) if is_async else await on_worker(lambda: function(ctx))
        return as_outcome(await result if inspect.isawaitable(result) else result)

    return perform


def as_outcome(result: object) -> Outcome:
    if result is None or isinstance(result, Outcome):
        return result or NO_RETURN
    if isinstance(result, BaseModel):
        return Outcome.of(result)
    if isinstance(result, Mapping):
        return Outcome(report=dict(result))
    raise InputError(
        "A step returns an Outcome, a report or None, not {result!r:.60}.", result=result
    )
