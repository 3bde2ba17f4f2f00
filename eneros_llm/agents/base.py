"""`Agent`, and what it is given at each step."""

import asyncio
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from eneros_llm.agents.outcome import Outcome
from eneros_llm.domain import (
    PROTECTION,
    Authority,
    Changes,
    InputError,
    Message,
    ModelError,
    Proposal,
    Proposer,
    Reported,
    Verdict,
    validated,
)
from eneros_llm.gate.judge import check_names, judge
from eneros_llm.memory import AgentMemory
from eneros_llm.reasoning import Reasoner, advise
from eneros_llm.tools import Tool, ToolContext


@dataclass(frozen=True)
class AgentContext(ToolContext):
    """A snapshot, simulation and tools. Nothing on it can change the grid."""

    memory: AgentMemory
    proposer: Proposer
    input: Mapping[str, Any]
    """The run's input, less what it did to the plant."""
    reports: Mapping[str, Mapping[str, Any]]
    """By step, what the run has reported so far, each with `status`, `summary` and `reasons`."""
    earlier: Mapping[str, Any]
    """This step's own report, if it has already run in this run."""
    _reasoner: Reasoner
    _tell: Callable[[Message], None]

    def validate_or_project(
        self, changes: Changes | Proposal, *, allow_outage: bool = False
    ) -> Verdict:
        """The verdict that the gate would give, as a dry run: no permit, and no record."""
        proposal = Proposal.of(changes, allow_outage=allow_outage)
        check_names(self.snapshot, proposal)
        return judge(self.snapshot, proposal, self.proposer, self.settings.safety)

    async def choose(self, plans: Sequence[Proposal], goal: str) -> Proposal:
        """The first of some safe plans or, with `[llm] advise`, the one that the model prefers.

        The proposal says who chose and why, and so the audit does. If the model is down, the first
        plan stands.
        """
        if not self.settings.llm.advise:
            return plans[0]
        described = await asyncio.to_thread(lambda: [self._described(plan) for plan in plans])
        try:
            choice, rationale = await advise(self._reasoner, goal, described)
        except ModelError as error:
            choice, chosen_by, rationale = 0, "rule", f"the rule's choice stands. {error}"
        else:
            chosen_by = "model"
        self._tell(
            Reported(node="advice", summary=f"Plan {choice + 1} of {len(plans)}: {rationale}")
        )
        return plans[choice].model_copy(update={"chosen_by": chosen_by, "reason": rationale})

    def _described(self, plan: Proposal) -> str:
        after = self.snapshot.apply(plan.changes).margins
        return f"{len(plan.changes)} operations, then {after}."


class Agent:
    """Subclass it and write `step`. Keep no run state on it: one agent serves many runs."""

    name: str = ""
    priority: int = 50
    authority: Authority = "observer"
    jurisdiction: Collection[str] | None = None
    """What it may operate, such as `["switch:12", "gen:1"]`. None is the whole grid."""
    role: str = ""
    """What it answers for, in words. An agent with a role can join chat."""
    tools: Collection[str | Tool] = ()
    """What a model may call when it plays that role."""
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
