"""Checks and configures the agents that join a supervisor, and makes one per feeder or bus."""

import copy
from collections import Counter
from collections.abc import Iterable, Iterator

from eneros_llm.agents import Agent, name_of, proposer_of
from eneros_llm.config import AgentOverrides
from eneros_llm.domain import InputError, Proposer, Ref, validated
from eneros_llm.grid import Network
from eneros_llm.i18n import Text
from eneros_llm.orchestration import SiteServices

Member = tuple[Agent, Proposer]


def admit_agents(agents: Iterable[Agent], services: SiteServices) -> list[Member]:
    """Returns the members that the agents would become, or raises if one may not join."""
    members = [member for agent in agents for member in _members_of(agent, services)]
    services.meter.admit_agents(len(living := services.for_agents.roster) + len(members))
    for name, count in Counter(proposer.name for _, proposer in members).items():
        if count > 1 or name in living:
            raise InputError(
                "Two agents are called {name!r}. Give each a name of its own.", name=name
            )
    return members


def one_per(kind: str, agent: Agent | type[Agent], services: SiteServices) -> list[Agent]:
    name, team = name_of(_instance(agent)), []
    overrides = services.settings.agents.get(name, AgentOverrides())
    if clash := sorted(overrides.model_fields_set & {"position", "jurisdiction"}):
        raise InputError(
            "[agents.{name}] sets {key}, and an agent per {kind} gets its own. Take it out.",
            name=name,
            key=clash[0],
            kind=kind,
        )
    for position, area in _positions(kind, services.gateway.network):
        twin = copy.copy(_configured(_instance(agent), services)[0])
        twin.name = f"{name}-{position.element}-{position.index}"
        twin.position, twin.jurisdiction = str(position), [area]
        team.append(twin)
    return team


def _members_of(agent: Agent, services: SiteServices) -> list[Member]:
    _require_agent(agent)
    name = name_of(agent)
    own = {"priority": agent.priority, "interval": agent.interval}
    if validated(AgentOverrides, own, Text("The agent {name!r:.80}", name=name)).priority is None:
        raise InputError("The agent {name!r:.80} needs a whole number as its priority.", name=name)
    if (overrides := services.settings.agents.get(name)) and overrides.per:
        return [_configured(twin, services) for twin in one_per(overrides.per, agent, services)]
    return [_configured(agent, services)]


def _configured(agent: Agent, services: SiteServices) -> Member:
    """Returns the agent and its proposer, as a copy with its `[agents.NAME]` if it has one."""
    proposer = services.appointed(proposer_of(agent))
    if overrides := services.settings.agents.get(proposer.name):
        agent = copy.copy(agent)
        agent.interval = overrides.interval or agent.interval
        for key in ("authority", "priority", "jurisdiction", "position", "autonomous"):
            setattr(agent, key, getattr(proposer, key))
    return agent, proposer


def _instance(agent: Agent | type[Agent]) -> Agent:
    try:
        made = agent() if isinstance(agent, type) else agent
    except TypeError as error:
        raise InputError("{why}. Pass an agent to copy, instead of its class.", why=error) from None
    _require_agent(made)
    return made


def _positions(kind: str, network: Network) -> Iterator[tuple[Ref, str]]:
    if kind == "feeder":
        return ((each.heads[0], f"feeder:{each.heads[0]}") for each in network.normal.feeders)
    if kind == "bus":
        return ((bus, str(bus)) for bus in network.bus_row if network.cell(bus, "in_service"))
    raise InputError(
        "There can be an agent per 'feeder' or per 'bus', not per {kind!r:.40}.", kind=kind
    )


def _require_agent(agent: object) -> None:
    if isinstance(agent, type):
        raise InputError("That is a class. Pass {kind}() instead.", kind=agent.__name__)
    if not isinstance(agent, Agent):
        raise InputError("Only an Agent can be supervised, not {agent!r:.60}.", agent=agent)
