"""What a site lends to the graphs that run on it."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from eneros_llm.agents import AgentContext, AgentServices, Roster, Seat, SeatRuns, StepInfo
from eneros_llm.concurrency import Clock, current_caller, current_turn, lazy
from eneros_llm.config import Settings
from eneros_llm.domain import (
    AuditEntry,
    AuthorityError,
    EntryKind,
    ExecutedStep,
    InputError,
    Message,
    Pending,
    Proposer,
    Run,
    Verdict,
)
from eneros_llm.gate.arbitration.claims import Claims
from eneros_llm.gate.arbitration.shared_claims import SharedClaims
from eneros_llm.gate.gate import Gate
from eneros_llm.gate.gateway import Gateway
from eneros_llm.gate.simulator import Simulator
from eneros_llm.i18n import Text
from eneros_llm.ledger import Checkpoints, Ledger
from eneros_llm.memory import AgentMemory, Memory
from eneros_llm.messaging import Exchange, SharedState
from eneros_llm.quotas import Meter
from eneros_llm.reasoning import ModelSource, ModelUse, Reasoner
from eneros_llm.tools import Toolbox
from eneros_llm.tools.context import AUDIT_ENTRIES

if TYPE_CHECKING:
    from eneros_llm.ledger.postgres import Leases

log = logging.getLogger(__name__)

_VISIBLE_KINDS: tuple[EntryKind, ...] = (
    "verdict",
    "approved",
    "declined",
    "executed",
    "stuck",
    "tagged",
    "untagged",
    "earthed",
    "unearthed",
    "repaired",
    "ended",
    "alarm",
    "overruled",
    "measured",
    "observed",
    "instructed",
    "confirmed",
    "exhausted",
)
_ROUTINE_WORKFLOWS = ("act", "chat", "proposal")
"""Workflows whose verdicts and steps say all, so that their ends are no news."""


class StepUnderWay(NamedTuple):
    run: str
    name: str
    use: ModelUse


@dataclass(frozen=True)
class SiteServices:
    """The open parts of a site, which its graphs, supervisors and servers share."""

    settings: Settings
    ledger: Ledger
    checkpoints: Checkpoints
    leases: "Leases | None"
    """The cluster's leases, which only a ledger on a database server has."""
    exchange: Exchange
    shared: SharedState
    gateway: Gateway
    simulator: Simulator
    gate: Gate
    tools: Toolbox
    memory: Memory
    meter: Meter
    model: ModelSource
    clock: Clock
    local_user: str
    reasoners: dict[str, Reasoner] = field(default_factory=dict)
    """Each open run has one reasoner, so that all its agents draw on one budget."""
    steps_under_way: dict[str, StepUnderWay] = field(default_factory=dict)
    """The steps that this process is taking, by the ids of their journals."""
    startable: dict[str, Callable[[str, bool, Callable[[Message], None]], Run]] = field(
        default_factory=dict
    )
    """The workflows that chat can start, as calls on a permit's id, `approve` and `progress`."""
    seat_runs: list[SeatRuns] = field(default_factory=list)
    """It holds the seats' way to the gate, once the site's run manager has made that."""

    @lazy
    def for_agents(self) -> AgentServices:
        """The part of the site that agents and tools may reach."""
        window = self.settings.agent.short_term_window
        return AgentServices(
            settings=self.settings,
            tools=self.tools,
            memory=self.memory,
            meter=self.meter,
            snapshot=self.gateway.snapshot,
            audit=self.events,
            pending=self.pending,
            studies=self.exchange.relay.studies if self.exchange.relay else None,
            workflows=lambda: tuple(self.startable),
            model=self.model,
            exchange=self.exchange,
            shared=self.shared,
            roster=Roster(self.gateway.network),
            clock=self.clock,
            memory_of=partial(AgentMemory, ledger=self.ledger, length=window, shared=self.memory),
            seat=self.seat,
        )

    def seat(self, proposer: Proposer, allow_outage: bool) -> Seat:
        """Returns a seat on the proposer's authority, which the gate knows as a model."""
        model = self.appointed(proposer.model_copy(update={"origin": "model"}))

        def context() -> AgentContext:
            return AgentContext(self.for_agents, model, StepInfo())

        return Seat(model, self.seat_runs[0], context, allow_outage)

    @lazy
    def claims(self) -> Claims:
        if self.leases and not self.clock.jumps:
            return SharedClaims(self.gateway.network, self.clock, self.ledger)
        return Claims(self.gateway.network, self.clock.seconds)

    @property
    def user(self) -> str:
        """The person whom the audit names: a server's caller, or else this process's own."""
        return caller.name if (caller := current_caller.get()) else self.local_user

    def operator(self) -> str:
        """Returns `user`, or raises if that is an observer, who may not act."""
        if (caller := current_caller.get()) and caller.authority == "observer":
            raise AuthorityError(
                "{name} is an observer, and can only look. Use an operator's token.",
                name=caller.name,
            )
        return self.user

    @property
    def starter(self) -> Proposer | None:
        """The supervised agent or the server's caller that this code works for."""
        return turn.proposer if (turn := current_turn.get()) else current_caller.get()

    @property
    def actor(self) -> str:
        return starter.name if (starter := self.starter) else self.user

    def appointed(self, proposer: Proposer) -> Proposer:
        """Returns the proposer with its `[agents.NAME]` settings, checked against the grid."""
        if appointment := self.settings.agents.get(proposer.name):
            proposer = appointment.applied_to(proposer)
        elif section := _misspelt(proposer.name, self.settings.agents):
            said = Text(
                "[agents.{section}] does not apply to the agent {name!r}. Mend its name if it "
                "should.",
                section=section,
                name=proposer.name,
            )
            log.warning(said)
        try:
            if proposer.position:
                self.gateway.network.require(proposer.position)
            self.gateway.network.areas.covered(proposer.jurisdiction or ())
        except InputError as error:
            raise InputError("The agent {name!r}: {why}", name=proposer.name, why=error) from None
        return proposer

    @contextmanager
    def taking(self, step: StepUnderWay) -> Iterator[None]:
        """Lists a step as under way inside the block, so that its journal can be read."""
        self.steps_under_way[step.use.journal.id] = step
        try:
            yield
        finally:
            del self.steps_under_way[step.use.journal.id]

    def forget_run(self, run: str) -> None:
        """Lets go of what this process keeps for a run that has ended."""
        self.reasoners.pop(run, None)
        self.claims.drop(run)

    def events(self) -> list[AuditEntry]:
        """Returns the audit as tools may see it: without scenarios, which only the plant knows."""
        with self.ledger.transaction(write=False) as tx:
            entries = tx.entries(last=AUDIT_ENTRIES, kinds=_VISIBLE_KINDS)
        return [
            entry
            for entry in entries
            if entry.kind != "ended"
            or entry.detail.get("incident")
            or entry.actor not in _ROUTINE_WORKFLOWS
        ]

    def pending(self) -> list[Pending]:
        with self.ledger.transaction(write=False) as tx:
            return [permit.as_pending() for permit in tx.waiting_permits()]

    def history(self, run: str) -> tuple[list[ExecutedStep], list[Verdict]]:
        """Returns the steps that a run made and the verdicts that it got, from the ledger."""
        with self.ledger.transaction(write=False) as tx:
            entries = tx.entries(run)
        made = (entry for entry in entries if entry.kind in ("executed", "confirmed"))
        steps = [ExecutedStep(agent=e.actor, changes=e.detail["changes"]) for e in made]
        return steps, [Verdict(**e.detail["verdict"]) for e in entries if e.kind == "verdict"]


def _misspelt(name: str, sections: Iterable[str]) -> str | None:
    """Returns a section that is nearly the name. One with another number is another agent's."""
    others = [each for each in sections if re.sub(r"\d+", "", each) != re.sub(r"\d+", "", name)]
    near = (s for s in others if get_close_matches(name.lower(), s.lower().split("."), cutoff=0.9))
    return next(near, None)
