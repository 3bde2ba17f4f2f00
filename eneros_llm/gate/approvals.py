"""Whether an approval still stands once the grid has moved. It binds to the steps shown."""

from collections.abc import Callable
from datetime import UTC, datetime

from eneros_llm.config import SafetySettings
from eneros_llm.domain import Proposal, Ref, Verdict, Violation
from eneros_llm.gate.judge import Judgement
from eneros_llm.grid import Snapshot
from eneros_llm.i18n import listed
from eneros_llm.ledger import Permit
from eneros_llm.rules import Transition, bounds

_OF_THE_ADJUSTMENT = ("decision", "adjustments", "binding")
_SAME_SHARE = 0.05
"""By how much an outage or a breach may outgrow the one that was shown, as loads never rest."""


def approved_for(last: Permit | None, proposal: Proposal) -> Permit | None:
    """The step's last permit, if a person approved it and it went stale before it was all done."""
    if not (last and last.approver and last.state == "stale"):
        return None
    rest = last.asked.model_copy(update={"changes": last.remaining}) if last.done else last.asked
    return last if proposal == rest else None


def outlasted(permit: Permit, grid: Snapshot, safety: SafetySettings) -> Ref | None:
    """A store that can no longer hold what the permit sets, though no revision says so."""
    minutes = safety.setpoint_minutes * (1 - _SAME_SHARE)
    move = Transition(grid, grid, (), safety.model_copy(update={"setpoint_minutes": minutes}))
    for change in (change for change in permit.remaining if change.ref in grid.network.stores):
        energy = (bound for bound in bounds(move, change) if bound.name == "stored-energy")
        if any(not low <= change.value <= high for low, high, _ in energy):
            return change.ref
    return None


def judged_again(
    approved: Permit, proposal: Proposal, judge: Callable[[Proposal], Judgement]
) -> Judgement:
    """The steps that were shown, if their approval stands. Else the proposal, and why it lapsed."""
    shown = proposal.model_copy(update={"changes": approved.remaining})
    found = judge(shown)
    if not (why := _why_it_lapses(approved, found.verdict)):
        kept = {key: getattr(approved.verdict, key) for key in _OF_THE_ADJUSTMENT}
        return found._replace(verdict=found.verdict.model_copy(update=kept))
    verdict, states = found if shown == proposal else judge(proposal)
    lapsed = f"the approval of permit {approved.id} has lapsed, as {why}"
    # Even steps that would need none are not made in place of those that were approved.
    reasons = (*verdict.approval_reasons, lapsed) if verdict.decision != "rejected" else ()
    told = {"lapsed": lapsed, "approval_reasons": reasons}
    return Judgement(verdict.model_copy(update=told), states)


def _why_it_lapses(approved: Permit, now: Verdict) -> str | None:
    shown = approved.verdict
    if not approved.done and datetime.now(UTC) > approved.expires:
        return "it expired"
    if now.decision != "accepted":
        return f"the grid has changed, and its steps are no longer safe: {listed(now.reasons, 2)}"
    if approved.asked.reported_fault and now.notes != shown.notes:
        return f"the grid has changed, and {now.notes[0]}"
    if live := sorted({*now.live_tags} - {*shown.live_tags}):
        return f"the grid has changed, and what it tags is live: {listed(live, 5)}"
    for what, then, off in (
        ("left without supply", shown.outage_mw, now.outage_mw),
        ("interrupted", shown.interrupted_mw, now.interrupted_mw),
        ("interrupted with no transfer", shown.untransferred_mw, now.untransferred_mw),
    ):
        if more := _more_off(then, off):
            return f"the grid has changed, and more would be {what}: {listed(more, 5)}"
    if deeper := _deeper(shown, now):
        return f"the grid has changed, and the trade-off would cost more: {listed(deeper, 2)}"
    return None


def _more_off(shown: dict[Ref, float], now: dict[Ref, float]) -> list[Ref]:
    return [ref for ref, mw in now.items() if mw > shown.get(ref, -1) * (1 + _SAME_SHARE) + 1e-9]


def _deeper(shown: Verdict, now: Verdict) -> list[Violation]:
    then = {each.which: each.depth for each in shown.tradeoff.worse} if shown.tradeoff else {}
    worse = now.tradeoff.worse if now.tradeoff else ()
    return [each for each in worse if each.depth > then.get(each.which, 0) * (1 + _SAME_SHARE)]
