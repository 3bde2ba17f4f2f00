"""Takes what supervised agents ask for to the gate, and keeps their approvals from piling up."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from eneros_llm.agents import Outcome
from eneros_llm.concurrency import holding
from eneros_llm.domain import Proposal, Proposer, Run, StateError
from eneros_llm.ledger import Keyed, Permit, ThreadBusyError, current_command
from eneros_llm.orchestration.flows.proposal import ProposalFlow
from eneros_llm.orchestration.flows.tasks import Perform
from eneros_llm.orchestration.runs.manager import RunManager
from eneros_llm.orchestration.runs.progress import Progress
from eneros_llm.orchestration.runs.runner import Runner
from eneros_llm.orchestration.services import SiteServices


class AgentRuns:
    """Each method gives None where the same thing already waits for an operator.

    It does so too if a run was begun under that key before, as a step can be taken twice.
    """

    def __init__(
        self, services: SiteServices, runs: RunManager, approve: bool, progress: Progress | None
    ) -> None:
        self._services, self._runs, self._approve, self._progress = (
            services,
            runs,
            approve,
            progress,
        )

    def propose(
        self, agent: Proposer, outcome: Outcome, again: Perform, key: str | None
    ) -> Run | None:
        if self._has_begun(key):
            return None
        asked = outcome.proposal or Proposal()
        flow = ProposalFlow(agent, outcome, again)
        waiting = self._waiting(agent, str(flow.name))
        if not self._approve and any(_asks_the_same(each.asked, asked) for each in waiting):
            return None
        runner = Runner(flow, self._services, self._runs.paused)
        self._withdraw([permit for permit in waiting if _overlaps(permit.asked, asked)])
        return self._run(runner, runner.input_for_agent({"proposal": asked}), key)

    def start(self, agent: Proposer, outcome: Outcome, key: str | None) -> Run | None:
        if self._has_begun(key):
            return None
        runner = self._runs.runner(str(outcome.workflow))
        given = runner.input_for_agent(outcome.report)

        def has_that_input(permit: Permit) -> bool:
            state = runner.graph.get_state({"configurable": {"thread_id": permit.place.thread}})
            return bool(state.values.get("input") == given["parameters"])

        same = [*filter(has_that_input, self._waiting(agent, runner.name))]
        revision = self._services.gateway.snapshot().revision
        if not self._approve and any(permit.revision == revision for permit in same):
            return None
        self._withdraw(same)
        return self._run(runner, given, key)

    def once(self, agent: Proposer, begin: Callable[[], Run | None]) -> Callable[[], Run | None]:
        """`begin`, made safe to call again after an outage: a run that it began then goes on."""
        before: int | None = None

        def attempt() -> Run | None:
            nonlocal before
            with self._services.ledger.transaction(write=False) as tx:
                before = before or tx.entries(last=1)[0].seq
                begun = tx.entries(last=1, kinds=["started"], actor=agent.name, after=before)
                run = tx.run(str(begun[0].run)) if begun else None
            if not run:
                return begin()
            if run.status is None:
                with suppress(ThreadBusyError):  # `eneros resume` has it
                    return self._runs.adopt(
                        run.thread, approve=self._approve, progress=self._progress
                    )
                return None
            return self._runs.result(run.id)

        return attempt

    def _has_begun(self, key: str | None) -> bool:
        if not key:
            return False
        with self._services.ledger.transaction(write=False) as tx:
            return tx.receipts.get(key) is not None

    def _run(self, runner: Runner, given: dict[str, Any], key: str | None) -> Run:
        with holding(current_command, Keyed(key, "") if key else None):
            run = runner.launch(given, self._approve, self._progress)
        if key:
            with suppress(StateError), self._services.ledger.transaction() as tx:
                tx.receipts.end(key, b"")
        return run

    def _waiting(self, agent: Proposer, workflow: str) -> list[Permit]:
        self._runs.forget_ended()
        with self._services.ledger.transaction(write=False) as tx:
            runs = tx.unfinished_runs_of(agent.name, workflow)
            return [p for run in runs for p in tx.permits_of(run.thread) if p.state == "waiting"]

    def _withdraw(self, permits: list[Permit]) -> None:
        """Unless an operator is answering it just now, or its run has already moved something."""
        services = self._services
        for place in (permit.place for permit in permits):
            with suppress(ThreadBusyError), services.checkpoints.driving(place.thread):
                if not services.history(place.run)[0]:
                    services.gate.close_run(
                        place.run, "rejected", reasons=["a newer one replaces it"]
                    )
                    services.checkpoints.delete_thread(place.thread)


def _asks_the_same(one: Proposal, other: Proposal) -> bool:
    return one.actions() == other.actions() and one.changes == other.changes


def _overlaps(one: Proposal, other: Proposal) -> bool:
    cells = {(change.ref, change.field) for change in one.changes}
    return any((change.ref, change.field) in cells for change in other.changes)
