"""The part of the promised interface that is classes and functions."""

import ast
import inspect
import textwrap
from typing import Unpack, get_args, get_origin

from pydantic import BaseModel

import eneros_llm
from eneros_llm import Agent, domain, grid, memory, messaging, runtime, tools
from eneros_llm.evaluation.audit_replay import SolvedGrid
from eneros_llm.grid.model.power_flow import Flow
from eneros_llm.rules import RuleSet
from eneros_llm.site.agents import SiteAgents

_HANDED_OUT = {
    grid.Snapshot: "revision table value is_live flow topology violations margins",
    Flow: "converged losses_mw table",
    grid.Topology: "feeders",
    domain.Proposer: "name authority priority position jurisdiction",
    memory.Memory: "store search forget reindex",
    memory.AgentMemory: "push last_n store search shared",
    messaging.Bus: "publish request request_all subscribe undelivered",
    messaging.Receipt: "accepted set_aside",
    messaging.Undelivered: "message to sender why",
    messaging.SharedState: "get insert increment watch export merge",
    runtime.Supervisor: "add health alarms idle run_for report",
    runtime.Supervised: "name agent state last_error last_run health pause resume restart stop",
    tools.Tool: "name description arguments result",
    tools.Toolbox: "add",
    SiteAgents: "add remove use_for_chat",
    RuleSet: "add",
    SolvedGrid: "net converged violations unserved_mw demand_mw value is_no_worse_than "
    "with_q_limits",
}
"""What the interface returns, and nobody imports. Their other members are the packages' own."""
_BETWEEN_PACKAGES = {
    *("AgentContext.reasoner", "AgentContext.step_info", "AgentContext.uses_memory"),
    *("Agent.proposer_origin", "Ref.zh", "Site.internals"),
    *("Branch.steps", "Condition.accepted", "Condition.holds", "Outcome.hand_to"),
    *("Clock.at", "Clock.jump_to", "Clock.jumps", "Clock.reading", "Clock.set_replayed"),
    *("AgentContext.roster", "Outcome.delegation", "Commit.as_step", "Commit.name", "Team.as_step"),
    *(
        f"{flow}.{x}"
        for flow in ("Dag", "Pipeline", "Team", "Workflow")
        for x in ("shape", "task_makers", "tasks")
    ),
} | {f"ToolContext.{name}" for name in ("at", "count_call", "pending", "studies")}
_BUILT_BY_USERS = "Agent Clock Commit Dag Orchestrator Pipeline ReasoningAgent Task Team Workflow"
VALUES = {
    model.__name__: model
    for model in (
        *(getattr(domain, name) for name in domain.__all__),
        runtime.Health,
    )
    if inspect.isclass(model) and issubclass(model, BaseModel)
}
"""These are written out once, and named wherever they occur."""


def python_lines():
    yield "python __version__"
    for name in eneros_llm.__all__:
        thing = getattr(eneros_llm, name)
        if not inspect.isclass(thing):
            yield from _calls(f"python {name}", thing)
            continue
        bases = [base for base in thing.__mro__[1:] if base.__name__ in eneros_llm.__all__]
        yield f"python {name}" + "".join(f" is a kind of {base.__name__}" for base in bases[:1])
        if name in _BUILT_BY_USERS.split():
            yield from _calls(f"python {name}", thing)
        own = {*_members(thing)}.difference(*map(_members, bases))
        if Agent in bases:  # its other methods are steps of the built-in workflows
            own = {member for member in own if inspect.ismethod(getattr(thing, member, 0))}
        for member in own if name not in VALUES else ():
            yield from _member(thing, member)
    for kind, members in _HANDED_OUT.items():
        for member in {*members.split()} & {*_members(kind)}:
            yield from _member(kind, member)


def _members(kind):
    """With the attributes that its methods set on `self`."""
    for base in kind.__mro__:
        if base.__module__.startswith("eneros_llm"):
            nodes = ast.walk(ast.parse(textwrap.dedent(inspect.getsource(base))))
            stored = [
                node.attr
                for node in nodes
                if isinstance(node, ast.Attribute)
                and isinstance(node.ctx, ast.Store)
                and ast.unparse(node.value) == "self"
            ]
            names = (*vars(base), *inspect.get_annotations(base), *stored)
            yield from (name for name in names if not name.startswith(("_", "model_")))


def _member(kind, name):
    path, member = f"{kind.__name__}.{name}", getattr(kind, name, None)
    if path not in _BETWEEN_PACKAGES:
        yield from _calls(f"python {path}", member) if callable(member) else [f"python {path}"]


def _calls(path, function):
    needed = []
    parameters = (p for p in inspect.signature(function).parameters.values() if p.name != "self")
    for place, p in enumerate(parameters, 1):
        if get_origin(p.annotation) is Unpack:
            yield from (f"{path} takes {key}" for key in get_args(p.annotation)[0].__annotations__)
        elif p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD):
            yield f"{path} takes {'*' if p.kind is p.VAR_POSITIONAL else '**'}{p.name}"
        elif p.default is p.empty:
            needed.append(p.name)
        else:
            where = "" if p.kind is p.KEYWORD_ONLY else f", as argument {place}"
            yield f"{path} takes {p.name}={p.default!r}{where}"
    yield f"{path}({', '.join(needed)})" + " async" * inspect.iscoroutinefunction(function)
