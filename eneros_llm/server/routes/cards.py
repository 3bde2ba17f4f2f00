"""The console's routes that put permits and runs into words."""

from collections.abc import Iterable
from typing import Self

from fastapi import APIRouter
from pydantic import Field

from eneros_llm.diagram.frame import unserved_consumers
from eneros_llm.domain import (
    Bilingual,
    Change,
    Pending,
    Proposal,
    Ref,
    Sentence,
    Verdict,
    with_powers,
)
from eneros_llm.gate.approvals import Standing
from eneros_llm.i18n import capitalised, joined
from eneros_llm.ledger import Permit
from eneros_llm.orchestration import SiteServices
from eneros_llm.server.access import Caller, Id
from eneros_llm.server.routes.views import CONSOLE_TAG, step_in_words
from eneros_llm.site.timeline import entries_of_run, permit_by_id, timeline_of_permit

router = APIRouter(tags=[CONSOLE_TAG])

_MADE = ("executed", "confirmed")
_RECORDED = ("tagged", "untagged", "earthed", "unearthed", "repaired", "scenario")


class Card(Pending, Bilingual):
    """A permit that waits: who asked for what, and what an approval would carry out."""

    run: str
    workflow: str
    asker: str
    """The person or the supervised agent that started its run."""
    revision: int
    """That of the grid on which it was judged."""
    steps: list[Sentence]
    """Each of the verdict's steps, and then whatever else it records."""
    findings: list[Sentence]
    still_off: list[Ref]
    """The consumers that lack supply now, and that it does not bring back."""

    @classmethod
    def of(cls, permit: Permit, services: SiteServices) -> Self:
        with services.ledger.transaction(write=False) as tx:
            (started,) = tx.entries(permit.place.run, last=1, kinds=["started"])
        asked, verdict, still_off = permit.asked, permit.verdict, []
        if verdict.margins and verdict.margins[0].unserved_mw and verdict.margins[-1].unserved_mw:
            entries, views = timeline_of_permit(services, permit.id)
            before, after = (view.grid for view in views([0, len(entries) - 1]))
            were_off = {*unserved_consumers(before)}
            still_off = [ref for ref in unserved_consumers(after) if ref in were_off]
        steps = (_in_full(with_powers(step, verdict.scaled_changes)) for step in verdict.steps)
        return cls(
            **dict(permit.as_pending()),
            run=permit.place.run,
            workflow=started.detail["workflow"],
            asker=started.actor,
            revision=permit.revision,
            steps=[*steps, *_beside_changes(asked)],
            findings=_findings(verdict),
            still_off=still_off,
        )


class RunWords(Bilingual):
    """What a run last asked for, what the gate found in it, and each step that it carried out."""

    actions: list[Sentence] = Field(default_factory=list)
    findings: list[Sentence] = Field(default_factory=list)
    done: list[Sentence]
    recorded: list[Sentence]
    """The tags, earths, faults and repairs that it put on record."""


@router.get("/cards")
def list_cards(caller: Caller) -> list[Card]:
    """The permits that wait for an answer, oldest first, in words."""
    services = caller.internals.services
    with services.ledger.transaction(write=False) as tx:
        waiting = tx.waiting_permits()
    return [Card.of(permit, services) for permit in waiting]


@router.get("/approvals/{id}/standing")
def get_standing(id: Id, caller: Caller) -> Standing:
    """Whether an approval of the permit would stand on the grid as it is now."""
    services = caller.internals.services
    return services.gate.standing(permit_by_id(services, id))


@router.get("/runs/{id}/words")
def get_run_words(id: Id, caller: Caller) -> RunWords:
    """What a run asked for and what it did, in words."""
    entries = entries_of_run(caller.internals.services, id)
    done = [step_in_words(e.shown_changes()) for e in entries if e.kind in _MADE]
    recorded = [capitalised(e.describe()) for e in entries if e.kind in _RECORDED]
    if not (last := next((e.detail for e in reversed(entries) if e.kind == "verdict"), None)):
        return RunWords(done=done, recorded=recorded)
    asked, verdict = Proposal(**last["asked"]), Verdict(**last["verdict"])
    changes = (step_in_words([change]) for change in verdict.shown(asked).changes)
    actions = [*changes, *_beside_changes(asked)]
    return RunWords(done=done, recorded=recorded, actions=actions, findings=_findings(verdict))


def _in_full(step: Iterable[Change]) -> str:
    """Gives each change a line. An approval binds to what was shown, so none is left out."""
    return joined((step_in_words([change]) for change in step), "\n")


def _beside_changes(asked: Proposal) -> list[str]:
    return [*map(capitalised, asked.actions()[len(asked.changes) :])]


def _findings(verdict: Verdict) -> list[str]:
    moved = map(verdict.describe_adjustment, verdict.adjustments)
    return [*map(str, (*moved, *verdict.violations, *verdict.binding, *verdict.notes))]
