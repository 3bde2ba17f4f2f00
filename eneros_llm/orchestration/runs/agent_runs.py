"""Takes what supervised agents ask for to the gate, and keeps their approvals from piling up."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from eneros_llm.agents import AgentContext, Outcome
from eneros_llm.concurrency import context_value, on_worker
from eneros_llm.domain import Proposal, Proposer, Run, StateError
from eneros_llm.i18n import Text, joined
from eneros_llm.ledger import CommandKey, Permit, ThreadBusyError, current_command
from eneros_llm.messaging import Envelope
from eneros_llm.orchestration.flows.proposal import PROPOSAL, Submission
from eneros_llm.orchestration.flows.tasks import AsyncStep
from eneros_llm.orchestration.runs.manager import RunManager
from eneros_llm.orchestration.runs.progress import Progress
from eneros_llm.orchestration.runs.runner import Runner
from eneros_llm.orchestration.services import SiteServices
from eneros_llm.reasoning import ModelUse


@dataclass(frozen=True)
class AgentRuns:
    """Turns the outcomes of one supervisor's agents into runs."""

    services: SiteServices
    runs: RunManager
    approve: bool
    progress: Progress | None
    retry_outages: Callable[[str, Callable[[], Awaitable[Run | None]]], Awaitable[Run | None]]

    async def submit(
        self,
        agent: Proposer,
        outcome: Outcome,
        step: AsyncStep,
        envelope: Envelope | None,
        key: str | None,
        use: ModelUse | None = None,
    ) -> Run | None:
        """Runs the outcome's proposal or workflow. Once begun, the run is seen through.

        It gives None if the same thing already waits for an operator, or if a run was begun under
        that `key` before. If a device sticks, `step` is taken again for the same `envelope`.
        `use` is what the step asked of models.
        """
        if outcome.proposal and use and use.has_reasoned:
            outcome = replace(outcome, proposal=Proposal.of(outcome.proposal, from_model=True))

        async def step_again(ctx: AgentContext) -> Outcome:
            info = ctx.step_info._replace(envelope=envelope)
            return await step(AgentContext(self.services.for_agents, ctx.proposer, info))

        def begin() -> Run | None:
            if key and self._has_begun(key):
                return None
            if outcome.workflow:
                return self._start(agent, outcome, key)
            return self._propose(agent, Submission(outcome, step_again, use), key)

        if self.services.leases:  # any worker adopts a run that an outage has cut short
            return await on_worker(begin, stoppable=False)
        attempt = partial(on_worker, self._idempotent(agent, begin), stoppable=False)
        return await self.retry_outages(agent.name, attempt)

    def submit_for_seat(self, seat: Proposer, proposal: Proposal, key: str | None) -> Run | None:
        """Runs a proposal that a step makes through a seat, and gives None as `submit` does."""

        async def give_up(ctx: AgentContext) -> Outcome:
            return Outcome(status="rejected", reason=joined(ctx.earlier["reasons"], "; "))

        if key and self._has_begun(key):
            return None
        return self._propose(seat, Submission(Outcome(proposal=proposal), give_up), key)

    def adopt(self, thread: str) -> Run | None:
        return self.runs.adopt(thread, approve=self.approve, progress=self.progress)

    def _propose(self, agent: Proposer, submission: Submission, key: str | None) -> Run | None:
        asked, waiting = (
            submission.outcome.proposal or Proposal(),
            self._waiting_permits(agent, PROPOSAL),
        )
        would_wait = not self.approve or asked.needs_reading
        if would_wait and any(_asks_the_same(each.asked, asked) for each in waiting):
            return None
        runner = self.runs.proposal_runner(agent)
        self._withdraw([permit for permit in waiting if _overlaps(permit.asked, asked)])
        return self._run(runner, runner.input_for_agent({"proposal": asked}), key, submission)

    def _start(self, agent: Proposer, outcome: Outcome, key: str | None) -> Run | None:
        runner = self.runs.runner(str(outcome.workflow))
        given = runner.input_for_agent(outcome.report)

        def has_that_input(permit: Permit) -> bool:
            state = runner.graph.get_state({"configurable": {"thread_id": permit.place.thread}})
            return bool(state.values.get("input") == given["parameters"])

        same = [*filter(has_that_input, self._waiting_permits(agent, runner.name))]
        revision = self.services.gateway.snapshot().revision
        if not self.approve and any(permit.revision == revision for permit in same):
            return None
        self._withdraw(same)
        return self._run(runner, given, key)

    def _idempotent(
        self, agent: Proposer, begin: Callable[[], Run | None]
    ) -> Callable[[], Run | None]:
        """Makes `begin` safe to call again after an outage: a run that it began then goes on."""
        before: int | None = None

        def attempt() -> Run | None:
            nonlocal before
            with self.services.ledger.transaction(write=False) as tx:
                before = before or tx.entries(last=1)[0].seq
                begun = tx.entries(last=1, kinds=["started"], actor=agent.name, after=before)
                run = tx.run(str(begun[0].run)) if begun else None
            if not run:
                return begin()
            if run.status is None:
                with suppress(ThreadBusyError):  # `eneros resume` has it
                    return self.adopt(run.thread)
                return None
            return self.runs.result(run.id)

        return attempt

    def _has_begun(self, key: str) -> bool:
        with self.services.ledger.transaction(write=False) as tx:
            return tx.idempotency.get(key) is not None

    def _run(
        self,
        runner: Runner,
        given: dict[str, Any],
        key: str | None,
        submission: Submission | None = None,
    ) -> Run:
        with context_value(current_command, CommandKey(key, "") if key else None):
            run = runner.launch(given, self.approve, self.progress, submission)
        if key:
            with suppress(StateError), self.services.ledger.transaction() as tx:
                tx.idempotency.end(key, b"")
        return run

    def _waiting_permits(self, agent: Proposer, workflow: str) -> list[Permit]:
        self.runs.forget_ended()
        with self.services.ledger.transaction(write=False) as tx:
            runs = tx.unfinished_runs_of(agent.name, workflow)
            return [p for run in runs for p in tx.permits_of(run.thread) if p.state == "waiting"]

    def _withdraw(self, permits: list[Permit]) -> None:
        """Ends their runs, but for those that are being answered or have moved something."""
        services = self.services
        for place in (permit.place for permit in permits):
            with suppress(ThreadBusyError), services.checkpoints.driving(place.thread):
                if not services.history(place.run)[0]:
                    why = Text("a newer one replaces it")
                    services.gate.close_run(place.run, "rejected", reasons=[why])
                    services.checkpoints.delete_thread(place.thread)


def _asks_the_same(one: Proposal, other: Proposal) -> bool:
    return one.actions() == other.actions() and one.changes == other.changes


def _overlaps(one: Proposal, other: Proposal) -> bool:
    cells = {(change.ref, change.field) for change in one.changes}
    return any((change.ref, change.field) in cells for change in other.changes)
