"""The node in which one step of a flow does its work."""

import asyncio
import copy
import logging
import threading
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from langchain_core.runnables import RunnableConfig
from langgraph.config import get_stream_writer
from langgraph.errors import GraphBubbleUp

from eneros_llm.agents import AgentContext, Outcome, StepInfo, describe_draft
from eneros_llm.concurrency import context_value, monitored_step, run_on_loop, with_portal
from eneros_llm.domain import (
    LedgerLostError,
    ModelError,
    Proposal,
    Reported,
    cause_of,
    plain,
)
from eneros_llm.gate.judge import judge
from eneros_llm.i18n import Text, text_at
from eneros_llm.messaging import Bus
from eneros_llm.messaging.wire import Kinds
from eneros_llm.orchestration.enclosing import in_step
from eneros_llm.orchestration.flows.tasks import NO_RETURN, Task
from eneros_llm.orchestration.graph.arbitration import Arbitration
from eneros_llm.orchestration.graph.delegation import Teamwork
from eneros_llm.orchestration.graph.joining import EnclosingStep, enclosing_step
from eneros_llm.orchestration.graph.outbox import Outbox, envelope_of, latest_envelope
from eneros_llm.orchestration.graph.state import (
    GraphState,
    Stage,
    StepState,
    reports,
    results,
    storable,
)
from eneros_llm.orchestration.graph.step_events import note_outcome, note_start
from eneros_llm.orchestration.services import SiteServices, StepUnderWay
from eneros_llm.reasoning import RECORDER, ModelUse, Reasoner

log = logging.getLogger(__name__)

STRANDED = Text(
    "an order could be neither finished nor undone, so load is off or a limit is passed"
)
_WINDOW_SHOWN = 3
_NO_RETURN_NOTE = Text("Returned None, so it proposes nothing.")
_run_state_lock = threading.Lock()


def thread_of(config: RunnableConfig) -> str:
    return str(config.get("configurable", {}).get("thread_id") or "")


class _Visit(NamedTuple):
    """What one taking of a step is given, and what collects its doings."""

    context: AgentContext
    outbox: Outbox
    use: ModelUse
    enclosing: EnclosingStep


@dataclass(frozen=True)
class StepNodes:
    """The node of one step of a flow, for sync and for async graphs. It keeps nothing of a run."""

    name: str
    task: Task
    services: SiteServices
    arbitrations: Mapping[str, Arbitration]
    """The arbitration of each step of the flow, by its name."""
    overheard: Kinds
    """What any step of the flow subscribes to."""
    team: Teamwork | None = None

    def node(self, stage: Stage) -> str:
        return self.name if stage == "step" else f"{self.name}_{stage}"

    def state_of(self, state: GraphState) -> StepState:
        return state.get("lanes", {}).get(self.name, StepState())

    def update(self, stage: Stage, step: StepState) -> GraphState:
        return GraphState(path=[self.node(stage)], lanes={self.name: storable(step)})

    def step(self, state: GraphState, config: RunnableConfig) -> GraphState:
        visit = self._begin(state, config)
        with self._under_way(visit):
            try:
                outcome = self._at_once(visit) or run_on_loop(self._perform(visit))
                return self._record_outcome(state, outcome, visit)
            finally:
                self._record_use(visit)

    async def astep(self, state: GraphState, config: RunnableConfig) -> GraphState:
        visit = await asyncio.to_thread(self._begin, state, config)
        with self._under_way(visit):
            try:
                outcome = self._at_once(visit) or await self._perform(visit)
                return await asyncio.to_thread(self._record_outcome, state, outcome, visit)
            finally:
                if visit.use.is_used:
                    await asyncio.to_thread(self._record_use, visit)

    def ensure_run_state(self, state: GraphState) -> Reasoner:
        """Sets up what this process keeps of the run, which another may have begun."""
        services, run = self.services, state.get("run", "")
        with _run_state_lock:
            if not (reasoner := services.reasoners.get(run)):
                for name in state.get("lanes", {}).keys() & self.arbitrations.keys():
                    self.arbitrations[name].restore_claim(run, state["lanes"][name])
                reasoner = Reasoner(services.model, services.meter, services.actor)
                services.reasoners[run] = reasoner
        return reasoner

    def _begin(self, state: GraphState, config: RunnableConfig) -> _Visit:
        services, task, agent = self.services.for_agents, self.task, self.task.proposer
        run, visit = state.get("run", ""), len(state.get("path", ()))
        so_far, lane = copy.deepcopy(reports(state)), self.state_of(state)
        outbox, tell = Outbox(self.overheard, visit), get_stream_writer()
        given = copy.deepcopy(state.get("input", {}))
        envelope = latest_envelope(state, task.subscribes, agent.name)
        in_team = self.team.step_info(state, self.name) if self.team else {}
        if asked := in_team.get("task"):
            given["task"], in_team["reply"] = asked.task, asked.message and outbox.replies.append
            envelope = envelope_of(asked.message, task.subscribes) if asked.message else envelope
        step = StepInfo(
            envelope=envelope,
            input=given,
            reports=so_far,
            earlier=so_far.get(self.name, {}),
            snapshot=services.snapshot(),
            bus=Bus(services.exchange, agent.name, outbox.collect),
            memory=services.memory_of(agent.name, step=f"{run}/{self.name}/{visit}"),
            reasoner=self.ensure_run_state(state),
            stream=tell,
            resumes=lane.get("next") == "step" or bool(lane.get("delegation")),
            drafts=task.drafts,
            results=results(state),
            **in_team,
        )
        arbitration = self.arbitrations[self.name]
        enclosing = EnclosingStep(self.name, thread_of(config), run, arbitration, task.gated)
        context, use = AgentContext(services, agent, step), ModelUse(agent.name, tell)
        note_start(use.journal, step, agent.name, is_first=not visit)
        return _Visit(context, outbox, use, enclosing)

    def _under_way(self, visit: _Visit) -> AbstractContextManager[None]:
        return self.services.taking(StepUnderWay(visit.enclosing.run, self.name, visit.use))

    def _at_once(self, visit: _Visit) -> Outcome | None:
        return self.task.at_once(visit.context, visit.use) if self.task.at_once else None

    async def _perform(self, visit: _Visit) -> Outcome:
        visit.use.start()
        strays = RECORDER.stray_calls
        try:
            with (
                context_value(in_step, True),
                context_value(enclosing_step, visit.enclosing),
                monitored_step(),
            ):
                return await with_portal(lambda: self.task.perform(visit.context))
        except (GraphBubbleUp, LedgerLostError):  # the step is taken again when the run goes on
            raise
        except ModelError as error:
            return Outcome.fail(str(error))
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise  # the caller has stopped the run; anything else is the step's failure
            log.info("The step %s raised", self.name, exc_info=True)
            why = Text("{step} raised: {cause}", step=self.name, cause=(cause := cause_of(error)))
            return Outcome.fail(why, {"error": cause})
        finally:
            visit.use.has_reasoned |= self.task.is_users and strays != RECORDER.stray_calls

    def _record_use(self, visit: _Visit) -> None:
        """Keeps the step's journal and use of models in the ledger, also if it has only paused."""
        if visit.use.is_used:
            with self.services.ledger.transaction() as tx:
                if run := tx.run(visit.enclosing.run):
                    told = run.told | visit.use.added_to(run.told, self.name)
                    tx.put_run(run.model_copy(update={"told": told}))

    def _record_outcome(self, state: GraphState, outcome: Outcome, visit: _Visit) -> GraphState:
        """Stores the outcome and stakes its claim, so parallel steps see it when projected."""
        context, outcome = visit.context, self._vetted(state, outcome, visit)
        if outcome.proposal and self.task.gated:
            self.arbitrations[self.name].stake(state.get("run", ""), outcome.proposal)
        context.memory.flush()
        if said := _NO_RETURN_NOTE if outcome is NO_RETURN else outcome.summary:
            get_stream_writer()(Reported(node=self.name, summary=said))
        step = self._state_after(state, outcome, visit)
        note_outcome(visit.use.journal, outcome, context.step_info, self.task)
        step["window"] = context.memory.last_n(_WINDOW_SHOWN)
        if published := visit.outbox.payloads():
            step["letters"] = published
        if visit.outbox.replies:
            step["reply"] = plain(visit.outbox.replies[0])
        if visit.enclosing.is_stranded:
            step |= StepState(stranded=True, reasons=[STRANDED, *step["reasons"]])
        update = self.update("step", step)
        repeated = state.get("lanes", {}).keys() & self.task.repeats if outcome.hand_to else ()
        update["lanes"] |= {name: StepState(is_past=True) for name in repeated}
        return update

    def _vetted(self, state: GraphState, outcome: Outcome, visit: _Visit) -> Outcome:
        """Fails what this step may not ask for, and marks a proposal that a model had a hand in."""
        proposal, step = outcome.proposal, self.name
        proposes = proposal and proposal.actions()
        if proposes and not (self.task.gated or self.task.drafts):
            return Outcome.fail(Text("{step} is read-only and cannot propose", step=step))
        if outcome.workflow:
            why = Text(
                "{step} asked for {workflow}, and only a supervised agent can",
                step=step,
                workflow=outcome.workflow,
            )
            return Outcome.fail(why)
        if (asked := outcome.delegation) and (
            proposes or not (self.team and self.team.may_ask(state, step, asked.to))
        ):
            return Outcome.fail(Text("{step} cannot delegate to {to}", step=step, to=asked.to))
        if proposal and proposes and self._has_a_models_hand(visit):
            return replace(outcome, proposal=proposal.model_copy(update={"from_model": True}))
        return outcome

    def _has_a_models_hand(self, visit: _Visit) -> bool:
        """The ledger is asked too, since a step that is replayed may not call its model again."""
        if self.task.proposer.origin == "model":
            return False  # the gate knows that already
        if visit.use.has_reasoned or visit.context.step_info.task:
            return True
        with self.services.ledger.transaction(write=False) as tx:
            run = tx.run(visit.enclosing.run)
        return bool(run and self.name in run.told.get("reasoned", ()))

    def _state_after(self, state: GraphState, outcome: Outcome, visit: _Visit) -> StepState:
        info, task, proposal = visit.context.step_info, self.task, outcome.proposal or Proposal()
        sends, lane = task.gated and bool(proposal.actions()), self.state_of(state)
        kept = text_at(lane, "reasons", []) if info.resumes and lane["status"] == "success" else []
        step = StepState(
            next="project" if sends else "done",
            status=outcome.status,
            summary=outcome.summary,
            report=outcome.report,
            reasons=[*kept, *[outcome.reason] * bool(outcome.reason)],
            proposal=_as_data(proposal) if sends else {},
            backing_out=False,
            under_way=False,
            reconsider=outcome.reconsider,
            hand_to=outcome.hand_to,
            passed_on=not task.gated,
        )
        is_told = proposal.from_model or task.proposer.origin == "model" or task.commits
        rare: dict[str, Any] = {
            "goes_on": outcome.goes_on,
            "delegation": outcome.delegation and outcome.delegation.model_dump(),
            "is_delegated": bool(info.task),
            "since": len(state.get("path", ())) + 1 if is_told or outcome.goes_on else None,
            "is_past": False,
        }
        if not info.resumes:
            rare |= dict.fromkeys(("verdict", "draft", "reply")) | {"lapses": 0}
        if task.drafts and proposal.actions():
            grid, safety = self.services.gateway.snapshot(), self.services.settings.safety
            verdict = judge(grid, proposal, task.proposer, safety)
            visit.use.journal.note_draft(proposal, verdict)
            is_a_models = proposal.from_model or task.proposer.origin == "model"
            draft = proposal.model_copy(update={"from_model": is_a_models})
            rare |= {"draft": _as_data(draft), "verdict": describe_draft(verdict, grid)}
        return step | {k: v for k, v in rare.items() if v or k in lane}  # type: ignore[return-value]


def _as_data(proposal: Proposal) -> dict[str, Any]:
    return proposal.model_dump(mode="json", exclude_defaults=True)
