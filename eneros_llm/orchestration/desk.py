"""Knows a site's workflows, and takes its paused and interrupted runs onwards."""

import logging
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

from eneros_llm.domain import (
    AuthorityError,
    ConflictError,
    InputError,
    NotFoundError,
    Run,
    listed,
    suggest,
)
from eneros_llm.ledger import Permit, RunRecord, ThreadBusyError
from eneros_llm.orchestration.host import Host
from eneros_llm.orchestration.layout import Flow
from eneros_llm.orchestration.loop import refuse_inside_a_step
from eneros_llm.orchestration.proposals import PROPOSAL, ProposalFlow
from eneros_llm.orchestration.runner import Progress, Runner
from eneros_llm.pacing import current_visitor, holding, open_folder
from eneros_llm.rules import authorised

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
        by = self._host.operator()
        permit, run = self._waiting(permit_id)
        if yes:
            self._require_authority(permit)
        with self._host.checkpoints.driving(run.thread):
            self._waiting(permit_id)
            try:
                runner = self._runner_of(run)
            except InputError:
                if yes:
                    raise
                return self._give_up(permit, run)
            self._host.gate.answer(permit.id, approve=yes, by=by)
            return self._go_on(runner, run, approve, progress)

    def resume(self, *, approve: bool, progress: Progress | None) -> list[Run]:
        refuse_inside_a_step()
        with self._host.ledger.transaction(write=False) as tx:
            unfinished = tx.unfinished_runs()
        resumed = []
        for run in unfinished:
            try:
                with self._host.checkpoints.driving(run.thread):
                    resumed.append(self._go_on(self._runner_of(run), run, approve, progress))
            except ThreadBusyError:
                continue
            except InputError as error:
                log.warning("%s", error)
        return resumed

    def adopt(self, thread: str, *, approve: bool, progress: Progress | None) -> Run | None:
        """The run that another worker left on a thread. `approve` covers only an agent's."""
        with self._host.checkpoints.driving(thread):
            with self._host.ledger.transaction(write=False) as tx:
                run = next((each for each in tx.unfinished_runs() if each.thread == thread), None)
                starter = run and tx.starter(run.id)
            if not run:
                return None
            is_agents = bool(starter and starter.origin == "rule")
            result = self._go_on(self._runner_of(run), run, approve and is_agents, progress)
            if is_agents and result.status != "awaiting_approval":
                self._host.checkpoints.delete_thread(thread)
            return result

    def finish(self, run_id: str, progress: Progress | None) -> Run:
        """One run's result, once it has gone as far as it can."""
        with self._host.checkpoints.driving(self._record(run_id).thread):
            if (run := self._record(run_id)).status is None:
                return self._go_on(self._runner_of(run), run, False, progress)
        return self.result(run_id)

    def result(self, run_id: str) -> Run:
        """Of a run that has ended or waits. It moves nothing."""
        run = self._record(run_id)
        # A later turn of a conversation takes the checkpoint, and an agent's run keeps none.
        with suppress(InputError, KeyError):
            found = self._runner_of(run).result(run.thread)
            if found.id == run.id and (found.pending or found.status == run.status):
                return found
        return self._from_the_audit(self._record(run_id))

    def _record(self, run_id: str) -> RunRecord:
        with self._host.ledger.transaction(write=False) as tx:
            if run := tx.run(run_id):
                return run
        raise NotFoundError(f"No run has the id {run_id!r:.40}. The audit has each run's id.")

    def _go_on(
        self, runner: Runner, run: RunRecord, approve: bool, progress: Progress | None
    ) -> Run:
        """A visitor's run keeps to the data folder, whoever takes it onwards."""
        with self._host.ledger.transaction(write=False) as tx:
            starter = tx.starter(run.id)
        is_visitors = starter and starter.origin == "operator"
        with holding(open_folder, self._host.settings.data.folder if is_visitors else None):
            return runner.drive(run.thread, None, approve, progress)

    def _require_authority(self, permit: Permit) -> None:
        """A visitor approves only what they could have asked for."""
        if visitor := current_visitor.get():
            for violation in authorised(self._host.gateway.snapshot(), permit.asked, visitor):
                raise AuthorityError(f"{violation}. Ask a supervisor to approve it.")

    def _waiting(self, permit_id: str) -> tuple[Permit, RunRecord]:
        with self._host.ledger.transaction(write=False) as tx:
            permit = tx.permit(str(permit_id).strip().lower())
            run = permit and tx.run(permit.place.run)
            waiting = listed(each.id for each in tx.waiting_permits())
        hint = f"Waiting now: {waiting}." if waiting else "Nothing is waiting."
        if not permit or not run:
            raise NotFoundError(f"No approval has the id {permit_id!r:.40}. {hint}")
        if permit.state != "waiting":
            why = f" ({permit.note})" if permit.note else ""
            raise ConflictError(f"The permit {permit.id} is already {permit.state}{why}. {hint}")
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
        host = self._host
        host.gate.answer(permit.id, approve=False, by=host.user)
        host.gate.close_run(run.id, "rejected", reasons=[f"declined by {host.user}"])
        return self._from_the_audit(self._record(run.id))

    def _from_the_audit(self, run: RunRecord) -> Run:
        """All of a result but its path and its reports."""
        with self._host.ledger.transaction(write=False) as tx:
            ending = {
                k: v for e in tx.entries(run.id, kinds=["ended"]) for k, v in e.detail.items()
            }
            permits = [p for p in tx.permits_of(run.thread) if p.place.run == run.id]
        pending = next((p.as_pending() for p in permits if p.state == "waiting"), None)
        if not (run.status or pending):
            raise ConflictError(
                f"The run {run.id} is under way. Look again, or if its process has died, finish "
                "it with `eneros resume`."
            )
        steps, verdicts = self._host.history(run.id)
        return Run(
            id=run.id,
            workflow=run.workflow,
            status=run.status or "awaiting_approval",
            path=[],
            steps=steps,
            verdicts=verdicts,
            reports={},
            pending=pending,
            reasons=ending.get("reasons", []),
            answer=ending.get("answer"),
        )
