"""Knows a site's workflows, and takes its paused and interrupted runs onwards."""

import logging
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import lru_cache, partial

from pydantic import ValidationError

from eneros_llm.concurrency import allowed_folder, context_value, current_caller
from eneros_llm.domain import (
    AuthorityError,
    ConflictError,
    InputError,
    NotFoundError,
    Run,
    RunStatus,
    suggest,
)
from eneros_llm.i18n import Text, as_sentence, by_english, listed, term
from eneros_llm.ledger import ONCE_PREFIX, Permit, RunRecord, ThreadBusyError
from eneros_llm.orchestration.enclosing import refuse_inside_a_step
from eneros_llm.orchestration.flows.base import FlowBase
from eneros_llm.orchestration.flows.proposal import PROPOSAL, ProposalFlow
from eneros_llm.orchestration.graph.results import from_the_ledger, run_record
from eneros_llm.orchestration.runs.progress import Progress
from eneros_llm.orchestration.runs.runner import Paused, Runner
from eneros_llm.orchestration.runs.seat_runs import ProposalRuns
from eneros_llm.orchestration.services import SiteServices
from eneros_llm.rules import check_authority, may_approve

log = logging.getLogger(__name__)

_KEPT_PROPOSAL_GRAPHS = 128
"""Only the agents that proposed last keep their graphs, as a site may have thousands."""
_RERUN = Text("What it did is in the audit; check the grid, and run it again")
_PERMIT_STATES = by_english(
    term("permit", "cleared"),
    term("permit", "instructed"),
    term("permit", "executed"),
    term("permit", "declined"),
    term("permit", "stale"),
    term("permit", "stuck"),
    term("permit", "withdrawn"),
)


def flows_by_name(flows: Iterable[FlowBase]) -> dict[str, FlowBase]:
    named: dict[str, FlowBase] = {}
    for flow in dict.fromkeys(flows):
        if flow.name in (*named, "chat", PROPOSAL):
            raise InputError("Two workflows are called {name!r}. Rename one.", name=flow.name)
        named[str(flow.name)] = flow
    return named


class RunManager:
    """Keeps a site's compiled flows, and finds the one with which a stored run goes on."""

    def __init__(
        self, services: SiteServices, flows: Mapping[str, FlowBase], chat: Callable[[], FlowBase]
    ) -> None:
        """`chat` is called each time, since its flow changes as agents and tools are added."""
        self._services, self.flows, self._chat = services, flows, chat
        self._runners: dict[str, Runner] = {}
        self.paused = paused = dict[str, Paused]()
        """The runs that wait, by thread, since two flows that were never named can look alike."""
        self.proposal_runner = lru_cache(_KEPT_PROPOSAL_GRAPHS)(
            lambda agent: Runner(ProposalFlow(agent), services, paused)
        )
        services.seat_runs.append(ProposalRuns(self.proposal_runner))
        for name, flow in flows.items():
            fields = flow.inputs.model_fields.values() if flow.inputs else ()
            if not any(field.is_required() for field in fields):
                services.startable[name] = partial(self._start_once, name)

    def runner(self, workflow: str | FlowBase) -> Runner:
        """Returns the runner of a flow, or of the workflow with that name."""
        if isinstance(workflow, str):
            known, listed_flow = self._runners.get(workflow), self._flow_named(workflow)
            if known and listed_flow in (None, known.flow):
                return known
            if not listed_flow:
                hint = suggest(workflow, [*self.flows, "chat"])
                raise InputError(
                    "No workflow is called {workflow!r:.60}. {hint} Your own go under [site] "
                    "workflows in eneros.toml.",
                    workflow=workflow,
                    hint=hint,
                )
            workflow = listed_flow
        runner = Runner(workflow, self._services, self.paused)
        if self._flow_named(runner.name) in (None, workflow):
            self._runners[runner.name] = runner
        return runner

    def forget_ended(self) -> None:
        """Lets go of what is kept for runs that have ended, in this process or in another."""
        threads, runs = {*self.paused}, {*self._services.reasoners}
        with self._services.ledger.transaction(write=False) as tx:
            unfinished = tx.unfinished_runs()
        for thread in threads - {run.thread for run in unfinished}:
            self.paused.pop(thread, None)
        for run_id in runs - {run.id for run in unfinished}:
            self._services.reasoners.pop(run_id, None)

    def answer(self, permit_id: str, *, yes: bool, approve: bool, progress: Progress | None) -> Run:
        refuse_inside_a_step()
        by = self._services.operator()
        if not yes and (
            taken := self._services.gate.withdraw_instruction(permit_id.strip().lower(), by)
        ):
            return self.finish(taken.place.run, progress)
        permit, run = self._require_waiting(permit_id)
        if yes:
            self._require_authority(permit)
        with self._services.checkpoints.driving(run.thread):
            self._require_waiting(permit_id)
            try:
                runner = self._runner_of(run)
            except InputError:
                if yes:
                    raise
                # A permit can be declined even where its run cannot be taken any further.
                self._services.gate.answer(permit.id, approve=False, by=by)
                return self._end(run, "rejected", Text("declined by {by}", by=by))
            if approve or run.approver:  # whoever answers takes over from an earlier yes
                self._services.gate.approve_in_advance(run.id, by if approve else None)
            self._services.gate.answer(permit.id, approve=yes, by=by)
            return self._drive(self._run_record(run.id), runner, False, progress)

    def resume(self, *, approve: bool, progress: Progress | None) -> list[Run]:
        refuse_inside_a_step()
        with self._services.ledger.transaction(write=False) as tx:
            unfinished = tx.unfinished_runs()
        resumed = []
        for run in unfinished:
            try:
                with self._services.checkpoints.driving(run.thread):
                    if self._run_record(run.id).status is None:
                        resumed.append(self._resume_run(run.id, approve, progress))
            except ThreadBusyError:
                continue
            except InputError as error:
                log.warning(error)
        return resumed

    def adopt(self, thread: str, *, approve: bool, progress: Progress | None) -> Run | None:
        """Resumes the run that another worker left. `approve` covers only an agent's run."""
        with self._services.checkpoints.driving(thread):
            with self._services.ledger.transaction(write=False) as tx:
                run = tx.unfinished_run_on(thread)
                starter = run and tx.starter(run.id)
            is_agents = bool(starter and starter.origin == "rule")
            return self._resume_run(run.id, approve and is_agents, progress) if run else None

    def finish(self, run_id: str, progress: Progress | None) -> Run:
        """Takes one run as far as it can go, and returns its result."""
        if (run := self._run_record(run_id)).status is None:
            with self._services.checkpoints.driving(run.thread):
                if self._run_record(run_id).status is None:
                    return self._resume_run(run_id, False, progress)
        return self.result(run_id)

    def result(self, run_id: str) -> Run:
        """Returns the result of a run that has ended or waits. It moves nothing."""
        if (run := self._run_record(run_id)).status is None:
            with suppress(InputError, KeyError, ValidationError):  # it may be moving just now
                runner = self._runner_of(run)
                if (
                    runner
                    and (found := runner.result(run.thread)).id == run.id
                    and (found.pending or found.instruction)
                ):
                    return found
        return from_the_ledger(self._services, self._run_record(run_id))

    def _start_once(self, name: str, permit_id: str, approve: bool, progress: Progress) -> Run:
        """Runs the workflow that a permit starts, or goes on with it if it has begun before."""
        with self._services.ledger.transaction(write=False) as tx:
            begun = tx.run_on(thread := ONCE_PREFIX + permit_id)
        if begun:
            return self.finish(begun.id, progress)
        runner = self.runner(name)
        return runner.launch(runner.graph_input({}), approve, progress, thread=thread)

    def _flow_named(self, name: str) -> FlowBase | None:
        return self._chat() if name == "chat" else self.flows.get(name)

    def _run_record(self, run_id: str) -> RunRecord:
        return run_record(self._services, run_id)

    def _resume_run(self, run_id: str, approve: bool, progress: Progress | None) -> Run:
        run = self._run_record(run_id)
        return self._drive(run, self._runner_of(run), approve, progress)

    def _drive(
        self, run: RunRecord, runner: Runner | None, approve: bool, progress: Progress | None
    ) -> Run:
        """Takes a run onwards, or ends it if it cannot go on. The caller holds its thread."""
        services = self._services
        if not runner:
            return self._end(run, "failed", Text("its checkpoints are lost. {hint}", hint=_RERUN))
        if not runner.can_resume(run.thread):
            return self._end(run, "failed", Text("its workflow has changed. {hint}", hint=_RERUN))
        if approve:
            services.gate.approve_in_advance(run.id, services.user)
        approver = services.user if approve else services.gate.standing_approver(run)
        with services.ledger.transaction(write=False) as tx:
            starter = tx.starter(run.id)
        # A remote caller's run keeps to the data folder, whoever takes it onwards.
        is_callers = starter and starter.origin == "operator"
        with context_value(allowed_folder, services.settings.data.folder if is_callers else None):
            return runner.drive(run.thread, None, approver, progress)

    def _require_authority(self, permit: Permit) -> None:
        """Raises unless a remote caller could have asked for what they approve."""
        if caller := current_caller.get():
            for violation in check_authority(
                self._services.gateway.snapshot(), permit.asked, caller
            ):
                raise AuthorityError("{why}. Ask a supervisor to approve it.", why=violation)
            if not may_approve(permit.verdict, caller):
                raise AuthorityError("This is a trade-off. Ask a supervisor to approve it.")

    def _require_waiting(self, permit_id: str) -> tuple[Permit, RunRecord]:
        with self._services.ledger.transaction(write=False) as tx:
            permit = tx.permit(str(permit_id).strip().lower())
            run = permit and tx.run(permit.place.run)
            waiting = listed(each.id for each in tx.waiting_permits())
        hint = Text("Waiting now: {ids}.", ids=waiting) if waiting else Text("Nothing is waiting.")
        if not permit or not run:
            raise NotFoundError(
                "No approval has the id {id!r:.40}. {hint}", id=permit_id, hint=hint
            )
        if permit.state != "waiting":
            state = _PERMIT_STATES[permit.state]
            if permit.note:
                state = Text("{state} ({why})", state=state, why=permit.note)
            raise ConflictError(
                "The permit {id} is already {state}. {hint}", id=permit.id, state=state, hint=hint
            )
        return permit, run

    def _runner_of(self, run: RunRecord) -> Runner | None:
        """Returns the runner with which a run goes on here, or None if its checkpoints are lost."""
        saved = self._services.checkpoints.get_tuple({"configurable": {"thread_id": run.thread}})
        if run.parent_step or (run.is_guest and not saved):
            raise InputError(
                "The run {id} belongs to LangGraph's server, or to a graph of your own that keeps "
                "its checkpoints. Go on with it there.",
                id=run.id,
            )
        if not saved:
            return None
        if lacking := self._services.gate.lacking_rules(run):
            raise InputError(as_sentence(lacking))
        if run.thread in self.paused:
            return self.paused[run.thread].runner
        with self._services.ledger.transaction(write=False) as tx:
            starter = tx.starter(run.id)
        if starter and run.workflow == PROPOSAL:
            return self.proposal_runner(starter)
        if run.workflow not in self._runners and not self._flow_named(run.workflow):
            raise InputError(
                "The run {id} needs its workflow {workflow!r}. List the workflow in eneros.toml, "
                "or build Orchestrator(flow, site) first.",
                id=run.id,
                workflow=run.workflow,
            )
        return self.runner(run.workflow)

    def _end(self, run: RunRecord, status: RunStatus, why: str) -> Run:
        self._services.gate.close_run(run.id, status, reasons=[why])
        return from_the_ledger(self._services, self._run_record(run.id))
