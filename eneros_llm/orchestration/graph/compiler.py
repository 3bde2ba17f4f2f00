"""Builds a flow's `StateGraph`, with the gate behind every step that can propose."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import networkx as nx
from langchain_core.runnables import RunnableLambda
from langgraph.graph import END, START, StateGraph

from eneros_llm.orchestration.flows.base import FlowShape
from eneros_llm.orchestration.flows.tasks import Task
from eneros_llm.orchestration.graph.arbitration import Arbitration
from eneros_llm.orchestration.graph.boundary_nodes import BoundaryNodes
from eneros_llm.orchestration.graph.delegation import Teamwork
from eneros_llm.orchestration.graph.gate_nodes import GateNodes
from eneros_llm.orchestration.graph.state import (
    ChatInput,
    ChatOutput,
    GraphOutput,
    GraphState,
    Stage,
    begin_schema,
    input_schema,
    results,
)
from eneros_llm.orchestration.graph.step_nodes import StepNodes
from eneros_llm.orchestration.services import SiteServices

Builder = StateGraph[Any, Any, Any, Any]

_NEXT_STAGES: dict[Stage, tuple[Stage, ...]] = {
    "step": ("project", "done"),
    "project": ("approve", "execute", "done", "step"),
    "approve": ("execute", "done"),
    "execute": ("done", "project", "step"),
}


@dataclass(frozen=True)
class Compiler:
    """Wires the nodes of a flow's steps between `begin` and `finish`."""

    boundary: BoundaryNodes
    tasks: Mapping[str, Task]
    shape: FlowShape
    services: SiteServices

    def build(self) -> Builder:
        talks, inputs = self.shape.conversational, self.boundary.inputs
        given, gives = (ChatInput, ChatOutput) if talks else (input_schema(inputs), GraphOutput)
        graph: Builder = StateGraph(GraphState, input_schema=given, output_schema=gives)
        graph.add_node("begin", self.boundary.begin, input_schema=begin_schema(inputs))
        # Deferred, so that it runs once, when no branch has anything left to do.
        graph.add_node("finish", self.boundary.finish, defer=True)
        graph.add_edge(START, "begin")
        graph.add_edge("finish", END)
        for name in self.shape.first:
            graph.add_edge("begin", name)
        teams = self._teams()
        order = nx.DiGraph(dict(self.shape.successors))
        order.add_edges_from((s, other) for s, team in teams.items() for other in team.targets(s))
        heard = tuple({kind for task in self.tasks.values() for kind in task.subscribes})
        arbitrations = {
            name: Arbitration(
                self.services, task.proposer, name, frozenset(nx.ancestors(order, name))
            )
            for name, task in self.tasks.items()
        }
        for name, task in self.tasks.items():
            nodes = StepNodes(name, task, self.services, arbitrations, heard, teams.get(name))
            self._add_exits(graph, nodes, _add_step(graph, nodes))
        for name, needed in self.shape.joins.items():
            _add_join(graph, name, needed)
        return graph

    def _teams(self) -> dict[str, Teamwork]:
        """Returns the team of each step that is in one."""
        led = ((name, [name, *task.members]) for name, task in self.tasks.items() if task.members)
        teams = (Teamwork(lead, {s: self.tasks[s] for s in steps}) for lead, steps in led)
        return {step: team for team in teams for step in team.tasks}

    def _add_exits(self, graph: Builder, nodes: StepNodes, last_node: str) -> None:
        name, team, shape = nodes.name, nodes.team, self.shape
        members = team.targets(name) if team else []
        # In a conversation, a specialist can hand on to wherever its lead can.
        leads_to = shape.successors[team.lead] if team and shape.conversational else []
        successors = shape.successors.get(name, leads_to)
        chooses = shape.conversational or nodes.task.repeats

        def entry(step: str) -> str:
            return f"{step}_join" if step in shape.joins else step

        def onwards(state: GraphState) -> list[str]:
            ended, lane = results(state), nodes.state_of(state)
            wanted, is_sound = lane.get("hand_to"), lane.get("status") in ("success", "escalated")
            if chooses and is_sound and wanted in (*successors, *members):
                return [str(wanted)]
            if member := team and team.next_step(state, name):
                return [member]
            following = shape.follow(name, ended) if name in ended else []
            return [entry(step) for step in following] or ["finish"]

        ends = ["finish"] * (name in shape.successors or shape.conversational)
        graph.add_conditional_edges(last_node, onwards, [*map(entry, successors), *members, *ends])


def _add_step(graph: Builder, nodes: StepNodes) -> str:
    """Add a step's nodes, and return the one from which the workflow goes on."""
    step = RunnableLambda(nodes.step, nodes.astep, name=nodes.name)
    vars(step)["deps"] = [nodes.task.subgraph] if nodes.task.subgraph else []  # for the drawing
    graph.add_node(nodes.name, step)
    if not nodes.task.gated:
        return nodes.name
    gate = GateNodes(nodes)
    graph.add_node(nodes.node("project"), gate.project)
    graph.add_node(nodes.node("approve"), gate.approve)
    graph.add_node(nodes.node("execute"), gate.execute)
    graph.add_node(nodes.node("done"), gate.done)
    for stage, following in _NEXT_STAGES.items():
        graph.add_conditional_edges(nodes.node(stage), gate.route, [*map(nodes.node, following)])
    return nodes.node("done")


def _add_join(graph: Builder, name: str, needed: frozenset[str]) -> None:
    """Adds a node that each input reaches, and that starts the step once all have succeeded.

    LangGraph's own barrier never opens past a failed branch, and keeps its count into the
    thread's next run; `defer` lets a join of joins run early.
    """

    def admit(state: GraphState) -> str:
        ended, steps = results(state), state.get("lanes", {})
        ready = all(ended.get(s) == "success" and steps[s].get("passed_on") for s in needed)
        return name if ready else "finish"

    graph.add_node(f"{name}_join", lambda state: None)
    graph.add_conditional_edges(f"{name}_join", admit, [name, "finish"])
