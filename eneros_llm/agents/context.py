"""What an agent is given at each step, in a graph and under supervision alike."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from time import monotonic
from types import MappingProxyType
from typing import Any, NamedTuple

from eneros_llm.agents.roster import Roster
from eneros_llm.agents.seat import Seat
from eneros_llm.concurrency import current_turn, lazy, on_worker, on_worker_sync
from eneros_llm.domain import (
    Changes,
    Delegation,
    InputError,
    Message,
    ModelError,
    Proposal,
    Proposer,
    QuotaError,
    Ref,
    Reported,
    Run,
    Verdict,
    checked,
)
from eneros_llm.gate.judge import check_names, judge
from eneros_llm.grid import Snapshot
from eneros_llm.i18n import Text
from eneros_llm.memory import AgentMemory
from eneros_llm.messaging import Bus, Envelope, Exchange, SharedState
from eneros_llm.reasoning import ModelSource, Reasoner, advise
from eneros_llm.tools import ToolContext, ToolServices


@dataclass(frozen=True)
class AgentServices(ToolServices):
    """The part of a site that agents may reach."""

    model: ModelSource
    exchange: Exchange
    shared: SharedState
    roster: Roster
    memory_of: Callable[..., AgentMemory]
    seat: Callable[[Proposer, bool], Seat]


_EMPTY: Mapping[str, Any] = MappingProxyType({})


class Specialist(NamedTuple):
    """A member of a team, as the others know it."""

    role: str
    subscribes: tuple[type[Message], ...]


class StepInfo(NamedTuple):
    """The data of one step. A supervisor gives the first four fields, and a graph the rest."""

    envelope: Envelope | None = None
    last_run: Run | None = None
    is_timed: bool = False
    """Whether a supervisor's timer began this step, and no message or graph."""
    was_put_off: bool = False
    """Whether an outage cut the last try at this timed step short."""
    input: Mapping[str, Any] = _EMPTY
    reports: Mapping[str, Mapping[str, Any]] = _EMPTY
    earlier: Mapping[str, Any] = _EMPTY
    snapshot: Snapshot | None = None
    bus: Bus | None = None
    memory: AgentMemory | None = None
    reasoner: Reasoner | None = None
    """The run's own, so that all its agents draw on one budget."""
    stream: Callable[[Message], None] = lambda _: None
    """Tells the run's `progress` function."""
    resumes: bool = False
    """Whether it goes on from its own proposal or delegation, and is not a fresh start."""
    drafts: bool = False
    """Whether its proposal gets only a dry run."""
    results: Mapping[str, str] = _EMPTY
    """How each step of this round has ended."""
    is_in_team: bool = False
    specialists: Mapping[str, Specialist] = _EMPTY
    """Those whom it leads."""
    teammates: Mapping[str, Specialist] = _EMPTY
    """The members of its team that are free to be sent a request."""
    task: Delegation | None = None
    """What another member has asked of it."""
    result: Mapping[str, Any] = _EMPTY
    """How the task that it delegated has ended."""
    reply: Callable[[Message], None] | None = None
    """Takes its reply to another member's request."""


class AgentContext(ToolContext):
    """A step's snapshot, simulation, tools and bus. Nothing on it can change the grid."""

    _services: AgentServices
    uses_memory = False

    def __init__(self, services: AgentServices, proposer: Proposer, step: StepInfo) -> None:
        self._services, self.proposer, self.step_info = services, proposer, step
        if step.snapshot:
            self.snapshot = step.snapshot

    @property
    def message(self) -> Any:
        """The message that this step is for, or None."""
        return envelope.message if (envelope := self.step_info.envelope) else None

    @property
    def sender(self) -> str | None:
        """The agent that sent `message`, if an agent did."""
        return envelope.sender if (envelope := self.step_info.envelope) else None

    @property
    def input(self) -> Mapping[str, Any]:
        """The run's input, less what it did to the plant."""
        return self.step_info.input

    @property
    def reports(self) -> Mapping[str, Mapping[str, Any]]:
        """The run's reports so far by step, each with `status`, `summary` and `reasons`."""
        return self.step_info.reports

    @property
    def earlier(self) -> Mapping[str, Any]:
        """This step's own report, if it has already run in this run."""
        return self.step_info.earlier

    @property
    def last_run(self) -> Run | None:
        """Under supervision, the run of the agent's latest proposal or workflow."""
        return self.step_info.last_run

    @lazy
    def bus(self) -> Bus:
        return self.step_info.bus or Bus(self._services.exchange, self.proposer.name)

    @checked
    def reply(self, answer: Message) -> None:
        """Answer the request that this step is for. If nobody asked, nothing is sent."""
        if self.step_info.reply:
            self.step_info.reply(answer)
        elif (envelope := self.step_info.envelope) and envelope.request:
            envelope.request.answer(self.proposer.name, answer)

    @property
    def shared(self) -> SharedState:
        return self._services.shared

    @property
    def roster(self) -> Roster:
        return self._services.roster

    @property
    def seat(self) -> Seat:
        """The agent's own seat at the gate, for a model that its step calls."""
        return self._services.seat(self.proposer, self.input.get("allow_outage") is True)

    @lazy
    def memory(self) -> AgentMemory:
        self.uses_memory = True
        return self.step_info.memory or self._services.memory_of(self.proposer.name)

    def heartbeat(self) -> None:
        """Show that a long step is alive. Tools and simulations do so by themselves."""
        if turn := current_turn.get():
            turn.beat = monotonic()

    @checked
    def neighbours(self, *, across_ties: bool = False) -> list[str]:
        """Return the supervised agents that closed switches join to this one, with none between.

        Args:
            across_ties: Whether to name those beyond one open switch too.

        Raises:
            InputError: This agent has no position.
        """
        if not self.proposer.position:
            raise InputError(
                "{name} has no position, so it has no neighbours. "
                "Give it one, such as position='bus:7'.",
                name=self.proposer.name,
            )
        return self._services.roster.neighbours(self.proposer, self.snapshot, across_ties)

    @checked
    def responsible_for(self, element: Ref | str) -> list[str]:
        """Return the supervised agents whose jurisdiction names an element, the narrowest first.

        If there are none, those with authority over the whole grid.

        Raises:
            InputError: The grid has no such element.
        """
        self.snapshot.network.require(ref := Ref.parse(element))
        return self._services.roster.responsible_for(ref)

    @checked
    def validate_or_project(
        self,
        changes: Changes | Proposal,
        *,
        allow_outage: bool = False,
        allow_tradeoff: bool = False,
    ) -> Verdict:
        """Return the gate's verdict on `Outcome.propose` of the same, with no permit or record.

        Raises:
            InputError: A change is malformed, or names an element that the grid lacks.
        """
        proposal = Proposal.of(changes, allow_outage=allow_outage, allow_tradeoff=allow_tradeoff)
        check_names(grid := self.snapshot, proposal)
        return on_worker_sync(partial(judge, grid, proposal, self.proposer, self.settings.safety))

    @checked
    async def choose(self, plans: Sequence[Proposal], goal: str) -> Proposal:
        """Choose the first safe plan or, with `[llm] advise`, the one that the model prefers.

        The proposal says who chose and why, and so the audit does. If the model is down, the first
        plan stands.

        Args:
            plans: The safe plans, with the rule's own choice first.
            goal: What the model is told to aim for.
        """
        if not self.settings.llm.advise:
            return plans[0]
        described = await on_worker(lambda: [self._described(plan) for plan in plans])
        try:
            choice, rationale = await advise(self.reasoner, goal, described)
            chosen_by = "model"
        except (ModelError, QuotaError) as error:
            choice, chosen_by = 0, "rule"
            rationale = Text("the rule's choice stands. {error}", error=error)
        said = Text("Plan {n} of {count}: {why}", n=choice + 1, count=len(plans), why=rationale)
        self.step_info.stream(Reported(node="advice", summary=said))
        return plans[choice].model_copy(update={"chosen_by": chosen_by, "reason": rationale})

    @lazy
    def reasoner(self) -> Reasoner:
        model, meter = self._services.model, self._services.meter
        return self.step_info.reasoner or Reasoner(model, meter, self.proposer.name)

    def _described(self, plan: Proposal) -> str:
        after = self.snapshot.apply(plan.changes).margins
        return Text("{n} operations, then {margins}.", n=len(plan.changes), margins=after)

    def count_call(self, by: Proposer | None = None) -> None:
        super().count_call(self.proposer)
