"""The agents of a conversation, and which of them a call belongs to."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from eneros_llm.domain import Proposer, Ref
from eneros_llm.reasoning.attempts import elements_named
from eneros_llm.tools import Tool, ToolContext


@dataclass(frozen=True)
class Colleague:
    """An agent of the conversation, as the others know it."""

    proposer: Proposer
    role: str
    tools: Mapping[str, Tool]
    is_built_in: bool


def owner_of(
    call: Mapping[str, Any], colleagues: Mapping[str, Colleague], caller: str, ctx: ToolContext
) -> str | None:
    """Returns the agent that runs a call, of those that have its tool.

    A site's own agent keeps its calls. It also gets those of others that fall within its
    jurisdiction, unless they only read and the caller can run them itself.
    """
    having = {name: each for name, each in colleagues.items() if call["name"] in each.tools}
    me = having.get(caller)
    if me and not (me.is_built_in and me.tools[call["name"]].is_planner):
        return caller
    own = (name for name, each in having.items() if not each.is_built_in)
    reach = {name: _reach(having[name], call, ctx) for name in own}
    if fit := {name: size for name, size in reach.items() if size is not None}:
        return min(fit, key=fit.__getitem__)
    return caller if me else next(iter(having), None)


def _reach(colleague: Colleague, call: Mapping[str, Any], ctx: ToolContext) -> float | None:
    """Returns how many elements the agent answers for, or None if the call is not among them."""
    agent, plans = colleague.proposer, colleague.tools[call["name"]].is_planner
    if overrides := ctx.settings.agents.get(agent.name):
        agent = overrides.applied_to(agent)
    if plans and agent.authority == "observer":
        return None
    if agent.jurisdiction is None:
        return float("inf")
    covered = ctx.snapshot.network.areas.covered(agent.jurisdiction)
    named: list[Ref] = elements_named(json.dumps(call["args"], default=str))
    return len(covered) if covered.issuperset(named) and (named or not plans) else None
