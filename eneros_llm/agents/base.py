"""`Agent`, and who it is to the gate."""

import re
from collections.abc import Collection
from typing import TypedDict

from eneros_llm.agents.context import AgentContext
from eneros_llm.agents.outcome import Outcome
from eneros_llm.domain import (
    PROTECTION,
    Area,
    Authority,
    InputError,
    Message,
    Proposer,
    Ref,
    checked,
    validated,
)
from eneros_llm.i18n import Text
from eneros_llm.messaging import message_types
from eneros_llm.tools import Tool


class AgentOptions(TypedDict, total=False):
    """`Agent`'s keywords, for the constructors that pass them on."""

    authority: Authority | None
    jurisdiction: Collection[Area | Ref | str] | None
    position: Ref | str | None
    priority: int | None
    interval: float | None
    autonomous: bool | None


class Agent:
    """The base of all agents. Subclass it and write `step`.

    Keep no run state on an agent, since one serves many runs.

    Args:
        name: Its name in the audit. By default the class's, in snake case.
        authority, jurisdiction, position, priority, interval, autonomous: They set the attributes.
    """

    name: str = ""
    priority: int = 50
    """The higher wins a device that two agents want, and under supervision goes first."""
    authority: Authority = "observer"
    jurisdiction: Collection[str] | None = None
    """What it may operate, such as `["gen:1", "feeder:line:193"]`. None is the whole grid."""
    position: str | None = None
    """Where it stands, such as `"bus:7"`. That decides who its neighbours are."""
    interval: float | None = None
    """Under supervision, the site seconds between steps. With None it steps only on messages."""
    autonomous: bool = False
    """Whether its model's safe proposals run without approval. Outages still wait."""
    subscribes: Collection[type[Message]] = ()
    role: str = ""
    """What it answers for, in words. An agent with a role can join chat."""
    tools: Collection[str | Tool] = ()
    """What a model may call when it plays that role."""
    proposer_origin = "rule"
    """Whether code, a model or an operator proposes. Only the framework's own agents set it."""

    @checked
    def __init__(
        self,
        name: str | None = None,
        *,
        authority: Authority | None = None,
        jurisdiction: Collection[Area | Ref | str] | None = None,
        position: Ref | str | None = None,
        priority: int | None = None,
        interval: float | None = None,
        autonomous: bool | None = None,
    ) -> None:
        self.name = name or self.name or _default_name(self)
        given = {"authority": authority, "jurisdiction": jurisdiction, "position": position}
        more = {"priority": priority, "interval": interval, "autonomous": autonomous}
        for key, value in (given | more).items():
            if value is not None:
                setattr(self, key, value)

    async def step(self, ctx: AgentContext) -> Outcome:
        """Looks at the grid through `ctx`, and returns a report or a proposal."""
        raise NotImplementedError(f"{type(self).__name__} needs an `async def step(self, ctx)`")

    async def on_init(self, ctx: AgentContext) -> None:
        """Is called under supervision, before the first step and again at each restart."""

    async def on_pause(self, ctx: AgentContext) -> None:
        """Is called on a pause, once the step in hand has ended."""

    async def on_resume(self, ctx: AgentContext) -> None:
        """Is called before the first step after a pause."""

    async def on_stop(self, ctx: AgentContext) -> None:
        """Is called after the last step, and before a restart that was asked for."""


def name_of(agent: Agent) -> str:
    return agent.name or _default_name(agent)


def proposer_of(agent: Agent) -> Proposer:
    """Returns the agent as the gate knows it."""
    name = name_of(agent)
    if name == PROTECTION:
        raise InputError(
            "The name {name!r} marks a relay's trips. Give the agent another.", name=name
        )
    keys = ("authority", "priority", "jurisdiction", "position", "autonomous")
    identity = {key: getattr(agent, key) for key in keys} | {
        "name": name,
        "origin": agent.proposer_origin,
    }
    return validated(Proposer, identity, Text("The agent {name!r:.80}", name=name))


def subscriptions_of(agent: Agent) -> tuple[type[Message], ...]:
    return message_types(agent.subscribes, Text("`subscribes` of {name}", name=name_of(agent)))


def _default_name(agent: Agent) -> str:
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", type(agent).__name__)
    return words.strip("_").lower().removesuffix("_agent")
