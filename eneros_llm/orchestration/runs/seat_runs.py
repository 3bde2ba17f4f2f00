"""Takes a seat's proposals through the gate, from inside a graph or from outside any."""

from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any

from langchain_core.runnables import Runnable, RunnableLambda

from eneros_llm.agents import describe_verdict
from eneros_llm.concurrency import on_worker, on_worker_sync
from eneros_llm.domain import InputError, Proposal, Proposer, Run
from eneros_llm.i18n import Text
from eneros_llm.orchestration.flows.proposal import STEP
from eneros_llm.orchestration.graph.joining import enclosing_step
from eneros_llm.orchestration.graph.nesting import enclosing_graph
from eneros_llm.orchestration.runs.retries import as_first_asked
from eneros_llm.orchestration.runs.runner import Runner
from eneros_llm.tools import in_tool

Data = dict[str, Any]
Submit = Callable[[Proposer, Proposal], Run | None]

_REPLAYED = Text(
    "this call was made before with other changes. The verdict is on those, and these were not sent"
)

supervised_submit: ContextVar[Submit | None] = ContextVar("supervised_submit", default=None)
"""Under supervision, it starts a proposal's run, or gives None if that has been done before."""


@dataclass(frozen=True)
class ProposalRuns:
    """Runs the flow `proposal` for seats. In a graph it is a subgraph, so it can interrupt."""

    runner_of: Callable[[Proposer], Runner]

    def propose(self, proposer: Proposer, asked: Data) -> Data:
        given = _graph_input(asked)
        if _can_interrupt():
            first, graph = as_first_asked(given), self.runner_of(proposer).graph
            return _verdict(on_worker_sync(lambda: graph.invoke(first)), asked)
        return on_worker_sync(partial(self._run_alone, proposer, given))

    async def apropose(self, proposer: Proposer, asked: Data) -> Data:
        given = _graph_input(asked)
        if _can_interrupt():
            graph = self.runner_of(proposer).graph
            return _verdict(await graph.ainvoke(as_first_asked(given)), asked)
        return await on_worker(partial(self._run_alone, proposer, given), stoppable=False)

    def node(self, proposer: Proposer, read: Callable[[Any], Data], key: str) -> Runnable[Any, Any]:
        ask = RunnableLambda[Any, Any](lambda state: _graph_input(read(state)), name="read_changes")
        tell = RunnableLambda[Any, Any](lambda ended: {key: _verdict(ended)}, name="write_verdict")
        node = ask | self.runner_of(proposer).graph | tell
        node.name = "gate"
        return node

    def _run_alone(self, proposer: Proposer, given: Data) -> Data:
        asked, submit = given["parameters"].get("proposal"), supervised_submit.get()
        if not (submit and asked):
            run = self.runner_of(proposer).launch(given, approve=False, progress=None)
        elif submitted := submit(proposer, Proposal(**asked)):
            run = submitted
        else:
            return describe_verdict("nothing", reasons=[Text("the same has been proposed already")])
        if pending := run.pending:
            verdict = pending.verdict
            told = describe_verdict("awaiting_approval", verdict, verdict.approval_reasons)
            return told | {"permit": pending.id}
        return _verdict(dict(run))


def _graph_input(asked: Data) -> Data:
    if in_tool.get():
        raise InputError("A tool cannot propose through a seat. Return a Plan from it instead.")
    if (step := enclosing_step.get()) and not step.may_propose:
        raise InputError("{step} is read-only and cannot propose", step=step.name)
    return {"parameters": asked}


def _can_interrupt() -> bool:
    """Under supervision nobody resumes a graph that has no checkpoints."""
    graph = enclosing_graph()
    return graph == "saved" or (graph == "unsaved" and not supervised_submit.get())


def _verdict(ended: Mapping[str, Any], asked: Data | None = None) -> Data:
    report = ended["reports"][STEP]
    if ended["status"] == "escalated" and (step := enclosing_step.get()):
        step.is_stranded = True
    if told := report.get("verdict"):
        if asked and report.get("asked") != asked.get("proposal", {}).get("changes"):
            return {**told, "reasons": [str(_REPLAYED), *told["reasons"]], "is_replayed": True}
        return dict(told)
    status = "nothing" if report["status"] == "success" else "rejected"
    return describe_verdict(status, reasons=report["reasons"])  # type: ignore[arg-type]
