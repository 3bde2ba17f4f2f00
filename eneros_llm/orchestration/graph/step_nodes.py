"""One step's nodes: the step itself, then project, approve and execute."""

import asyncio
import copy
import logging
import threading
from collections.abc import Mapping
from dataclasses import dataclass

from langchain_core.runnables import RunnableConfig
from langgraph.config import get_stream_writer
from langgraph.errors import GraphBubbleUp

from eneros_llm.agents import AgentContext, Outcome, StepInfo
from eneros_llm.concurrency import context_value, monitored_step, run_on_loop, with_portal
from eneros_llm.domain import (
    InputError,
    Judged,
    LedgerLostError,
    Proposal,
    Reported,
    cause_of,
    validated,
)
from eneros_llm.i18n import Text, text_at
from eneros_llm.ledger import Permit, Place
from eneros_llm.messaging import Bus
from eneros_llm.messaging.wire import Kinds
from eneros_llm.orchestration.enclosing import in_step
from eneros_llm.orchestration.flows.tasks import NO_RETURN, Task
from eneros_llm.orchestration.graph.approval import obtain_answer
from eneros_llm.orchestration.graph.arbitration import Arbitration
from eneros_llm.orchestration.graph.conversation import reply
from eneros_llm.orchestration.graph.outbox import Outbox, latest_envelope
from eneros_llm.orchestration.graph.state import GraphState, Stage, StepState, reports, storable
from eneros_llm.orchestration.graph.waiting import withdraw
from eneros_llm.orchestration.services import SiteServices
from eneros_llm.reasoning import Reasoner

log = logging.getLogger(__name__)

_MOST_LAPSES = 50
_WINDOW_SHOWN = 3
_NO_PERMIT = Text("no cleared permit was issued for this step")
_STRANDED = Text(
    "an order could be neither finished nor undone, so load is off or a limit is passed"
)
_NO_RETURN_NOTE = Text("Returned None, so it proposes nothing.")
_run_state_lock = threading.Lock()


def thread_of(config: RunnableConfig) -> str:
    return str(config.get("configurable", {}).get("thread_id") or "")


@dataclass(frozen=True)
class StepNodes:
    """The nodes that take one step of a flow through the gate. They keep nothing of a run."""

    name: str
    task: Task
    services: SiteServices
    arbitrations: Mapping[str, Arbitration]
    """The arbitration of each step of the flow, by its name."""
    overheard: Kinds
    """What any step of the flow subscribes to."""

    def node(self, stage: Stage) -> str:
        return self.name if stage == "step" else f"{self.name}_{stage}"

    def route(self, state: GraphState) -> str:
        return self.node(self._state_of(state).get("next", "done"))

    def step(self, state: GraphState) -> GraphState:
        context, outbox = self._context(state)
        return self._record_outcome(state, run_on_loop(self._perform(context)), context, outbox)

    async def astep(self, state: GraphState) -> GraphState:
        context, outbox = await asyncio.to_thread(self._context, state)
        outcome = await self._perform(context)
        return await asyncio.to_thread(self._record_outcome, state, outcome, context, outbox)

    def project(self, state: GraphState, config: RunnableConfig) -> GraphState:
        step = self._state_of(state)
        try:
            proposal = validated(Proposal, step.get("proposal"), Text("Proposal"))
        except InputError as error:
            return self._rejected("project", step, [str(error)])
        place = self._place(state, config)
        # What is half done must be finished or undone, whoever else wants its devices.
        is_under_way = bool(step.get("backing_out") or step.get("under_way"))
        self._ensure_run_state(state)
        withdraw(state, self.services, is_replaced=True)
        visit = len(state.get("path", ()))
        verdict, permit = self.arbitrations[self.name].project(place, visit, proposal, is_under_way)
        get_stream_writer()(Judged(node=self.name, verdict=verdict))
        if verdict.decision == "rejected":
            may_retry = step.get("reconsider") and step.get("lapses", 0) < _MOST_LAPSES
            if may_retry and not step.get("backing_out"):
                return self._update("project", _try_again(step, verdict.reasons))
            return self._rejected("project", step, verdict.reasons)
        if not permit:
            return self._carried_out("project", step)
        following: Stage = "approve" if verdict.approval_reasons else "execute"
        return self._update("project", StepState(next=following, permit=permit.id))

    def approve(self, state: GraphState, config: RunnableConfig) -> GraphState:
        step = self._state_of(state)
        with self.services.ledger.transaction(write=False) as tx:
            permit = tx.permit(str(step.get("permit")))
        if not permit or permit.place != self._place(state, config):
            return self._rejected("approve", step, [_NO_PERMIT])
        read_back = reply(state, self.services, permit.as_pending()).text
        permit = obtain_answer(self.services, permit, config, read_back)
        if permit.state == "declined":
            self.arbitrations[self.name].withdraw(permit.place.run)
            return self._rejected("approve", step, [permit.note])
        return self._update("approve", StepState(next="execute"))

    def execute(self, state: GraphState, config: RunnableConfig) -> GraphState:
        step, place = self._state_of(state), self._place(state, config)
        permit = self.services.gateway.execute(str(step.get("permit")), place, get_stream_writer())
        if not permit:
            return self._rejected("execute", step, [_NO_PERMIT])
        if permit.state == "executed":
            return self._carried_out("execute", step, permit)
        why, lapses = permit.note, step.get("lapses", 0) + 1
        if permit.state == "stuck" and not step.get("backing_out"):
            return self._update("execute", _after_lapse(permit))
        if permit.state == "stale":
            if lapses <= _MOST_LAPSES:
                return self._update("execute", _after_lapse(permit) | StepState(lapses=lapses))
            why = Text(
                "{n} permits in a row lapsed, the last because {why}", n=_MOST_LAPSES, why=why
            )
        return self._rejected("execute", step, [why])

    def done(self, state: GraphState) -> GraphState:
        return GraphState(lanes={self.name: StepState(passed_on=True)})

    def _ensure_run_state(self, state: GraphState) -> Reasoner:
        """Sets up what this process keeps of the run, which another may have begun."""
        services, run = self.services, state.get("run", "")
        with _run_state_lock:
            if not (reasoner := services.reasoners.get(run)):
                for name in state.get("lanes", {}).keys() & self.arbitrations.keys():
                    self.arbitrations[name].restore_claim(run, state["lanes"][name])
                reasoner = Reasoner(services.model, services.meter, services.actor)
                services.reasoners[run] = reasoner
        return reasoner

    def _context(self, state: GraphState) -> tuple[AgentContext, Outbox]:
        services, agent = self.services.for_agents, self.task.proposer
        visit, so_far = len(state.get("path", ())), copy.deepcopy(reports(state))
        outbox = Outbox(self.overheard, visit)
        step = StepInfo(
            envelope=latest_envelope(state, self.task.subscribes, agent.name),
            input=copy.deepcopy(state.get("input", {})),
            reports=so_far,
            earlier=so_far.get(self.name, {}),
            snapshot=services.snapshot(),
            bus=Bus(services.exchange, agent.name, outbox.collect),
            memory=services.memory_of(
                agent.name, step=f"{state.get('run', '')}/{self.name}/{visit}"
            ),
            reasoner=self._ensure_run_state(state),
            stream=get_stream_writer(),
        )
        return AgentContext(services, agent, step), outbox

    async def _perform(self, context: AgentContext) -> Outcome:
        try:
            with context_value(in_step, True), monitored_step():
                return await with_portal(lambda: self.task.perform(context))
        except (GraphBubbleUp, LedgerLostError):  # the step is taken again when the run goes on
            raise
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise  # the caller has stopped the run; anything else is the step's failure
            log.info("The step %s raised", self.name, exc_info=True)
            why = Text("{step} raised: {cause}", step=self.name, cause=cause_of(error))
            return Outcome.fail(why)

    def _record_outcome(
        self, state: GraphState, outcome: Outcome, context: AgentContext, outbox: Outbox
    ) -> GraphState:
        """Stores the outcome and stakes its claim, so parallel steps see it when projected."""
        if outcome.proposal and self.task.gated:
            self.arbitrations[self.name].stake(state.get("run", ""), outcome.proposal)
        context.memory.flush()
        step = self._state_after(outcome) | StepState(window=context.memory.last_n(_WINDOW_SHOWN))
        if published := outbox.payloads():
            step["letters"] = published
        return self._update("step", step)

    def _state_after(self, outcome: Outcome) -> StepState:
        proposal = outcome.proposal or Proposal()
        proposes = bool(proposal.actions())
        if proposes and not self.task.gated:
            why = Text("{step} is read-only and cannot propose", step=self.name)
            return self._state_after(Outcome.fail(why))
        if outcome.workflow:
            why = Text(
                "{step} asked for {workflow}, and only a supervised agent can",
                step=self.name,
                workflow=outcome.workflow,
            )
            return self._state_after(Outcome.fail(why))
        if said := _NO_RETURN_NOTE if outcome is NO_RETURN else outcome.summary:
            get_stream_writer()(Reported(node=self.name, summary=said))
        return StepState(
            next="project" if proposes else "done",
            status=outcome.status,
            summary=outcome.summary,
            report=outcome.report,
            reasons=[outcome.reason] if outcome.reason else [],
            proposal=proposal.model_dump(mode="json", exclude_defaults=True),
            backing_out=False,
            under_way=False,
            reconsider=outcome.reconsider,
            hand_to=outcome.hand_to,
            passed_on=not self.task.gated,
        )

    def _carried_out(
        self, stage: Stage, step: StepState, permit: Permit | None = None
    ) -> GraphState:
        if step.get("backing_out"):
            return self._update(stage, _try_again(step, [text_at(step["proposal"], "reason")]))
        reasons = [*text_at(step, "reasons", []), *(permit.verdict.reasons if permit else [])]
        return self._update(stage, StepState(next="done", reasons=list(dict.fromkeys(reasons))))

    def _rejected(self, stage: Stage, step: StepState, reasons: list[str]) -> GraphState:
        reasons = list(dict.fromkeys([*text_at(step, "reasons", []), *reasons]))
        if stranded := step.get("backing_out", False):
            reasons.insert(0, _STRANDED)
        ending = StepState(next="done", status="rejected", reasons=reasons, stranded=stranded)
        return self._update(stage, ending)

    def _update(self, stage: Stage, step: StepState) -> GraphState:
        return GraphState(path=[self.node(stage)], lanes={self.name: storable(step)})

    def _state_of(self, state: GraphState) -> StepState:
        return state.get("lanes", {}).get(self.name, StepState())

    def _place(self, state: GraphState, config: RunnableConfig) -> Place:
        run = str(state.get("run", ""))
        return Place(thread=thread_of(config) or run, run=run, node=self.name)


def _try_again(step: StepState, reasons: list[str]) -> StepState:
    return StepState(
        next="step", status="rejected", reasons=reasons, lapses=step.get("lapses", 0) + 1
    )


def _after_lapse(permit: Permit) -> StepState:
    """Backs out where the order must not stop; else it replans, or projects the rest again."""
    if permit.done in permit.strands:
        back = Proposal(
            changes=permit.undo_changes, reason=Text("back out, as {why}", why=permit.note)
        )
        return StepState(next="project", proposal=back.model_dump(mode="json"), backing_out=True)
    if permit.state == "stuck":
        return StepState(next="step", status="rejected", reasons=[permit.note])
    rest = permit.asked
    if permit.done:
        rest = rest.model_copy(update={"changes": permit.remaining})
        return StepState(next="project", proposal=rest.model_dump(mode="json"), under_way=True)
    return StepState(next="project", proposal=rest.model_dump(mode="json"))
