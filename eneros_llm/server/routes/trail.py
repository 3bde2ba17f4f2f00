"""The route that searches the audit, and gives it by run."""

from datetime import datetime
from typing import Annotated, Self

from fastapi import APIRouter, Query

from eneros_llm.domain import (
    AuditEntry,
    Bilingual,
    EntryKind,
    Sentence,
    TrailGroup,
    TrailSection,
    Value,
)
from eneros_llm.server.access import Caller
from eneros_llm.server.routes.queries import LATEST_SEQ
from eneros_llm.server.routes.views import CONSOLE_TAG
from eneros_llm.site.trail import audit_query, trail_page

router = APIRouter()


class ShownEntry(Bilingual):
    seq: int
    time: str
    kind: EntryKind
    actor: Sentence
    text: Sentence
    is_implied: bool
    """Whether its run's or its proposal's heading, or the entries after it, say all it does."""

    @classmethod
    def of(cls, entry: AuditEntry, is_implied: bool) -> Self:
        return cls(
            seq=entry.seq,
            time=entry.time,
            kind=entry.kind,
            actor=entry.shown_actor(),
            text=entry.describe(),
            is_implied=is_implied,
        )


class ShownSection(Bilingual):
    """One proposal's entries, or else entries that belong to no proposal."""

    is_proposal: bool
    permit: str | None
    agent: str | None
    reason: Sentence
    approved_by: Sentence | None
    declined_by: Sentence | None
    entries: list[ShownEntry]

    @classmethod
    def of(cls, section: TrailSection, group: TrailGroup) -> Self:
        entries = [ShownEntry.of(entry, group.implies(entry, section)) for entry in section.entries]
        return cls(**vars(section) | {"entries": entries})


class ShownGroup(Bilingual):
    """A run, or one entry that belongs to no run. `first` is the number of its first entry."""

    first: int
    time: str
    run: str | None
    asked_by: str
    asker_is_agent: bool
    reason: Sentence
    workflow: str | None
    status: str | None
    parent: str | None
    start_approved_by: Sentence | None
    has_steps: bool
    sections: list[ShownSection]

    @classmethod
    def of(cls, group: TrailGroup) -> Self:
        sections = [ShownSection.of(section, group) for section in group.sections]
        return cls(**vars(group) | {"sections": sections})


class Trail(Value):
    groups: list[ShownGroup]
    newer: int
    older: int
    """How many of the matches come before this page, and how many after it."""
    routine: int
    """How many more would match with `everything`."""


@router.get("/trail", tags=[CONSOLE_TAG])
def search_trail(
    caller: Caller,
    search: Annotated[str, Query(description="Words, names and ids that a run must hold")] = "",
    element: Annotated[str | None, Query(max_length=200, examples=["line:1"])] = None,
    since: datetime | None = None,
    until: datetime | None = None,
    everything: Annotated[bool, Query(description="Also the runs that did nothing")] = False,
    before: Annotated[
        int | None, Query(ge=0, le=LATEST_SEQ, description="The `first` of a page's last group")
    ] = None,
) -> Trail:
    """A page of the audit's runs that match, latest first, with who asked, why and who agreed."""
    services = caller.internals.services
    query = audit_query(services, search, element, since, until)
    page = trail_page(services, query, before, everything)
    return Trail(**vars(page) | {"groups": [*map(ShownGroup.of, page.groups)]})
