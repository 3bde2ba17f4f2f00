"""`Agent`, and what it is given at each step."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from eneros_llm.agents.outcome import Outcome
from eneros_llm.domain import (
    PROTECTION,
    Authority,
    Changes,
    InputError,
    Proposal,
    Proposer,
    Verdict,
    validated,
)
from eneros_llm.gate.judge import check_names, judge
from eneros_llm.tools import ToolContext


@dataclass(frozen=True)
class AgentContext(ToolContext):
    """A snapshot, simulation and tools. Nothing on it can change the grid."""

    proposer: Proposer
    input: Mapping[str, Any]
    """The run's input, less what it did to the plant."""
    reports: Mapping[str, Mapping[str, Any]]
    """By step, what the run has reported so far, each with `status`, `summary` and `reasons`."""

    def validate_or_project(
        self, changes: Changes | Proposal, *, allow_outage: bool = False
    ) -> Verdict:
        """The verdict that the gate would give, as a dry run: no permit, and no record."""
        proposal = Proposal.of(changes, allow_outage=allow_outage)
        check_names(self.snapshot, proposal)
        return judge(self.snapshot, proposal, self.proposer, self.settings.safety)


class Agent:
    """Subclass it and write `step`. Keep no run state on it: one agent serves many runs."""

    name: str = ""
    priority: int = 50
    authority: Authority = "observer"
    jurisdiction: Collection[str] | None = None
    """What it may operate, such as `["switch:12", "gen:1"]`. None is the whole grid."""
    _origin = "rule"

    def __init__(
        self,
        name: str | None = None,
        *,
        authority: Authority | None = None,
        jurisdiction: Collection[str] | None = None,
    ) -> None:
        self.name = name or self.name or _default_name(self)
        self.authority = authority or self.authority
        if jurisdiction is not None:
            self.jurisdiction = jurisdiction

    async def step(self, ctx: AgentContext) -> Outcome:
        raise NotImplementedError(f"{type(self).__name__} needs an `async def step(self, ctx)`")


def proposer_of(agent: Agent) -> Proposer:
    """An agent as the gate knows it."""
    name = agent.name or _default_name(agent)
    if name == PROTECTION:
        raise InputError(f"The name {PROTECTION!r} marks a relay's trips. Give the agent another.")
    identity = {"name": name, "authority": agent.authority, "jurisdiction": agent.jurisdiction}
    return validated(Proposer, {**identity, "origin": agent._origin}, f"The agent {name!r}")


def _default_name(agent: Agent) -> str:
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", type(agent).__name__)
    return words.strip("_").lower().removesuffix("_agent")
