"""`Dag` and `Pipeline`, the flows without branches. Nothing runs downstream of a failed step."""

from itertools import count
from typing import Self, Unpack

import networkx as nx
from pydantic import BaseModel

from eneros_llm.agents import Agent, proposer_of
from eneros_llm.domain import InputError, checked, suggest
from eneros_llm.orchestration.flows.base import FlowBase, FlowShape
from eneros_llm.orchestration.flows.tasks import Action, StepOptions, task_maker


class _Acyclic(FlowBase):
    @checked
    def __init__(self, name: str | None = None, *, inputs: type[BaseModel] | None = None) -> None:
        super().__init__(name, inputs=inputs)
        self._graph = nx.DiGraph()

    def _node(self, name: str, action: Action, **options: Unpack[StepOptions]) -> None:
        self._add(name, task_maker(name, action, **options))
        self._graph.add_node(name)

    def shape(self) -> FlowShape:
        inputs = {node: frozenset(self._graph.pred[node]) for node in self._graph}
        successors = {node: list(self._graph[node]) for node in self._graph}
        return FlowShape(
            first=[node for node in inputs if not inputs[node]],
            successors=successors,
            follow=lambda node, results: successors[node] if results[node] == "success" else [],
            joins={node: needed for node, needed in inputs.items() if len(needed) > 1},
        )


class Dag(_Acyclic):
    """A flow of named nodes and edges. A node runs once, after all its inputs have succeeded.

    Args:
        name: What the terminal and the audit call it.
        inputs: The model that validates what `ctx.input` holds.
    """

    @checked
    def node(self, name: str, action: Action, **options: Unpack[StepOptions]) -> Self:
        """Add a step, with the arguments and the errors of `Workflow.step`."""
        self._node(name, action, **options)
        return self

    @checked
    def edge(self, source: str, target: str) -> Self:
        """Let `target` run only after `source` has succeeded.

        Raises:
            InputError: One of them has not been added, or the edge would close a cycle.
        """
        for end in (source, target):
            if end not in self._graph:
                hint = suggest(str(end), self._graph)
                raise InputError(
                    "No node is called {end!r}; add it before its edges. {hint}", end=end, hint=hint
                )
        if nx.has_path(self._graph, target, source):
            cycle = " -> ".join([source, *nx.shortest_path(self._graph, target, source)])
            raise InputError("The edges form a cycle: {cycle}. Remove one of them.", cycle=cycle)
        self._graph.add_edge(source, target)
        return self


class Pipeline(_Acyclic):
    """A flow of stages in a row. Steps take their agents' names.

    Args:
        name: What the terminal and the audit call it.
        inputs: The model that validates what `ctx.input` holds.
    """

    @checked
    def stage(self, *actions: Action) -> Self:
        """Add a stage of one or more actions, as `Workflow.step` takes, that run in parallel."""
        if not actions:
            raise InputError("A stage needs at least one agent.")
        last_stage = [node for node, degree in self._graph.out_degree if not degree]
        for action in actions:
            name = self._free_name(action)
            self._node(name, action)
            self._graph.add_edges_from((earlier, name) for earlier in last_stage)
        return self

    def _free_name(self, action: Action) -> str:
        if isinstance(action, Agent):
            base = proposer_of(action).name
        else:
            given = getattr(action, "name", getattr(action, "__name__", action))
            base = str(given or type(action).__name__.lower()).strip("<>_")
        numbered = (f"{base}_{n}" if n > 1 else base for n in count(1))
        return next(name for name in numbered if name not in self.task_makers)
