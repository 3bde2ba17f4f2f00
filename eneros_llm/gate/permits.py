"""Issues permits and records the answers to them. Nothing here moves the plant."""

import secrets
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import accumulate

from eneros_llm.config import SafetySettings
from eneros_llm.domain import Change, Proposal, Proposer, RunStatus, Step, Verdict, Violation
from eneros_llm.gate.gateway import Gateway, close_permit
from eneros_llm.gate.judge import judge, rejection
from eneros_llm.grid import Snapshot
from eneros_llm.ledger import Permit, Place, RunRecord, Transaction
from eneros_llm.rules import authorised, lost_supply


class Gate:
    def __init__(self, gateway: Gateway, safety: SafetySettings) -> None:
        self._gateway, self._ledger, self._safety = gateway, gateway.ledger, safety

    def open_run(self, run: RunRecord, actor: str, starter: Proposer | None = None) -> None:
        """Permits are issued only to an open run. A new run ends those before it on its thread."""
        with self._ledger.transaction() as tx:
            if tx.run(run.id):
                return
            for earlier in tx.unfinished_runs():
                if earlier.thread == run.thread:
                    _end(tx, earlier, "failed", reasons=["a new run began on its thread"])
            tx.put_run(run)
            detail = {"starter": starter} if starter else {}
            tx.record("started", actor, run.id, workflow=run.workflow, **detail)

    def close_run(self, run_id: str, status: RunStatus, **detail: object) -> None:
        with self._ledger.transaction() as tx:
            if (run := tx.run(run_id)) and run.status is None:
                _end(tx, run, status, **detail)

    def project(
        self,
        place: Place,
        proposal: Proposal,
        proposer: Proposer,
        objections: Sequence[Violation] = (),
    ) -> tuple[Verdict, Permit | None]:
        """Judge a proposal on the grid as it is, and issue a permit if there is something to do."""
        grid = self._gateway.snapshot(with_hidden_faults=True)
        with self._ledger.transaction(write=False) as tx:
            starter = tx.starter(place.run)
        if starter and proposer.origin == "operator":  # the step only passes on their command
            proposer = proposer.model_copy(update={"name": starter.name})
        if starter and starter.origin == "model":
            proposer = proposer.model_copy(update={"origin": "model"})
        permit, verdict = None, rejection([*objections])
        if not objections:
            verdict = self._judge(grid, place, proposal, proposer, starter)
        states = list(accumulate(verdict.steps, Snapshot.apply, initial=grid))
        with self._ledger.transaction() as tx:
            run = tx.run(place.run)
            if not run or run.thread != place.thread or run.status:
                closed = Violation(rule="error", message="the run is not open; start a new one")
                verdict = rejection([closed])
            elif verdict.decision != "rejected" and (
                verdict.steps or proposal.tags or proposal.reported_fault
            ):
                for earlier in tx.permits_of(place.thread):
                    if earlier.is_open and earlier.place == place:
                        close_permit(tx, earlier, "withdrawn", "a newer permit replaces it")
                permit = Permit(
                    id=secrets.token_hex(5),
                    place=place,
                    agent=proposer.name,
                    asked=proposal,
                    verdict=verdict,
                    undo=tuple(map(_undo, states, verdict.steps)),
                    strands=_strands(states),
                    expires=datetime.now(UTC) + timedelta(seconds=self._safety.permit_secs),
                    revision=grid.revision,
                    state="waiting" if verdict.approval_reasons else "cleared",
                )
                tx.put_permit(permit)
            tx.record(
                "verdict",
                proposer.name,
                place.run,
                node=place.node,
                origin=proposer.origin,
                asked=proposal,
                verdict=verdict,
                permit=permit and permit.id,
            )
        return verdict, permit

    def _judge(
        self,
        grid: Snapshot,
        place: Place,
        proposal: Proposal,
        proposer: Proposer,
        starter: Proposer | None,
    ) -> Verdict:
        if fault := proposal.reported_fault:
            if starter and (starter.origin, starter.authority) == ("operator", "observer"):
                text = f"takes operator authority to report, and {starter.name} has observer"
                return rejection([Violation.at("authority", fault, text)])
            return self._gateway.foresee(proposal)
        with self._ledger.transaction(write=False) as tx:
            last = [permit for permit in tx.permits_of(place.thread) if permit.place == place][-1:]
        # Or an agent or a visitor could borrow the authority of any workflow by starting it.
        if starter and (overreach := list(authorised(grid, proposal, starter))):
            return rejection(overreach)
        if any(
            p.state == "stuck" and p.undoing == proposal.changes and p.revision + 1 == grid.revision
            for p in last
        ):
            # Backing out may return a broken limit to where it stood a moment ago.
            grid = replace(grid, before_fault=grid.apply(proposal.changes))
        return judge(grid, proposal, proposer, self._safety)

    def answer(
        self, permit_id: str, *, approve: bool, by: str, in_advance: bool = False
    ) -> Permit | None:
        """Record an operator's answer. The first one stands."""
        with self._ledger.transaction() as tx:
            permit = tx.permit(permit_id)
            if permit and permit.state == "waiting":
                state, note = ("cleared", "") if approve else ("declined", f"declined by {by}")
                permit = permit.model_copy(update={"state": state, "note": note})
                tx.put_permit(permit)
                tx.record(
                    "approved" if approve else "declined",
                    by,
                    permit.place.run,
                    permit=permit.id,
                    in_advance=in_advance,
                )
            return permit


def _end(tx: Transaction, run: RunRecord, status: RunStatus, **detail: object) -> None:
    for permit in tx.permits_of(run.thread):
        if permit.is_open and permit.place.run == run.id:
            close_permit(tx, permit, "withdrawn", "its run has ended")
    tx.put_run(run.model_copy(update={"status": status}))
    tx.record("ended", run.workflow, run.id, status=status, **detail)


def _undo(before: Snapshot, step: Step) -> Step:
    return tuple(Change.of(c.ref, c.field, before.value(c.ref, c.field, 0)) for c in step)


def _strands(states: list[Snapshot]) -> tuple[int, ...]:
    if len(states) <= 2:
        return ()
    lost = [lost_supply(states[0], state).keys() for state in states]
    return tuple(done for done, consumers in enumerate(lost) if consumers - lost[-1])
