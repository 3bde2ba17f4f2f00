"""A team and a seated agent whose scripted models answer the same after any crash.

A request is the JSON of one change. Each model goes by its prompt alone, and keeps no count.
"""

import json
import re

from langchain.agents import create_agent
from langchain_core.messages import ToolMessage

from eneros_llm import Agent, Outcome, Pipeline, ReasoningAgent, Team

from scripted import proposing, says

_CHANGE = re.compile(r'\{"element"[^{}]*\}')


def _once(call):
    """A model that makes this call on the change in its prompt, and then says that it is done."""

    def reply(messages):
        if any(isinstance(each, ToolMessage) for each in messages):
            return "Done."
        return call(_CHANGE.findall(" ".join(each.text for each in messages))[-1])

    return says(reply)


def _proposer():
    return _once(lambda change: proposing(json.loads(change)))


def team(name, member, *, autonomous=False):
    """A lead that delegates the change, and the `member` that proposes it."""
    delegating = _once(lambda change: ("delegate", {"agent": member, "task": change}))
    lead = ReasoningAgent("lead", "Leads.", model=delegating, autonomous=autonomous)
    setter = ReasoningAgent(
        member,
        "Sets.",
        ["propose"],
        model=_proposer(),
        authority="operator",
        autonomous=autonomous,
    )
    return Team(lead, [setter], name=name)


class Seated(Agent):
    """Has a plain `create_agent` propose the change from this agent's seat."""

    authority = "operator"

    async def step(self, ctx):
        agent = create_agent(_proposer(), ctx.seat.tools("load_flow"))
        await agent.ainvoke({"messages": [("user", ctx.input["request"])]})
        return Outcome()


def seated(name, agent, *, autonomous=False):
    return Pipeline(name).stage(Seated(agent, autonomous=autonomous))
