"""Puts agents at their posts: what eneros.toml says of them, and one for each feeder or bus."""

import copy
from collections.abc import Iterator

from eneros_llm.agents import Agent, name_of
from eneros_llm.config import Appointment, Settings
from eneros_llm.domain import InputError, Ref, validated
from eneros_llm.grid import Network


def posted(agent: Agent, settings: Settings, network: Network) -> list[Agent]:
    """The agent itself or, if `[agents.NAME]` changes it, copies of it."""
    _require_agent(agent)
    name = name_of(agent)
    own = {"priority": agent.priority, "interval": agent.interval}
    if validated(Appointment, own, f"The agent {name!r:.80}").priority is None:
        raise InputError(f"The agent {name!r:.80} needs a whole number as its priority.")
    if not (appointment := settings.agents.get(name)):
        return [agent]
    if not appointment.per:
        return [_appointed(agent, appointment)]
    copies = one_per(appointment.per, agent, settings, network)
    return [each for twin in copies for each in posted(twin, settings, network)]


def one_per(
    kind: str, agent: Agent | type[Agent], settings: Settings, network: Network
) -> list[Agent]:
    name = name_of(_instance(agent))
    appointment, team = settings.agents.get(name, Appointment()), []
    if clash := sorted(appointment.model_fields_set & {"position", "jurisdiction"}):
        raise InputError(
            f"[agents.{name}] sets {clash[0]}, and an agent per {kind} gets its own. Take it out."
        )
    for position, area in _posts(kind, network):
        twin = _appointed(_instance(agent), appointment)
        twin.name = f"{name}-{position.element}-{position.index}"
        twin.position, twin.jurisdiction = str(position), [area]
        team.append(twin)
    return team


def _appointed(agent: Agent, appointment: Appointment) -> Agent:
    twin = copy.copy(agent)
    for key in appointment.model_fields_set - {"per"}:
        setattr(twin, key, getattr(appointment, key))
    return twin


def _instance(agent: Agent | type[Agent]) -> Agent:
    try:
        made = agent() if isinstance(agent, type) else agent
    except TypeError as error:
        raise InputError(f"{error}. Pass an agent to copy, instead of its class.") from None
    _require_agent(made)
    return made


def _posts(kind: str, network: Network) -> Iterator[tuple[Ref, str]]:
    if kind == "feeder":
        return ((each.heads[0], f"feeder:{each.heads[0]}") for each in network.normal.feeders)
    if kind == "bus":
        return ((bus, str(bus)) for bus in network.bus_row if network.cell(bus, "in_service"))
    raise InputError(f"There can be an agent per 'feeder' or per 'bus', not per {kind!r:.40}.")


def _require_agent(agent: object) -> None:
    if isinstance(agent, type):
        raise InputError(f"That is a class. Pass {agent.__name__}() instead.")
    if not isinstance(agent, Agent):
        raise InputError(f"Only an Agent can be supervised, not {agent!r:.60}.")
