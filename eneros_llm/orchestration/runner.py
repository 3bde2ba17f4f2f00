"""Drives the runs of one compiled flow."""

import hashlib
import secrets
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, cast

from langchain_core.messages import HumanMessage
from langchain_core.runnables import RunnableConfig
from langgraph.graph.state import CompiledStateGraph

import eneros_llm.orchestration.conversation as conversation
from eneros_llm.domain import InputError, Message, Run, Scenario, suggest
from eneros_llm.ledger import Permit
from eneros_llm.orchestration.compiler import Compiler
from eneros_llm.orchestration.host import Host
from eneros_llm.orchestration.layout import Flow
from eneros_llm.orchestration.loop import refuse_inside_a_step
from eneros_llm.orchestration.state import State, public_reports, reasons
from eneros_llm.reasoning import check_length
from eneros_llm.tools import confined

Graph = CompiledStateGraph[Any, Any, Any, Any]
Progress = Callable[[Message], None]

_SPARE_THREADS = 4
"""Beside one for each step: LangGraph writes checkpoints from the same pool."""
# LangGraph has no public way to give a compiled graph a default durability.
_SYNC_CHECKPOINTS: RunnableConfig = {"configurable": {"__pregel_durability": "sync"}}


class Runner:
    def __init__(self, flow: Flow, host: Host, paused: dict[str, "Runner"]) -> None:
        """`paused` is where it leaves word of the threads that wait for an approval."""
        if not isinstance(flow, Flow):
            raise InputError(f"Expected a Pipeline, Dag or Workflow, not {flow!r:.60}.")
        if not flow._tasks:
            raise InputError(f"The {type(flow).__name__} is empty. Add a step to it.")
        self.flow, self._host, self._paused = flow, host, paused
        layout = flow._layout()
        shape = hashlib.sha256(repr(layout.successors).encode()).hexdigest()[:8]
        self.name = flow.name or f"{type(flow).__name__.lower()}-{shape}"
        tasks = {name: make(self._host.tools) for name, make in flow._tasks.items()}
        tasks = {n: replace(t, proposer=host.appointed(t.proposer)) for n, t in tasks.items()}
        self._compiler = Compiler(self.name, flow.inputs, tasks, layout, host)
        builder = self._compiler.build()
        self.graph: Graph = builder.compile(self._host.checkpoints, name=self.name).with_config(
            _SYNC_CHECKPOINTS, max_concurrency=len(tasks) + _SPARE_THREADS
        )

    def start(self, given: Mapping[str, Any], approve: bool, progress: Progress | None) -> Run:
        refuse_inside_a_step()
        self._host.operator()
        if self._compiler.layout.conversational:
            raise InputError("chat takes a request in words. Use `eneros ask` or `site.ask`.")
        graph_input, thread = self._graph_input(given), secrets.token_hex(8)
        with self._host.checkpoints.driving(thread):
            return self.drive(thread, graph_input, approve, progress)

    def input_for_agent(self, given: Mapping[str, Any]) -> dict[str, Any]:
        compiler = self._compiler
        origins = {task.proposer.origin for task in compiler.tasks.values()}
        if compiler.layout.conversational or "operator" in origins:
            raise InputError(f"{self.name} is the operator's to start. Return a proposal instead.")
        if events := sorted(given.keys() & Scenario.model_fields.keys()):
            raise InputError(f"An agent cannot give a run {events[0]}: that is the plant's affair.")
        return self._graph_input(given)

    def start_for_agent(
        self, graph_input: dict[str, Any], approve: bool, progress: Progress | None
    ) -> Run:
        """Agents start runs all day, so one that has ended keeps only its audit."""
        with self._host.checkpoints.driving(thread := secrets.token_hex(8)):
            run = self.drive(thread, graph_input, approve, progress)
            if run.status != "awaiting_approval":
                self._host.checkpoints.delete_thread(thread)
        return run

    def say(
        self,
        text: str,
        thread: str | None,
        allow_outage: bool,
        approve: bool,
        progress: Progress | None,
    ) -> Run:
        """One turn of a conversation. With no thread, a conversation of its own."""
        refuse_inside_a_step()
        said = {
            "messages": [HumanMessage(check_length(text))],
            "parameters": {"allow_outage": allow_outage},
        }
        thread = secrets.token_hex(8) if thread is None else f"chat:{thread}"
        with self._host.checkpoints.driving(thread):
            return self.drive(thread, said, approve, progress)

    def _graph_input(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Checked before anything is stored, so that bad input leaves no trace."""
        if not isinstance(given, Mapping):
            raise InputError('A run\'s input is a dict, such as {"fault": "line:161"}.')
        own = {key: value for key, value in given.items() if key not in Scenario.model_fields}
        if inputs := self._compiler.inputs:
            known = [
                *Scenario.model_fields,
                *(f.alias or n for n, f in inputs.model_fields.items()),
            ]
            if unknown := sorted(map(str, own.keys() - known)):
                hint = suggest(unknown[0], known)
                raise InputError(f"{self.name} takes no input called {unknown[0]!r}. {hint}")
            own = dict(confined(inputs, own, f"Input of {self.name}"))
        scenario, parameters = self._compiler.read_input({**given, "parameters": own})
        return {**scenario.model_dump(mode="json"), "parameters": parameters}

    def drive(
        self,
        thread: str,
        graph_input: dict[str, Any] | None,
        approve: bool,
        progress: Progress | None,
    ) -> Run:
        """The caller holds the thread. With no input, the run goes on from its checkpoint."""
        host = self._host
        config: RunnableConfig = {"configurable": {"thread_id": thread}}
        while True:
            for message in self.graph.stream(
                graph_input, config, stream_mode="custom", durability="sync"
            ):
                if progress and isinstance(message, Message):
                    progress(message)
            waiting = self._waiting(thread)
            if not (approve and waiting):
                break
            for permit in waiting:
                host.gate.answer(
                    permit.id, approve=True, by=f"{host.user} (in advance)", in_advance=True
                )
            graph_input = None
        if waiting:
            self._paused[thread] = self
            host.gate.stand_aside(waiting[0].place.run)
        else:
            self._paused.pop(thread, None)
        return self._result(config, waiting)

    def result(self, thread: str) -> Run:
        """Of the thread's latest run, which has ended or waits."""
        return self._result({"configurable": {"thread_id": thread}}, self._waiting(thread))

    def _waiting(self, thread: str) -> list[Permit]:
        with self._host.ledger.transaction(write=False) as tx:
            return [permit for permit in tx.permits_of(thread) if permit.state == "waiting"]

    def _result(self, config: RunnableConfig, waiting: list[Permit]) -> Run:
        snapshot = self.graph.get_state(config)
        state = cast(State, snapshot.values)
        steps, verdicts = self._host.history(state["run"])
        why, pending = reasons(state), waiting[0].as_pending() if waiting else None
        if waiting:
            why += [*waiting[0].verdict.reasons, *waiting[0].verdict.approval_reasons]
        elif snapshot.next:
            why.append(
                f"{snapshot.next[0]} paused on an interrupt of its own; resume it on the graph"
            )
        return Run(
            id=state["run"],
            workflow=self.name,
            status="awaiting_approval" if snapshot.next else state["status"],
            path=state["path"],
            steps=steps,
            verdicts=verdicts,
            reports=public_reports(state),
            pending=pending,
            answer=conversation.reply(state, self._host, pending)
            if pending
            else state.get("answer"),
            tools=conversation.tools_used(state),
            reasons=why,
        )
