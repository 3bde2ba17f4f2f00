"""The nodes that take one step's proposal through the gate: project, approve and execute."""

from dataclasses import dataclass, replace

from langchain_core.runnables import RunnableConfig
from langgraph.config import get_stream_writer
from langgraph.types import interrupt

from eneros_llm.agents import NO_LESSON_KEY, VerdictStatus, describe_verdict
from eneros_llm.domain import InputError, Judged, Proposal, Verdict, validated
from eneros_llm.i18n import Text, text_at
from eneros_llm.ledger import Permit, Place
from eneros_llm.orchestration.flows.proposal import PROPOSAL
from eneros_llm.orchestration.graph.approval import obtain_answer
from eneros_llm.orchestration.graph.arbitration import Arbitration
from eneros_llm.orchestration.graph.conversation import reply
from eneros_llm.orchestration.graph.joining import enclosing_step
from eneros_llm.orchestration.graph.state import GraphState, Stage, StepState
from eneros_llm.orchestration.graph.step_nodes import STRANDED, StepNodes, thread_of
from eneros_llm.orchestration.graph.waiting import withdraw
from eneros_llm.reasoning import note_verdict

_MOST_LAPSES = 50
_OVERTAKEN = Text("Nothing was done, as these changes had been made meanwhile.")
_NO_PERMIT = Text("no cleared permit was issued for this step")


@dataclass(frozen=True)
class GateNodes:
    """The nodes that stand behind one step. They keep nothing of a run."""

    step: StepNodes

    def route(self, state: GraphState) -> str:
        return self.step.node(self.step.state_of(state).get("next", "done"))

    def project(self, state: GraphState, config: RunnableConfig) -> GraphState:
        step, place = self.step.state_of(state), self._place(state, config)
        try:
            proposal = validated(Proposal, step.get("proposal"), Text("Proposal"))
        except InputError as error:
            return self.step.update("project", _rejected(step, [str(error)]))
        # What is half done must be finished or undone, whoever else wants its devices.
        is_under_way = bool(step.get("backing_out") or step.get("under_way"))
        self.step.ensure_run_state(state)
        withdraw(state, self.step.services, is_replaced=True)
        visit, request = len(state.get("path", ())), str(state.get("input", {}).get("request", ""))
        verdict, permit = self._arbitration(state).project(
            place, visit, proposal, is_under_way, request
        )
        get_stream_writer()(Judged(node=self.step.name, verdict=verdict))
        if verdict.decision == "rejected":
            may_retry = step.get("reconsider") and step.get("lapses", 0) < _MOST_LAPSES
            again = may_retry and not step.get("backing_out")
            ending = (_try_again if again else _rejected)(step, verdict.reasons)
            return self._settled("project", state, place, ending, "rejected", verdict)
        if not permit:
            return self._carried_out("project", state, place, verdict)
        following: Stage = "approve" if verdict.approval_reasons else "execute"
        return self.step.update("project", StepState(next=following, permit=permit.id))

    def approve(self, state: GraphState, config: RunnableConfig) -> GraphState:
        services, step = self.step.services, self.step.state_of(state)
        with services.ledger.transaction(write=False) as tx:
            permit = tx.permit(str(step.get("permit")))
        if not permit or permit.place != self._place(state, config):
            return self.step.update("approve", _rejected(step, [_NO_PERMIT]))
        read_back = reply(state, services, permit.as_pending()).text
        permit = obtain_answer(services, permit, config, read_back)
        if permit.state == "declined":
            self._arbitration(state).withdraw(permit.place.run)
            ending = _rejected(step, [permit.note])
            return self._settled("approve", state, permit.place, ending, "declined", permit.verdict)
        return self.step.update("approve", StepState(next="execute"))

    def execute(self, state: GraphState, config: RunnableConfig) -> GraphState:
        step, place = self.step.state_of(state), self._place(state, config)
        gateway = self.step.services.gateway
        if not (permit := gateway.execute(str(step.get("permit")), place, get_stream_writer())):
            return self.step.update("execute", _rejected(step, [_NO_PERMIT]))
        while permit.state == "instructed" and self._waits_for_people(permit):
            interrupt(permit.as_instruction().model_dump(mode="json"))
            permit = gateway.execute(permit.id, place, get_stream_writer()) or permit
        if permit.state == "instructed":
            ending = StepState(
                next="done", status="escalated", reasons=[str(permit.as_instruction())]
            )
            return self._settled("execute", state, place, ending, "instructed", permit.verdict)
        if permit.state == "executed":
            return self._carried_out("execute", state, place, permit.verdict)
        why, lapses = permit.note, step.get("lapses", 0) + 1
        status: VerdictStatus = "stuck" if permit.state == "stuck" else "rejected"
        if permit.state == "stuck" and not step.get("backing_out"):
            ending = _after_lapse(permit)
        elif permit.state == "stale" and lapses <= _MOST_LAPSES:
            ending = _after_lapse(permit) | StepState(lapses=lapses)
        else:
            if permit.state == "stale":
                why = Text(
                    "{n} permits in a row lapsed, the last because {why}", n=_MOST_LAPSES, why=why
                )
            ending = _rejected(step, [why])
        return self._settled("execute", state, place, ending, status, permit.verdict)

    def done(self, state: GraphState) -> GraphState:
        return GraphState(lanes={self.step.name: StepState(passed_on=True)})

    def _waits_for_people(self, permit: Permit) -> bool:
        """Whether a run pauses for its instruction. One that others take onwards ends instead."""
        with self.step.services.ledger.transaction(write=False) as tx:
            run = tx.run(permit.place.run)
        return bool(run and not run.is_guest and run.workflow not in ("chat", PROPOSAL))

    def _is_overtaken(self, step: StepState) -> bool:
        """Whether a proposal that leaves nothing to do had a permit, which lapsed unused."""
        with self.step.services.ledger.transaction(write=False) as tx:
            last = tx.permit(str(step.get("permit")))
        is_unused = last and last.state == "stale" and not last.done
        return bool(last and is_unused and last.asked == Proposal(**step["proposal"]))

    def _carried_out(
        self, stage: Stage, state: GraphState, place: Place, verdict: Verdict
    ) -> GraphState:
        step = self.step.state_of(state)
        if step.get("backing_out"):
            ending = _try_again(step, [text_at(step["proposal"], "reason")])
            return self._settled(stage, state, place, ending, "stuck", verdict)
        adjusted = verdict.reasons if stage == "execute" else []
        reasons = list(dict.fromkeys([*text_at(step, "reasons", []), *adjusted]))
        ending, lapses = StepState(next="done", reasons=reasons), step.get("lapses", 0) + 1
        if stage == "project" and self._is_overtaken(step):
            ending |= StepState(summary=_OVERTAKEN, reasons=[*reasons, _OVERTAKEN])
        if step.get("goes_on") and lapses <= _MOST_LAPSES:
            ending |= StepState(next="step", lapses=lapses)
        elif step.get("goes_on"):
            why = Text("{step} went on {n} times with no end", step=self.step.name, n=_MOST_LAPSES)
            ending |= StepState(status="failed", reasons=[*reasons, why])
        return self._settled(stage, state, place, ending, "executed", verdict)

    def _settled(
        self,
        stage: Stage,
        state: GraphState,
        place: Place,
        ending: StepState,
        status: VerdictStatus,
        verdict: Verdict,
    ) -> GraphState:
        """Adds what became of the proposal, from the ledger, if a model is to be told of it."""
        services, step = self.step.services, self.step.state_of(state)
        if (since := step.get("since")) is None or ending["next"] == "project":
            return self.step.update(stage, ending)
        with services.ledger.transaction(write=False) as tx:
            permits = tx.permits_of(place.thread)
        own = [each for each in permits if each.place == place and each.visit >= since]
        made = [c for each in own for taken in each.verdict.steps[: each.done] for c in taken]
        after = services.gateway.snapshot() if made else None
        told = describe_verdict(status, verdict, ending["reasons"], made, after)
        if NO_LESSON_KEY not in step["report"]:
            agent, visit = self.step.task.proposer.name, f"{place.run}/{place.node}/{since}/gate"
            memory = services.for_agents.memory_of(agent, step=visit)
            asked = own[0].asked if own else Proposal(**step["proposal"])
            note_verdict(memory, services.clock.now(), asked, told)
            memory.flush()
        return self.step.update(stage, ending | StepState(verdict=told))

    def _arbitration(self, state: GraphState) -> Arbitration:
        """A seat's claims are those of the step that it is used in."""
        if state.get("joined_as") and (outer := enclosing_step.get()):
            return replace(outer.arbitration, proposer=self.step.task.proposer)
        return self.step.arbitrations[self.step.name]

    def _place(self, state: GraphState, config: RunnableConfig) -> Place:
        run, node = str(state.get("run", "")), state.get("joined_as") or self.step.name
        return Place(thread=thread_of(config) or run, run=run, node=node)


def _rejected(step: StepState, reasons: list[str]) -> StepState:
    reasons = list(dict.fromkeys([*text_at(step, "reasons", []), *reasons]))
    if stranded := step.get("backing_out", False):
        reasons.insert(0, STRANDED)
    ending = StepState(next="done", status="rejected", reasons=reasons)
    return ending | StepState(stranded=stranded or step.get("stranded", False))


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
