"""Issues permits and records the answers to them. Nothing here moves the plant."""

import secrets
import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from eneros_llm.concurrency import current_caller, preemption_point
from eneros_llm.domain import (
    EntryKind,
    Proposal,
    Proposer,
    RunStatus,
    TrailGroup,
    Verdict,
    Violation,
)
from eneros_llm.gate.approvals import (
    Standing,
    rejudge,
    stale_approval,
    why_charge_fails,
    why_it_lapses,
)
from eneros_llm.gate.estimating import Estimating
from eneros_llm.gate.field import why_not_now
from eneros_llm.gate.gateway import UNDER_WAY_PRIORITY, Gateway, close_permit
from eneros_llm.gate.instructions import stop
from eneros_llm.gate.judge import Judgement, error_verdict, judgement, misnamed, rejection
from eneros_llm.gate.permit_terms import permit_terms
from eneros_llm.gate.simulator import Simulator
from eneros_llm.grid import Snapshot
from eneros_llm.i18n import Text, listed
from eneros_llm.ledger import ONCE_PREFIX, Permit, Place, RunRecord, Transaction
from eneros_llm.rules import check_authority, may_approve, rule_digests

_LONGEST_WAIT_SECS = 30
_POLL_SECS = 0.02


class Gate:
    """Judges the proposals of open runs, and keeps their permits in the ledger."""

    def __init__(self, gateway: Gateway, simulator: Simulator, estimating: Estimating) -> None:
        self._gateway, self._simulator, self.estimating = gateway, simulator, estimating
        self._ledger, self._safety = gateway.ledger, gateway.safety

    def open_run(
        self, run: RunRecord, actor: str, starter: Proposer | None = None, beside: str | None = None
    ) -> None:
        """Opens a run, so that it can get permits, and ends those on its thread except `beside`."""
        with self._ledger.transaction() as tx:
            if tx.run(run.id):
                return
            for earlier in (each for each in tx.superseded_by(run) if each.id != beside):
                _end_run(tx, earlier, "failed", reasons=[Text("a new run began on its thread")])
            tx.put_run(self._with_rules(run))
            detail = ({"starter": starter} if starter else {}) | _started_from_chat(tx, run)
            tx.record("started", actor, run.id, workflow=run.workflow, **detail)

    def close_run(
        self, run_id: str, status: RunStatus, told: dict[str, Any] | None = None, **detail: object
    ) -> None:
        """Ends a run. `detail` is audited, and `told`, its graph's results, is kept for a while."""
        with self._ledger.transaction() as tx:
            if (run := tx.run(run_id)) and run.status is None:
                _end_run(
                    tx, run.model_copy(update={"told": run.told | (told or {})}), status, **detail
                )

    def project(
        self,
        place: Place,
        visit: int,
        proposal: Proposal,
        proposer: Proposer,
        objections: Sequence[Violation] = (),
        is_under_way: bool = False,
        request: str = "",
    ) -> tuple[Verdict, Permit | None]:
        """Judge a proposal on the grid as it is, and issue a permit if there is something to do.

        `request` is what the operator said in chat. It is audited, unless the reason holds it.
        """
        self.estimating.catch_up()
        with self._ledger.transaction(write=False) as tx:
            starter, earlier = tx.starter(place.run), _permits_at(tx, place)
            run, gateway = tx.run(place.run), self._gateway
            too_soon = why_not_now(tx, gateway.telemetry, gateway.clock.now(), proposal)
        lacking = proposal.changes and self.lacking_rules(run)
        if issued := _already_issued(earlier, visit, proposal):
            return issued.verdict, issued
        if lacking:
            objections = [Violation(rule="error", message=lacking)]
        elif too_soon:
            objections = [Violation(rule="telemetry", message=too_soon)]
        if proposal.workflow and run and run.workflow != "chat":
            why = Text("only an operator in chat starts a workflow by a proposal")
            objections = [Violation(rule="authority", message=why)]
        last, rules = earlier[-1] if earlier else None, rule_digests(self._safety)
        priority = max(proposer.priority, UNDER_WAY_PRIORITY) if is_under_way else proposer.priority
        if last and last.state == "stale" and not objections:
            self._wait_for_precedence(place.run, priority)
        grid = self._gateway.snapshot(with_hidden_faults=True)
        if starter and proposer.origin == "operator":  # the step only passes on their command
            proposer = proposer.model_copy(update={"name": starter.name})
        proposer = _as_judged(proposer, proposal, starter)

        def judge(asked: Proposal) -> Judgement:
            if objections:
                return Judgement(rejection([*objections]), [grid])
            return self._judge(grid, last, asked, proposer, starter)

        permit, approved = None, stale_approval(last, proposal)
        verdict, states = rejudge(approved, proposal, judge) if approved else judge(proposal)
        standing = None if verdict.lapsed else approved
        terms = permit_terms(verdict, states, self._safety, standing)
        with self._ledger.transaction() as tx:
            earlier = _permits_at(tx, place)  # another driver may have been here meanwhile
            if issued := _already_issued(earlier, visit, proposal):
                return issued.verdict, issued
            run = tx.run(place.run)
            if not run or run.thread != place.thread or run.status:
                verdict = error_verdict(Text("the run is not open; start a new one"))
            elif verdict.decision != "rejected" and (
                verdict.steps or proposal.safeguards or proposal.kinds - {"operation"}
            ):
                for each in earlier:
                    if each.is_open:
                        close_permit(tx, each, "withdrawn", Text("a newer permit replaces it"))
                permit = Permit(
                    id=secrets.token_hex(5),
                    place=place,
                    visit=visit,
                    agent=proposer.name,
                    asked=proposal,
                    priority=priority,
                    rules=rules,
                    **terms,
                )
                tx.put_permit(permit)
                if (bound := self._with_rules(run)) != run:
                    tx.put_run(bound)
            if not permit:
                tx.precedence.release(place.run)
            is_new = run and run.workflow == "chat" and request not in proposal.reason
            tx.record(
                "verdict",
                proposer.name,
                place.run,
                node=place.node,
                origin=proposer.origin,
                asked=proposal,
                verdict=verdict,
                permit=permit and permit.id,
                **({"request": request} if is_new else {}),
            )
            if permit and standing and standing.approver:
                why = Text(
                    "the approval of permit {id} stands, as the steps are the same", id=standing.id
                )
                tx.record("approved", standing.approver, place.run, permit=permit.id, why=why)
        return verdict, permit

    def standing(self, permit: Permit) -> Standing:
        """Judges a waiting permit's steps again, as its approval would, and records nothing."""
        gateway = self._gateway
        grid = gateway.snapshot(with_hidden_faults=True)
        now = permit.verdict.model_copy(update={"decision": "accepted"})  # its steps, as granted
        shown = permit.asked.model_copy(update={"changes": permit.remaining})
        if grid.revision != permit.revision:
            issued = Proposer(name=permit.agent, authority="supervisor")  # checked at its issue
            now = self._judge(grid, None, shown, issued, None).verdict
        with self._ledger.transaction(write=False) as tx:
            too_soon = why_not_now(tx, gateway.telemetry, gateway.clock.now(), shown)
        why = why_it_lapses(permit, now) or too_soon or why_charge_fails(permit, grid, self._safety)
        if not why and shown.changes and not (now.steps or shown.safeguards):
            why = Text("the grid is already as asked")
        return Standing(revision=grid.revision, lapse=why)

    def bind_waiting_runs(self) -> None:
        """Notes a new rule on each run that waits, as another process may be given the answer."""
        with self._ledger.transaction() as tx:
            for run in filter(None, (tx.run(each.place.run) for each in tx.waiting_permits())):
                tx.put_run(self._with_rules(run))

    def lacking_rules(self, run: RunRecord | None) -> str | None:
        """Returns why this process cannot judge for the run, if it lacks a rule that binds it."""
        if not run or not (lacking := set(run.rules) - rule_digests(self._safety).keys()):
            return None
        return Text(
            "the run {id} is bound by the rule {names}, which this process lacks. List it under "
            "[site] rules, or add it with site.rules.add first",
            id=run.id,
            names=listed(sorted(lacking)),
        )

    def _with_rules(self, run: RunRecord) -> RunRecord:
        names = sorted({*run.rules, *rule_digests(self._safety)})
        return run.model_copy(update={"rules": tuple(names)})

    def approve_in_advance(self, run_id: str, by: str | None) -> None:
        """Notes who answers a run's approvals with yes, so that a crash does not undo it."""
        with self._ledger.transaction() as tx:
            if (run := tx.run(run_id)) and run.status is None:
                tx.put_run(run.model_copy(update={"approver": by}))

    def standing_approver(self, run: RunRecord) -> str | None:
        """Returns who said yes in advance. That lasts a permit's time from the run's last entry."""
        if not run.approver:
            return None
        with self._ledger.transaction(write=False) as tx:
            idle = datetime.now(UTC) - datetime.fromisoformat(tx.entries(run.id, last=1)[0].time)
        if idle.total_seconds() <= self._safety.permit_secs:
            return run.approver
        self.approve_in_advance(run.id, None)  # or the run's next entry would revive it
        return None

    def yield_precedence(self, run: str) -> None:
        """Give up the precedence of a run that waits for an operator."""
        with self._ledger.transaction() as tx:
            tx.precedence.release(run)

    def _wait_for_precedence(self, run: str, priority: int) -> None:
        ends = time.monotonic() + _LONGEST_WAIT_SECS
        while time.monotonic() < ends:
            preemption_point()
            with self._ledger.transaction() as tx:
                if tx.precedence.take(run, priority):
                    return
            time.sleep(_POLL_SECS)

    def _judge(
        self,
        grid: Snapshot,
        last: Permit | None,
        proposal: Proposal,
        proposer: Proposer,
        starter: Proposer | None,
    ) -> Judgement:
        if proposal.kinds - {"operation"}:
            if starter and (starter.origin, starter.authority) == ("operator", "observer"):
                text = Text(
                    "takes operator authority to report, and {name} has observer", name=starter.name
                )
                about = (proposal.reported_fault, *proposal.cleared)
                refusals = [Violation.at("authority", ref, text) for ref in about if ref]
                refusals = refusals or [Violation(rule="authority", message=text)]
                return Judgement(rejection(refusals), [grid])
            return Judgement(self._simulator.preview(proposal), [grid])
        # Or an agent or a caller could borrow the authority of any workflow by starting it.
        if starter and (overreach := list(check_authority(grid, proposal, starter))):
            return Judgement(misnamed(grid, proposal) or rejection(overreach), [grid])
        if (
            last
            and (last.state, last.revision + 1) == ("stuck", grid.revision)
            and last.undo_changes == proposal.changes
        ):
            # Backing out may return a broken limit to where it stood a moment ago.
            undone = grid.apply(proposal.changes)
            grid = replace(grid, baseline=undone).with_status(cleared=(), time=None)
            return judgement(grid, proposal, proposer, self._safety, backs_out=True)
        return judgement(grid, proposal, proposer, self._safety)

    def withdraw_instruction(self, permit_id: str, by: str) -> Permit | None:
        """Takes an instruction back, and returns its permit. None if no such one stands."""
        with self._ledger.transaction() as tx:
            if not (permit := tx.permit(permit_id)) or permit.state != "instructed":
                return None
            tx.record("declined", by, permit.place.run, permit=permit.id, in_advance=False)
            stop(tx, permit, "withdrawn", Text("declined by {by}", by=by))
            return permit

    def answer(
        self, permit_id: str, *, approve: bool, by: str, in_advance: bool = False
    ) -> Permit | None:
        """Record an operator's answer. The first one stands, unless it is not theirs to give."""
        grid = self._gateway.snapshot()
        with self._ledger.transaction() as tx:
            permit = tx.permit(permit_id)
            caller = None if in_advance else current_caller.get()
            if not permit or permit.state != "waiting":
                return permit
            is_unread = in_advance and permit.asked.needs_reading
            if approve and (is_unread or not may_approve(permit.verdict, caller)):
                return permit
            answered: dict[str, object]
            if approve:
                answered = {"state": "cleared", "approver": None if in_advance else by}
            else:
                answered = {"state": "declined", "note": Text("declined by {by}", by=by)}
            tx.put_permit(permit := permit.model_copy(update=answered))
            kind: EntryKind = "approved" if approve else "declined"
            tx.record(kind, by, permit.place.run, permit=permit.id, in_advance=in_advance)
            if approve and (why := why_charge_fails(permit, grid, self._safety)):
                close_permit(tx, permit, "stale", why)
                return tx.permit(permit_id)
            return permit


def _as_judged(proposer: Proposer, proposal: Proposal, starter: Proposer | None) -> Proposer:
    """Returns the proposer as a model if one had a hand in it, or in the start of its run.

    It is autonomous only if each of those models is.
    """
    models = [proposer] if proposal.from_model or proposer.origin == "model" else []
    models += [starter] if starter and starter.origin == "model" else []
    if not models:
        return proposer
    autonomous = all(each.autonomous for each in models)
    return proposer.model_copy(update={"origin": "model", "autonomous": autonomous})


def _started_from_chat(tx: Transaction, run: RunRecord) -> dict[str, object]:
    """Returns who asked for a run in chat, why, and who approved its start."""
    permit = tx.permit(run.thread.removeprefix(ONCE_PREFIX))
    if not (permit and permit.asked.workflow and run.thread.startswith(ONCE_PREFIX)):
        return {}
    turn = TrailGroup.of(tx.entries(permit.place.run))
    approver = next((each.approved_by for each in turn.sections if each.permit == permit.id), None)
    return {
        "parent": turn.run,
        "asked_by": turn.asked_by,
        "reason": turn.reason,
        "approved_by": approver,
    }


def _end_run(tx: Transaction, run: RunRecord, status: RunStatus, **detail: object) -> None:
    for permit in tx.permits_of(run.thread):
        if permit.is_open and permit.place.run == run.id:
            close_permit(tx, permit, "withdrawn", Text("its run has ended"))
    tx.precedence.release(run.id)
    tx.put_run(run.model_copy(update={"status": status}))
    detail |= {"usage": run.told["usage"]} if "usage" in run.told else {}
    tx.record("ended", run.workflow, run.id, status=status, **detail)


def _permits_at(tx: Transaction, place: Place) -> list[Permit]:
    return [each for each in tx.permits_of(place.thread) if each.place == place]


def _already_issued(earlier: Sequence[Permit], visit: int, proposal: Proposal) -> Permit | None:
    """Returns this visit's permit, as a node runs twice after a crash or with two drivers.

    Only one that is still unanswered gives way to a different proposal.
    """
    since = [each for each in earlier if each.visit >= visit]
    if not since:
        return None
    permit = ([each for each in since if each.visit == visit] or since)[-1]
    return None if permit.state == "waiting" and permit.asked != proposal else permit
