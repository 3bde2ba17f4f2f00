"""Tools that look back: at the audit, and into long-term memory."""

import json
import re
from datetime import datetime
from itertools import groupby
from typing import Annotated, Any

from pydantic import Field

from eneros_llm.domain import PROTECTION, STATUS_NAMES, AuditEntry, Hit, Proposal, Ref, Verdict
from eneros_llm.i18n import Text, by_english, joined, listed, render, term, text_at
from eneros_llm.tools import ToolContext, tool
from eneros_llm.tools.reports import Report

_MOST_LINES = 10
_HIT_CHARACTERS = 900
_WORD_CHARACTERS = 200
_LEAST_SCORE = 0.25

_DECISIONS = by_english(term("audit", "approved"), term("audit", "declined"))


class EventsReport(Report):
    entries: tuple[int, ...]
    """Their numbers in the audit."""


class Recalled(Report):
    hits: tuple[Hit, ...]


@tool
def recent_events(ctx: ToolContext, element: Ref | None = None) -> EventsReport:
    """Tell from the audit what happened lately and why: trips, commands, verdicts, approvals."""
    entries = [entry for entry in ctx.audit() if entry.kind != "measured"]
    if element:
        ctx.snapshot.network.require(element)
        runs = {entry.run or entry.seq for entry in entries if _mentions(entry, element)}
        entries = [entry for entry in entries if (entry.run or entry.seq) in runs]
    by_step = groupby(entries, lambda e: (e.run, e.actor) if e.kind == "executed" else e.seq)
    if not (groups := [[*group] for _, group in by_step]):
        return EventsReport(summary=Text("The audit has nothing on that."), entries=())
    # Talk that changed nothing must not push out what did.
    earlier = [group for group in groups[:-_MOST_LINES] if group[0].kind == "executed"]
    shown = [*earlier[-_MOST_LINES:], *groups[-_MOST_LINES:]]
    lines = [Text("From the audit:")]
    lines += [joined((_moment(g[0]), g[0].shown_actor(), _describe_entries(g))) for g in shown]
    if len(shown) < len(groups):
        lines += [Text("Some earlier entries are left out. The audit trail has them.")]
    numbers = tuple(entry.seq for group in shown for entry in group)
    return EventsReport(summary=joined(lines, "\n"), entries=numbers)


@tool
def search_memory(
    ctx: ToolContext, query: str, count: Annotated[int, Field(ge=1, le=10)] = 3
) -> Recalled:
    """Find similar past cases and written procedures."""
    hits = [hit for hit in ctx.memory.search(query, count) if hit.score >= _LEAST_SCORE]
    lines = [f"[{hit.kind} {hit.id}] {_excerpt(hit.summary)}" for hit in hits]
    heading = Text("Nearest in memory:") if hits else Text("Memory holds nothing like that.")
    return Recalled(summary=joined((heading, *lines), "\n"), hits=tuple(hits))


def _moment(entry: AuditEntry) -> str:
    return f"{datetime.fromisoformat(entry.time):%Y-%m-%d %H:%M:%S %Z}"


def _excerpt(text: str) -> str:
    flat = " ".join(text.split())
    return flat[:_HIT_CHARACTERS] + ("…" if len(flat) > _HIT_CHARACTERS else "")


def _mentions(entry: AuditEntry, element: Ref) -> bool:
    as_change = f'"element": "{element.element}", "index": {element.index},'
    text = json.dumps(entry.detail)
    return as_change in text or bool(re.search(rf"\b{element}\b", text))


def _first_line(text: str, most: int | None = None) -> Text:
    return Text.pair(*(render(text, each).split("\n")[0][:most] for each in ("en", "zh")))


def _describe_ending(ending: dict[str, Any]) -> list[Text]:
    """Says what a run's last step found, or why it failed. A rejection's verdict has said why."""
    found = {"completed": [*text_at(ending, "summaries", {}).values()], "rejected": []}
    said = found.get(ending["status"], text_at(ending, "reasons"))
    return [_first_line(text, _WORD_CHARACTERS) for text in said[-1:]]


def _describe_entries(group: list[AuditEntry]) -> str:
    entry, detail = group[0], group[0].detail
    if entry.kind == "executed":
        changes = listed(change for each in group for change in each.shown_changes())
        if entry.actor == PROTECTION:
            return Text("tripped: {changes}", changes=changes)
        return Text("executed: {changes}", changes=changes)
    if entry.kind == "verdict":
        asked, verdict = Proposal(**detail["asked"]), Verdict(**detail["verdict"])
        what = listed(verdict.shown(asked).actions())
        if asked.reason:
            what = Text('{what} ("{purpose:.120}")', what=what, purpose=asked.reason)
        decision = "" if verdict.decision == "adjusted" else STATUS_NAMES[verdict.decision]
        found = joined((decision, *verdict.reasons[:2]), "; ")
        return Text("asked to {what}: {found}", what=what, found=found)
    if entry.kind == "ended" and (incident := text_at(detail, "incident")):
        return Text("found: {findings}", findings=joined(map(_first_line, incident)))
    if entry.kind == "ended":
        ending = Text("ended {how}", how=STATUS_NAMES[detail["status"]])
        return joined((ending, *_describe_ending(detail)), "; ")
    return _DECISIONS.get(entry.kind) or entry.describe()
