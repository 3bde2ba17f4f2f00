"""Knows a site's workflows, and takes its paused and interrupted runs onwards."""

import logging
from collections.abc import Callable, Iterable
from functools import partial

from eneros_llm.domain import InputError, Run, listed, suggest
from eneros_llm.ledger import Permit, RunRecord, ThreadBusyError
from eneros_llm.orchestration.host import Host
from eneros_llm.orchestration.layout import Flow
from eneros_llm.orchestration.loop import refuse_inside_a_step
from eneros_llm.orchestration.proposals import PROPOSAL, ProposalFlow
from eneros_llm.orchestration.runner import Progress, Runner

log = logging.getLogger(__name__)


def by_name(flows: Iterable[Flow], chat: Callable[[], Flow]) -> dict[str, Callable[[], Flow]]:
    """Each name with a way to its flow. Chat's changes as agents and tools are added."""
    named = {"chat": chat}
    for flow in dict.fromkeys(flows):
        if flow.name in (*named, PROPOSAL):
            raise InputError(f"Two workflows are called {flow.name!r}. Rename one.")
        named[str(flow.name)] = partial(lambda same: same, flow)
    return named


class Desk:
    def __init__(self, host: Host, flows: dict[str, Callable[[], Flow]]) -> None:
        self._host, self._flows = host, flows
        self._runners: dict[str, Runner] = {}
        self.paused: dict[str, Runner] = {}
        """By thread, since two flows that were never named can look alike."""

    def runner(self, workflow: str | Flow) -> Runner:
        """The runner of a flow, or of the workflow with that name."""
        if isinstance(workflow, str):
            known = self._runners.get(workflow)
            if workflow not in self._flows and not known:
                hint = suggest(workflow, self._flows)
                raise InputError(f"No workflow is called {workflow!r:.60}. {hint}")
            if known and (workflow not in self._flows or known.flow is self._flows[workflow]()):
                return known
            workflow = self._flows[workflow]()
        runner = Runner(workflow, self._host, self.paused)
        if runner.name not in self._flows or self._flows[runner.name]() is workflow:
            self._runners[runner.name] = runner
        return runner

    def forget_ended(self) -> None:
        """Lets go of what is kept for runs that have ended, in this process or in another."""
        threads, runs = {*self.paused}, {*self._host.proceedings}
        with self._host.ledger.transaction(write=False) as tx:
            unfinished = tx.unfinished_runs()
        for thread in threads - {run.thread for run in unfinished}:
            self.paused.pop(thread, None)
        for run_id in runs - {run.id for run in unfinished}:
            self._host.proceedings.pop(run_id, None)

    def answer(self, permit_id: str, *, yes: bool, approve: bool, progress: Progress | None) -> Run:
        refuse_inside_a_step()
        permit, run = self._waiting(permit_id)
        with self._host.checkpoints.driving(run.thread):
            self._waiting(permit_id)
            try:
                runner = self._runner_of(run)
            except InputError:
                if yes:
                    raise
                return self._give_up(permit, run)
            self._host.gate.answer(permit.id, approve=yes, by=self._host.user)
            return runner.drive(run.thread, None, approve, progress)

    def resume(self, *, approve: bool, progress: Progress | None) -> list[Run]:
        refuse_inside_a_step()
        with self._host.ledger.transaction(write=False) as tx:
            unfinished = tx.unfinished_runs()
        resumed = []
        for run in unfinished:
            try:
                with self._host.checkpoints.driving(run.thread):
                    resumed.append(self._runner_of(run).drive(run.thread, None, approve, progress))
            except ThreadBusyError:
                continue
            except InputError as error:
                log.warning("%s", error)
        return resumed

    def _waiting(self, permit_id: str) -> tuple[Permit, RunRecord]:
        with self._host.ledger.transaction(write=False) as tx:
            permit = tx.permit(str(permit_id).strip().lower())
            run = permit and tx.run(permit.place.run)
            waiting = listed(each.id for each in tx.waiting_permits())
        hint = f"Waiting now: {waiting}." if waiting else "Nothing is waiting."
        if not permit or not run:
            raise InputError(f"No approval has the id {permit_id!r:.40}. {hint}")
        if permit.state != "waiting":
            why = f" ({permit.note})" if permit.note else ""
            raise InputError(f"The permit {permit.id} is already {permit.state}{why}. {hint}")
        return permit, run

    def _runner_of(self, run: RunRecord) -> Runner:
        if not self._host.checkpoints.get_tuple({"configurable": {"thread_id": run.thread}}):
            raise InputError(
                f"The run {run.id} belongs to LangGraph's server. Go on with it there."
            )
        if run.thread in self.paused:
            return self.paused[run.thread]
        with self._host.ledger.transaction(write=False) as tx:
            starter = tx.starter(run.id)
        if starter and run.workflow == PROPOSAL:
            return Runner(ProposalFlow(starter), self._host, self.paused)
        if run.workflow not in self._runners.keys() | self._flows.keys():
            raise InputError(
                f"The run {run.id} needs its workflow {run.workflow!r}. List the workflow in "
                "eneros.toml, or build Orchestrator(flow, site) first."
            )
        return self.runner(run.workflow)

    def _give_up(self, permit: Permit, run: RunRecord) -> Run:
        """A permit can be declined even where its run cannot be taken any further."""
        host, reasons = self._host, [f"declined by {self._host.user}"]
        host.gate.answer(permit.id, approve=False, by=host.user)
        host.gate.close_run(run.id, "rejected", reasons=reasons)
        steps, verdicts = host.history(run.id)
        return Run(
            id=run.id,
            workflow=run.workflow,
            status="rejected",
            path=[],
            steps=steps,
            verdicts=verdicts,
            reports={},
            reasons=reasons,
        )
