"""The two nodes that every graph has: `begin` opens its run, and `finish` closes it."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.config import get_stream_writer
from langgraph.types import Overwrite
from pydantic import BaseModel

import eneros_llm.orchestration.graph.conversation as conversation
import eneros_llm.orchestration.graph.waiting as waiting
from eneros_llm.concurrency import lazy
from eneros_llm.domain import (
    InputError,
    Proposer,
    Run,
    RunStatus,
    Scenario,
    StateError,
    plain,
    validated,
)
from eneros_llm.i18n import Text, listed, render
from eneros_llm.ledger import Checkpoints, RunRecord, prune
from eneros_llm.orchestration.flows.base import FlowShape
from eneros_llm.orchestration.graph.incidents import remember_incident
from eneros_llm.orchestration.graph.joining import enclosing_step
from eneros_llm.orchestration.graph.nesting import CHECKPOINTER, GraphInputError, unknown_input
from eneros_llm.orchestration.graph.origins import origin_of
from eneros_llm.orchestration.graph.results import graph_fields
from eneros_llm.orchestration.graph.state import (
    GraphState,
    input_keys,
    public_reports,
    reasons,
    results,
    top_level_keys,
)
from eneros_llm.orchestration.graph.step_nodes import thread_of
from eneros_llm.orchestration.services import SiteServices

APPROVER = "eneros_approver"
"""The key of a run's configuration that names who has said yes in advance."""


class AnyInput(BaseModel, extra="allow"):
    """The input of a flow that declares none."""


@dataclass(frozen=True)
class BoundaryNodes:
    """Reads a flow's input, and opens and closes its runs in the ledger."""

    workflow: str
    inputs: type[BaseModel] | None
    shape: FlowShape
    services: SiteServices
    proposer: Proposer | None = None
    """The one agent or seat whose proposal the flow takes to the gate, and who starts its runs."""

    @lazy
    def input_name(self) -> str:
        return Text("Input of {workflow}", workflow=self.workflow)

    def read_input(
        self, given: Mapping[str, Any], context: object = None
    ) -> tuple[Scenario, dict[str, Any]]:
        """Check a graph's input, and split what the plant sees from what agents see."""
        events = {key: given[key] for key in Scenario.model_fields if given.get(key) is not None}
        scenario = validated(Scenario, events, self.input_name)
        self.services.simulator.check_scenario(scenario)
        own = given.get("parameters") or {}
        if isinstance(own, Mapping):
            beside = {k: given[k] for k in top_level_keys(self.inputs) if given.get(k) is not None}
            own = {**beside, **own}
            self._refuse_unknown(own)
        parameters = validated(self.inputs or AnyInput, own, self.input_name, context)
        return scenario, plain(parameters.model_dump(by_alias=True))

    def _refuse_unknown(self, own: Mapping[str, Any]) -> None:
        """Refuses a misspelt key, which pydantic would drop for the default."""
        if not self.inputs or self.inputs.model_config.get("extra") == "allow":
            return
        known = input_keys(self.inputs)
        dumped = self.inputs.model_computed_fields.keys()  # `begin` reads what was read before
        if unknown := sorted(map(str, own.keys() - known - dumped)):
            choices = [*known, *Scenario.model_fields.keys() - own.keys()]
            raise unknown_input(self.workflow, unknown[0], choices)

    def begin(self, state: GraphState, config: RunnableConfig) -> dict[str, Any]:
        try:
            scenario, parameters = self.read_input(state)
            if self.shape.conversational:
                parameters |= conversation.turn_input(state)
        except InputError as error:
            raise GraphInputError(error) from None
        record = self._run_record(config, [state.get("run"), scenario.model_dump(), parameters])
        services, run = self.services, record.id
        if self.proposer and (outer := enclosing_step.get()) and outer.thread == record.thread:
            return {"run": outer.run, "joined_as": f"{outer.name}/{run}", "input": parameters}
        turn: dict[str, Any] = {}
        if self.shape.conversational:
            kept = waiting.turn_to_keep(state, services, record.thread)
            turn = {"waiting_turn": kept, "later_turn": None, "started_run": None}
            if permit := waiting.kept_permit(GraphState(waiting_turn=kept), services):
                parameters["waiting"] = str.__str__(listed(permit.asked.actions()))
        beside = (turn.get("waiting_turn") or {}).get("run")
        starter = self.proposer or services.starter
        services.gate.open_run(record, starter.name if starter else services.user, starter, beside)
        if scenario != Scenario():
            services.simulator.apply_fault(scenario, run, services.operator(), get_stream_writer())
        return {
            "run": run,
            "input": parameters,
            "path": Overwrite([]),
            "lanes": Overwrite({}),
            "status": "running",
            "steps": [],
            "reports": {},
            "reasons": [],
            "answer": None,
            "answered": False,
            **turn,
        }

    def _run_record(self, config: RunnableConfig, seed: list[Any]) -> RunRecord:
        """Makes the run's record. Its id is derived, so a replay of `begin` is the same run."""
        thread, origin, conf = thread_of(config), origin_of(config), config["configurable"]
        seed = [thread, *origin.seed, *seed]
        run = hashlib.sha256(json.dumps(seed).encode()).hexdigest()[:16]
        return RunRecord(
            id=run,
            thread=thread or run,
            workflow=self.workflow,
            is_guest=bool(origin.parent_step)
            or not isinstance(conf.get(CHECKPOINTER), Checkpoints),
            parent_step=origin.parent_step,
            approver=conf.get(APPROVER),
        )

    def finish(self, state: GraphState) -> Any:
        services, run, status = self.services, state.get("run", ""), self._status(state)
        if state.get("joined_as"):
            return {"status": status, "reports": public_reports(state)}
        started = (
            conversation.follow_through(state, services) if self.shape.conversational else None
        )
        known, why = graph_fields(state), reasons(state)
        answer, answered = conversation.reply(state, services, started=started)
        reports = known["reports"]
        summaries = {name: each["summary"] for name, each in reports.items() if each["summary"]}
        incident = remember_incident(services, run, status, reports)
        steps = [step.model_dump(mode="json") for step in services.history(run)[0]]
        ending: dict[str, Any] = {
            "status": status,
            "steps": steps,
            "reports": reports,
            "reasons": why,
            "answer": answer,
            "answered": answered,
        }
        if self.shape.conversational:
            conversation.learn_phrasing(state, services)
            ending["messages"] = conversation.closing_messages(state, answer or "")
            ending["started_run"] = started.id if isinstance(started, Run) else None
        # Apart, or the Chinese of a step "a" would pass for the summary of a step "a_zh".
        english, chinese = ({n: render(s, to) for n, s in summaries.items()} for to in ("en", "zh"))
        said = {"summaries": english, "summaries_zh": chinese, "incident": incident}
        replied = {"answer": answer} | ({"answered": True} if answered else {})
        services.gate.close_run(run, status, known, reasons=why, **said, **replied)
        services.forget_run(run)
        with suppress(StateError):  # the run has ended, and the next one tries again
            prune(services.ledger, services.checkpoints)
        return waiting.go_back(state, services, ending, conversation.context_left(state)) or ending

    def _status(self, state: GraphState) -> RunStatus:
        ended = results(state)
        steps = state.get("lanes", {}).values()
        if any(step.get("status") == "escalated" or step.get("stranded") for step in steps):
            return "escalated"
        unhandled = {
            result
            for name, result in ended.items()
            if result != "success" and not self.shape.follow(name, ended)
        }
        return "failed" if "failed" in unhandled else "rejected" if unhandled else "completed"
