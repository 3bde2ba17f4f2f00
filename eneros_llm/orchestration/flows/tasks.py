"""What a node of a workflow does, and on whose authority."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypedDict, Unpack

from pydantic import BaseModel

from eneros_llm.agents import (
    Agent,
    AgentContext,
    Outcome,
    ReasoningAgent,
    proposer_of,
    subscriptions_of,
)
from eneros_llm.concurrency import on_worker
from eneros_llm.domain import InputError, Message, Proposer
from eneros_llm.orchestration.flows.subgraph import run_subgraph
from eneros_llm.reasoning import ModelUse, is_users_code
from eneros_llm.tools import Invocable, Tool, Toolbox
from eneros_llm.tools.from_langchain import is_compiled_graph, is_langchain_tool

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
    draft: bool
    """Its proposal gets only a dry run, for later steps to read and for `Commit` to send."""


@dataclass(frozen=True)
class Task:
    """What a step does, on whose authority, and whether the gate stands behind it."""

    proposer: Proposer
    perform: AsyncStep
    gated: bool
    subscribes: tuple[type[Message], ...] = ()
    drafts: bool = False
    commits: str | None = None
    """The step whose draft it proposes, and whose proposer it takes."""
    repeats: tuple[str, ...] = ()
    """The steps of the loop that it closes."""
    members: Mapping[str, "Task"] = field(default_factory=dict)
    """The specialists that it leads, by their steps' names."""
    role: str = ""
    requests: tuple[type[Message], ...] = ()
    """The requests that it can send to the other members of its team."""
    at_once: Callable[[AgentContext, ModelUse], Outcome | None] | None = None
    """Gives the outcome if that needs no event loop, which the graph's caller may be holding."""
    subgraph: Any = None
    is_users: bool = False
    """Whether a user's code runs in it."""


TaskMaker = Callable[[Toolbox], Task]
"""Makes a task from a site's tools, as a tool's name means nothing until the site is known."""


class StepKind(ABC):
    """An action that lays out its own task, as a team and a commit do."""

    @abstractmethod
    def as_step(self, name: str, options: StepOptions) -> TaskMaker: ...


Action = Agent | Tool | str | StepKind | Invocable | Callable[[AgentContext], Any]
"""An agent or its method, a team, a tool or its name, a compiled graph, or a function of `ctx`."""


def task_maker(name: str, action: Action, **options: Unpack[StepOptions]) -> TaskMaker:
    if unknown := options.keys() - StepOptions.__annotations__.keys():
        raise InputError(
            "The step {name!r} takes arguments, by, read_only and draft, not {unknown}.",
            name=name,
            unknown=min(unknown),
        )
    if inspect.isclass(action):
        raise InputError(
            "The step {name!r} was given a class. Pass {kind}() instead.",
            name=name,
            kind=action.__name__,
        )
    if isinstance(action, StepKind):
        return action.as_step(name, options)
    if getattr(action, "is_a_sites_graph", False):
        raise InputError(
            "The step {name!r} is one of a site's own graphs. Add its steps instead.", name=name
        )
    action = Tool.of(action) if is_langchain_tool(action) else action
    owner = action if isinstance(action, Agent) else getattr(action, "__self__", None)
    if "by" in options and isinstance(owner, Agent):
        raise InputError(
            "The step {name!r}: `by` is an agent that a tool or function acts for.", name=name
        )
    if "arguments" in options and not isinstance(action, Tool | str):
        raise InputError("The step {name!r} is not a tool, so it takes no `arguments`.", name=name)
    if not isinstance(owner, Agent):
        owner = options.get("by") or Agent(name, authority="operator")
    proposer, hears, drafts = (
        proposer_of(owner),
        subscriptions_of(owner),
        bool(options.get("draft")),
    )
    gated = not (options.get("read_only") or drafts)

    def make(tools: Toolbox) -> Task:
        target: Any = tools[action] if isinstance(action, str) else action
        if is_compiled_graph(target):
            run = partial(run_subgraph, target, owner.role)
            return Task(proposer, run, gated, hears, drafts, subgraph=target, is_users=True)
        if isinstance(target, ReasoningAgent):
            target.tools_from(tools)  # a name that the site lacks shows before any run
        if isinstance(target, Tool):
            perform = as_async_step(target.bind(options.get("arguments", {})))
            plans, is_users = gated and target.is_planner, is_users_code(target.function)
            return Task(proposer, perform, plans, drafts=drafts, is_users=is_users)
        perform = as_async_step(target.step if isinstance(target, Agent) else target)
        return Task(proposer, perform, gated, hears, drafts, is_users=is_users_code(target))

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
