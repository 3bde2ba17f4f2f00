"""Puts a run's page together from the audit, the run's journal and its steps under way."""

from collections.abc import Iterator
from typing import Literal, NamedTuple, Self

from pydantic import Field

from eneros_llm.domain import (
    AuditEntry,
    Bilingual,
    EntryKind,
    Proposal,
    RunEvent,
    RunStatus,
    Sentence,
    Usage,
    Value,
    Verdict,
)
from eneros_llm.i18n import capitalised, text_at
from eneros_llm.ledger import RunRecord
from eneros_llm.orchestration import SiteServices, run_record

_PAUSES: dict[str, RunStatus] = {"waiting": "awaiting_approval", "instructed": "instructed"}
"""The status of a run that has a permit in one of these states."""


class Cursor(Value):
    """How much of a run its reader has."""

    seq: int = 0
    """The last entry of the audit."""
    events: int = 0
    """The number of the journal's stored events."""


class PageEntry(Bilingual):
    """An entry of the audit, in words. A verdict's `text` is the reason that the proposal gave."""

    id: str
    time: str
    kind: EntryKind
    agent: Sentence
    text: Sentence = ""
    status: str = ""
    actions: list[Sentence] = Field(default_factory=list)
    reasons: list[Sentence] = Field(default_factory=list)
    approval_reasons: list[Sentence] = Field(default_factory=list)
    answer: str = ""

    @classmethod
    def of(cls, entry: AuditEntry, *, with_answer: bool) -> Self:
        detail = entry.detail
        said: dict[str, object] = {"text": capitalised(entry.describe())}
        if entry.kind == "verdict":
            asked, verdict = Proposal(**detail["asked"]), Verdict(**detail["verdict"])
            # A rule's reason is its step's finding, which the page has already.
            is_explained = asked.chosen_by == "model" or detail.get("origin") != "rule"
            said = {
                "text": asked.reason if is_explained else "",
                "status": verdict.decision,
                "actions": [*map(capitalised, verdict.shown(asked).actions())],
                "reasons": [*map(capitalised, verdict.reasons)],
                "approval_reasons": [*map(capitalised, verdict.approval_reasons)],
            }
        elif entry.kind == "ended":
            said = {
                "status": detail["status"],
                "reasons": [*map(capitalised, text_at(detail, "reasons", []))],
                "answer": (with_answer and detail.get("answer")) or "",
            }
        about = {"id": f"{entry.seq}", "time": entry.time, "kind": entry.kind}
        return cls.model_validate({**about, "agent": entry.shown_actor(), **said})


class RunPage(Bilingual):
    """A run as it stands, with what has happened in it since a cursor. `time` gives the order.

    Attributes:
        entries: The audit's new entries.
        events: The journal's new events, each with an empty `result` if it has one.
        under_way: All the events of the steps that this process is taking. They may yet change.
        working: The agents of those steps.
        is_here: Whether this process has taken any step of a run that has not ended.
        left_out: How many events the journal had no room for.
        hidden: Why there is no journal: it is another person's chat, or it is no longer kept.
    """

    workflow: str
    started_by: Sentence
    started: str
    status: RunStatus | Literal["running"]
    usage: Usage
    cursor: Cursor
    entries: list[PageEntry]
    events: list[RunEvent]
    under_way: list[RunEvent]
    working: list[str]
    is_here: bool
    left_out: int
    hidden: Literal["private", "not_kept"] | None


class _Journal(NamedTuple):
    record: RunRecord
    stored: list[dict[str, object]]
    under_way: list[RunEvent]
    working: list[str]
    usage: Usage


def may_read_words(services: SiteServices, run_id: str, reader: str) -> bool:
    """Tells whether a person may read what models read and wrote. A chat's is for its asker."""
    with services.ledger.transaction(write=False) as tx:
        started, asker = tx.entries(run_id, kinds=["started"]), tx.starter(run_id)
    is_a_chat = any(entry.detail["workflow"] == "chat" for entry in started)
    return not is_a_chat or bool(asker and asker.name == reader)


def page_of_run(services: SiteServices, run_id: str, reader: str, after: Cursor) -> RunPage:
    is_open = may_read_words(services, run_id, reader)
    record, stored, under_way, working, usage = _journal(services, run_id)
    with services.ledger.transaction(write=False) as tx:
        started, *ended = tx.entries(run_id, kinds=["started", "ended"])
        entries = tx.entries(run_id, after=after.seq)
        states = {p.state for p in tx.permits_of(record.thread) if p.place.run == run_id}
    ending = ended[0].detail if ended and record.status else {}
    has_had_steps = ending.get("summaries") or ending.get("usage")
    is_lost = not record.thread or bool(has_had_steps and "journal" not in record.told)
    if is_lost and ended:
        stored, usage = [*_findings(ended[0])], Usage(**ending.get("usage", {}))
    paused = next((status for state, status in _PAUSES.items() if state in states), None)
    if not is_open:
        stored, under_way = [], []
    return RunPage(
        workflow=record.workflow,
        started_by=started.shown_actor(),
        started=started.time,
        status=record.status or paused or "running",
        usage=usage,
        cursor=Cursor(seq=entries[-1].seq if entries else after.seq, events=len(stored)),
        entries=[PageEntry.of(each, with_answer=is_open) for each in entries],
        events=[_brief(RunEvent.model_validate(each)) for each in stored[after.events :]],
        under_way=[*map(_brief, under_way)],
        working=working,
        is_here=run_id in services.reasoners,
        left_out=record.told.get("journal", {}).get("left_out", 0),
        hidden="private" if not is_open else "not_kept" if is_lost else None,
    )


def events_of_run(services: SiteServices, run_id: str) -> list[RunEvent]:
    """Returns the run's events so far, with their results. An old run has none."""
    journal = _journal(services, run_id)
    return [*map(RunEvent.model_validate, journal.stored), *journal.under_way]


def _journal(services: SiteServices, run_id: str) -> _Journal:
    """Looks at the steps under way first, so that one which ends meanwhile is not missed."""
    steps = [each for each in services.steps_under_way.copy().values() if each.run == run_id]
    record = run_record(services, run_id)
    journal, usage = record.told.get("journal", {}), Usage(**record.told.get("usage", {}))
    steps = [each for each in steps if each.use.journal.id not in journal.get("steps", ())]
    for use in (each.use for each in steps if each.use.usage.calls):
        usage = usage.with_more(use.agent, use.usage)
    events = [event for _, name, use in steps for event in use.journal.events(use.agent, name)]
    working = [*dict.fromkeys(each.use.agent for each in steps)]
    return _Journal(record, journal.get("events", []), events, working, usage)


def _findings(ended: AuditEntry) -> Iterator[dict[str, object]]:
    """Gives each step's last finding, which the audit has kept without its time or its agent."""
    for step, text in text_at(ended.detail, "summaries", {}).items():
        yield {
            "id": f"step {step}",
            "time": ended.time,
            "kind": "found",
            "agent": step,
            "text": text,
        }


def _brief(event: RunEvent) -> RunEvent:
    return event if event.result is None else event.model_copy(update={"result": {}})
