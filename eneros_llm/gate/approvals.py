"""Decides whether an approval still stands once the grid has moved. It binds to the steps shown."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime

from eneros_llm.config import SafetySettings
from eneros_llm.domain import Bilingual, Proposal, Ref, Sentence, Verdict, Violation
from eneros_llm.gate.judge import Judgement
from eneros_llm.grid import Snapshot
from eneros_llm.i18n import Text, listed
from eneros_llm.ledger import Permit
from eneros_llm.rules import Transition, bounds

_ADJUSTMENT_FIELDS = ("decision", "adjustments", "binding")
_TOLERANCE = 0.05
"""By how much an outage or a breach may outgrow the one that was shown, as loads never rest."""


class Standing(Bilingual):
    """Whether an approval that was given now would carry a waiting permit out."""

    revision: int
    """That of the grid on which this was found."""
    lapse: Sentence | None = None
    """Why it would not."""


def stale_approval(last: Permit | None, proposal: Proposal) -> Permit | None:
    """Returns the step's last permit, if a person approved it and it went stale unfinished."""
    if not (last and last.approver and last.state == "stale"):
        return None
    rest = last.asked.model_copy(update={"changes": last.remaining}) if last.done else last.asked
    return last if proposal == rest else None


def why_charge_fails(permit: Permit, grid: Snapshot, safety: SafetySettings) -> str | None:
    """Says which store's charge has moved too far for the permit, which no revision shows."""
    minutes = safety.setpoint_minutes * (1 - _TOLERANCE)
    move = Transition(grid, grid, (), safety.model_copy(update={"setpoint_minutes": minutes}))
    for change in (change for change in permit.remaining if change.ref in grid.network.stores):
        energy = (bound for bound in bounds(move, change) if bound.kind == "stored-energy")
        if any(not low <= change.value <= high for low, high, _ in energy):
            return Text("the charge of {store} has moved on", store=change.ref)
    return None


def rejudge(
    approved: Permit, proposal: Proposal, judge: Callable[[Proposal], Judgement]
) -> Judgement:
    """Judges the steps shown if their approval stands, or else the proposal, with why it lapsed."""
    shown = proposal.model_copy(update={"changes": approved.remaining})
    found = judge(shown)
    if not (why := why_it_lapses(approved, found.verdict)):
        kept = {key: getattr(approved.verdict, key) for key in _ADJUSTMENT_FIELDS}
        return found._replace(verdict=found.verdict.model_copy(update=kept))
    verdict, states = found if shown == proposal else judge(proposal)
    lapsed = Text("the approval of permit {id} has lapsed, as {why}", id=approved.id, why=why)
    # Even steps that would need none are not made in place of those that were approved.
    reasons = (*verdict.approval_reasons, lapsed) if verdict.decision != "rejected" else ()
    told = {"lapsed": lapsed, "approval_reasons": reasons}
    return Judgement(verdict.model_copy(update=told), states)


def why_it_lapses(approved: Permit, now: Verdict) -> str | None:
    """Says why an approval does not stand, given the verdict that its steps get now."""
    if not approved.done and datetime.now(UTC) > approved.expires:
        return Text("it expired")
    if refusals := listed((each for each in now.violations if each.site_rule), 2):
        return Text("its steps are no longer safe: {why}", why=refusals)
    change = next(changes_for_the_worse(approved, now), None)
    return change and Text("the grid has changed, and {change}", change=change)


def changes_for_the_worse(approved: Permit, now: Verdict) -> Iterator[str]:
    shown = approved.verdict
    if now.decision != "accepted":
        yield Text("its steps are no longer safe: {why}", why=listed(now.reasons, 2))
    if approved.asked.reported_fault and now.notes != shown.notes:
        yield now.notes[0]
    if live := listed(sorted({*now.live_tags} - {*shown.live_tags}), 5):
        yield Text("what it tags is live: {live}", live=live)
    if loads := _grown_outages(shown.outage_mw, now.outage_mw):
        yield Text("more would be left without supply: {loads}", loads=loads)
    if loads := _grown_outages(shown.interrupted_mw, now.interrupted_mw):
        yield Text("more would be interrupted: {loads}", loads=loads)
    if loads := _grown_outages(shown.untransferred_mw, now.untransferred_mw):
        yield Text("more would be interrupted with no transfer: {loads}", loads=loads)
    if loads := _grown_outages(shown.avoidable_mw, now.avoidable_mw):
        yield Text("a parallel would now keep these on: {loads}", loads=loads)
    if deeper := listed(_deeper_breaches(shown, now), 2):
        yield Text("the trade-off would cost more: {deeper}", deeper=deeper)


def _grown_outages(shown: dict[Ref, float], now: dict[Ref, float]) -> Text:
    more = (ref for ref, mw in now.items() if mw > shown.get(ref, -1) * (1 + _TOLERANCE) + 1e-9)
    return listed(more, 5)


def _deeper_breaches(shown: Verdict, now: Verdict) -> list[Violation]:
    then = {each.limit_key: each.depth for each in shown.tradeoff.worse} if shown.tradeoff else {}
    worse = now.tradeoff.worse if now.tradeoff else ()
    return [each for each in worse if each.depth > then.get(each.limit_key, 0) * (1 + _TOLERANCE)]
