"""Builds a flow's `StateGraph`, with the gate behind every step that can propose."""

import hashlib
import json
import secrets
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import networkx as nx
from langchain_core.runnables import RunnableConfig, RunnableLambda
from langgraph.config import get_stream_writer
from langgraph.graph import END, START, StateGraph
from langgraph.runtime import get_runtime
from langgraph.types import Overwrite
from pydantic import BaseModel

import eneros_llm.orchestration.conversation as conversation
from eneros_llm.domain import InputError, RunStatus, Scenario, StateError, plain, validated
from eneros_llm.ledger import RunRecord, prune
from eneros_llm.orchestration.disputes import Disputes
from eneros_llm.orchestration.host import Host
from eneros_llm.orchestration.incidents import remember_incident
from eneros_llm.orchestration.lane import LaneNodes, thread_of
from eneros_llm.orchestration.layout import Layout
from eneros_llm.orchestration.results import told
from eneros_llm.orchestration.state import (
    Output,
    Said,
    Spoken,
    Stage,
    State,
    input_schema,
    loose_keys,
    opening_schema,
    public_reports,
    reasons,
    results,
)
from eneros_llm.orchestration.tasks import Task

Builder = StateGraph[Any, Any, Any, Any]

APPROVER = "eneros_approver"
"""The key of a run's configuration that names who has said yes in advance."""

_ROAD: dict[Stage, tuple[Stage, ...]] = {
    "step": ("project", "done"),
    "project": ("approve", "execute", "done", "step"),
    "approve": ("execute", "done"),
    "execute": ("done", "project", "step"),
}


class GraphInputError(InputError, ValueError):
    """LangGraph's server shows its client the message of a ValueError, and hides most others."""


class AnyInput(BaseModel, extra="allow"):
    """The input of a flow that declares none."""


@dataclass(frozen=True)
class Compiler:
    workflow: str
    inputs: type[BaseModel] | None
    tasks: Mapping[str, Task]
    layout: Layout
    host: Host

    def build(self) -> Builder:
        talks = self.layout.conversational
        given, gives = (Said, Spoken) if talks else (input_schema(self.inputs), Output)
        graph: Builder = StateGraph(State, input_schema=given, output_schema=gives)
        graph.add_node("begin", self._begin, input_schema=opening_schema(self.inputs))
        # Deferred, so that it runs once, when no branch has anything left to do.
        graph.add_node("finish", self._finish, defer=True)
        graph.add_edge(START, "begin")
        graph.add_edge("finish", END)
        for name in self.layout.first:
            graph.add_edge("begin", name)
        order = nx.DiGraph(dict(self.layout.successors))
        heard = tuple({kind for task in self.tasks.values() for kind in task.subscribes})
        disputes = {
            name: Disputes(self.host, task.proposer, name, frozenset(nx.ancestors(order, name)))
            for name, task in self.tasks.items()
        }
        for name, task in self.tasks.items():
            lane = LaneNodes(name, task, self.host, disputes, heard)
            self._add_exits(graph, name, _add_lane(graph, lane))
        for name, needed in self.layout.joins.items():
            _add_join(graph, name, needed)
        return graph

    def read_input(self, given: Mapping[str, Any]) -> tuple[Scenario, dict[str, Any]]:
        """Check a graph's input, and split what the plant sees from what agents see."""
        events = {key: given[key] for key in Scenario.model_fields if given.get(key) is not None}
        scenario = validated(Scenario, events, f"Input of {self.workflow}")
        self.host.gateway.check_scenario(scenario)
        own = given.get("parameters") or {}
        if isinstance(own, Mapping):
            own = {k: given[k] for k in loose_keys(self.inputs) if given.get(k) is not None} | {
                **own
            }
        parameters = validated(self.inputs or AnyInput, own, f"Input of {self.workflow}")
        return scenario, plain(parameters.model_dump(by_alias=True))

    def _begin(self, state: State, config: RunnableConfig) -> dict[str, Any]:
        try:
            scenario, parameters = self.read_input(state)
            if self.layout.conversational:
                parameters |= conversation.turn_input(state)
        except InputError as error:
            raise GraphInputError(error) from None
        record = self._record(config, [state.get("run"), scenario.model_dump(), parameters])
        host, run = self.host, record.id
        host.gate.open_run(record, host.actor, host.starter)
        if scenario != Scenario():
            host.gateway.suffer(scenario, run, host.operator(), get_stream_writer())
        fresh: dict[str, Any] = {
            "status": "running",
            "steps": [],
            "reports": {},
            "reasons": [],
            "answer": None,
        }
        return {
            "run": run,
            "input": parameters,
            "path": Overwrite([]),
            "lanes": Overwrite({}),
            **fresh,
        }

    def _record(self, config: RunnableConfig, seed: list[Any]) -> RunRecord:
        """Its id is derived and not drawn, so a replay of `begin` is the same run."""
        thread = thread_of(config)
        origin = self._origin(thread)
        seed = [thread or secrets.token_hex(), origin, *seed]
        run = hashlib.sha256(json.dumps(seed).encode()).hexdigest()[:16]
        return RunRecord(
            id=run,
            thread=thread or run,
            workflow=self.workflow,
            is_guest=origin is None,
            approver=config.get("configurable", {}).get(APPROVER),
        )

    def _origin(self, thread: str) -> str | None:
        """The checkpoint that took the run's input, if the site keeps the run's checkpoints."""
        now = get_runtime().execution_info
        at = {"thread_id": thread, "checkpoint_id": now and now.checkpoint_id}
        saved = self.host.checkpoints.get_tuple({"configurable": at})
        while saved and saved.metadata.get("source") != "input" and saved.parent_config:
            saved = self.host.checkpoints.get_tuple(saved.parent_config)
        return saved.checkpoint["id"] if saved else None

    def _finish(self, state: State) -> dict[str, Any]:
        host, run, status = self.host, state.get("run", ""), self._status(state)
        reports, answer = public_reports(state), conversation.reply(state, host)
        summaries = {name: each["summary"] for name, each in reports.items() if each["summary"]}
        incident = remember_incident(host, run, status, summaries)
        steps = [step.model_dump(mode="json") for step in host.history(run)[0]]
        ending: dict[str, Any] = {
            "status": status,
            "steps": steps,
            "reports": reports,
            "reasons": reasons(state),
            "answer": answer,
        }
        if self.layout.conversational:
            conversation.learn_phrasing(state, host)
            ending["messages"] = conversation.closing_messages(state, answer or "")
        host.gate.close_run(
            run,
            status,
            told(state),
            reasons=reasons(state),
            summaries=summaries,
            incident=incident,
            answer=answer,
        )
        host.reasoners.pop(run, None)
        host.claims.drop(run)
        with suppress(StateError):  # the run has ended, and the next one tries again
            prune(host.ledger, host.checkpoints)
        return ending

    def _status(self, state: State) -> RunStatus:
        ended = results(state)
        lanes = state.get("lanes", {}).values()
        if any(lane.get("status") == "escalated" or lane.get("stranded") for lane in lanes):
            return "escalated"
        unhandled = {
            result
            for name, result in ended.items()
            if result != "success" and not self.layout.follow(name, ended)
        }
        return "failed" if "failed" in unhandled else "rejected" if unhandled else "completed"

    def _add_exits(self, graph: Builder, name: str, last_node: str) -> None:
        def door(step: str) -> str:
            return f"{step}_join" if step in self.layout.joins else step

        def onwards(state: State) -> list[str]:
            ended = results(state)
            following = self.layout.follow(name, ended) if name in ended else []
            if self.layout.conversational and ended.get(name) == "success":
                wanted = state["lanes"][name].get("hand_to")
                following = [
                    step for step in self.layout.successors[name] if step == wanted
                ] or following
            return [door(step) for step in following] or ["finish"]

        doors = [door(step) for step in self.layout.successors[name]]
        graph.add_conditional_edges(last_node, onwards, [*doors, "finish"])


def _add_lane(graph: Builder, lane: LaneNodes) -> str:
    """Add a step's nodes, and return the one from which the workflow goes on."""
    graph.add_node(lane.name, RunnableLambda(lane.step, lane.astep, name=lane.name))
    if not lane.task.gated:
        return lane.name
    graph.add_node(lane.node("project"), lane.project)
    graph.add_node(lane.node("approve"), lane.approve)
    graph.add_node(lane.node("execute"), lane.execute)
    graph.add_node(lane.node("done"), lane.done)
    for stage, following in _ROAD.items():
        graph.add_conditional_edges(lane.node(stage), lane.route, [*map(lane.node, following)])
    return lane.node("done")


def _add_join(graph: Builder, name: str, needed: frozenset[str]) -> None:
    """Each input knocks at the join, and only the last finds all the others there.

    LangGraph's own barrier never opens past a failed branch, and keeps its count into the
    thread's next run; `defer` lets a join of joins run early.
    """

    def admit(state: State) -> str:
        ended, lanes = results(state), state.get("lanes", {})
        ready = all(ended.get(s) == "success" and lanes[s].get("passed_on") for s in needed)
        return name if ready else "finish"

    graph.add_node(f"{name}_join", _pass)
    graph.add_conditional_edges(f"{name}_join", admit, [name, "finish"])


def _pass(state: State) -> None:
    return None
