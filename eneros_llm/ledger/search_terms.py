"""The terms under which the audit's entries are indexed, and those that a search looks up.

A term is a word, a number or a pair of Chinese characters. Any other begins with a mark, which
says what it is. To change what an entry is indexed under is to change the ledger's format.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from eneros_llm.domain import DAMAGE, KIND_NAMES, AuditEntry, InputError, Ref
from eneros_llm.i18n import render, term, text_at

TermRange = tuple[str, str]
"""The terms from the first to the second, both included."""
Condition = Sequence[TermRange]
"""It holds for a run that has any term in any of the ranges."""

ANY, NOTABLE = "*", "+"
"""Every entry has the first. All have the second but those of a site's routine."""
_SUBJECT, _MENTION, _DAY, _MINUTE = "!", "#", "@", "%"
_HIGHEST = "\U0010ffff"

MAX_SEARCH_CHARACTERS, MAX_SEARCH_WORDS = 200, 12
_TERM_CHARACTERS, _SHORTEST_PREFIX = 40, 3
_ROUTINE_KINDS = ("started", "measured", "estimated", "quota")
_WORKFLOWS = {
    "fdir": term("label", "Self-healing"),
    "recover": term("label", "Return to normal"),
    "operations": term("label", "Operations cycle"),
    "act": term("label", "Command"),
    "chat": term("label", "Chat"),
}
_NAMING_KEYS = {
    *("changes", "tags", "earths", "lifted_tags", "removed_earths", "repairs", "reported_fault"),
    *("element", "device", "devices", "scenario", "fault", "stuck", "stores", "work_on"),
    *("facts", "freed", "trip", "zone", "suspect", "asked", "verdict", "steps"),
}
"""The keys of an entry's detail that lead to the elements that it acts on, or asks to."""
_TABLES = {name: table for table, text in KIND_NAMES.items() for name in (table, text.zh)}
_HAN = "\u3400-\u9fff"
_CHINESE_TABLES = "|".join(text.zh for text in KIND_NAMES.values())
_PAIR = re.compile(f"(?=([{_HAN}]{{1,2}}))")
"""Chinese has no spaces, so each character is indexed together with the one after it."""
_TOKEN = re.compile(
    rf"(?P<table>(?:{'|'.join(KIND_NAMES)})(?=[: ]?\d)|{_CHINESE_TABLES})"
    r"[: ]?(?P<index>\d{1,18})(?![a-z]|\.?\d)"
    rf"|(?P<han>(?:(?!(?:{_CHINESE_TABLES})[: ]?\d)[{_HAN}])+|[{_HAN}]+)"
    rf"|(?P<word>\d+(?:\.\d+)+|[^\W_{_HAN}]+)"
)


@dataclass(frozen=True)
class AuditQuery:
    """What the entries of a run must hold between them. An entry with no run stands alone."""

    text: str = ""
    """Words, names and ids, all of which must be there."""
    elements: Sequence[Ref] = ()
    """One of them must have been operated, asked about in a proposal, tagged or the like."""
    since: datetime | None = None
    until: datetime | None = None
    """The run must have an entry from the minute of `since` to that of `until`. UTC by default."""

    def conditions(self) -> list[Condition]:
        """Returns what it looks up, or raises an InputError if it is malformed or too long."""
        found = _conditions_of(self.text)
        if self.elements:
            found.append([exactly(f"{_SUBJECT}{ref}") for ref in self.elements])
        if self.since or self.until:
            found.append(_span(self.since, self.until))
        return found


def exactly(only: str) -> TermRange:
    return only, only


def terms_of(entry: AuditEntry) -> set[str]:
    """Returns the terms of an entry: its time, its elements, and what it says in both languages."""
    terms = {ANY, _DAY + entry.time[:10], _MINUTE + entry.time[:16]}
    said: list[object] = [entry.actor, entry.run or "", entry.describe()]
    subjects: set[str] = set()
    is_routine = False
    with suppress(*DAMAGE):
        said += _beyond_its_line(entry)
        subjects = {*_elements_in(entry.detail)}
        is_routine = _is_routine(entry)
    forms = {render(each, language) for each in said for language in ("en", "zh")}
    text = _folded("\n".join([*forms, *subjects]))
    terms.update(_PAIR.findall(text))
    for table, index, _, word in _TOKEN.findall(text):
        if table:
            ref = f"{_TABLES[table]}:{int(index)}"
            terms.update(((_SUBJECT if ref in subjects else _MENTION) + ref, table, index))
        elif word:
            terms.add(word[:_TERM_CHARACTERS])
    terms.update(_SUBJECT + ref for ref in subjects)
    return terms if is_routine else terms | {NOTABLE}


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _is_routine(entry: AuditEntry) -> bool:
    """Whether it only tells of time passing, or of a run that had nothing to do."""
    if entry.kind == "verdict":
        return not entry.detail["permit"] and entry.detail["verdict"]["decision"] != "rejected"
    if entry.kind == "ended":
        return entry.actor == "chat" or entry.detail["status"] == "completed"
    return entry.kind in _ROUTINE_KINDS


def _beyond_its_line(entry: AuditEntry) -> list[object]:
    """Returns what the trail shows of an entry that its line leaves out or cuts short."""
    detail = entry.detail
    if entry.kind == "verdict":
        return [text_at(detail["asked"], "reason"), detail.get("request", "")]
    if entry.kind == "started":
        named = _WORKFLOWS.get(detail["workflow"], "")
        return [named, *(detail.get(key, "") for key in ("asked_by", "reason", "parent"))]
    return []


def _elements_in(data: Any) -> Iterator[str]:
    if isinstance(data, str):
        yield data
    elif isinstance(data, list):
        for item in data:
            yield from _elements_in(item)
    elif isinstance(data, dict) and "index" in data:
        yield f"{data['element']}:{data['index']}"
    elif isinstance(data, dict):
        for key in _NAMING_KEYS.intersection(data):
            yield from _elements_in(data[key])


def _conditions_of(text: str) -> list[Condition]:
    if len(text) > MAX_SEARCH_CHARACTERS:
        raise InputError(
            "A search holds at most {n} characters. Shorten it.", n=MAX_SEARCH_CHARACTERS
        )
    found: list[tuple[TermRange, ...]] = []
    for table, index, han, word in _TOKEN.findall(_folded(text)):
        if table:
            ref = f"{_TABLES[table]}:{int(index)}"
            found.append((exactly(_SUBJECT + ref), exactly(_MENTION + ref)))
        elif len(han) > 1:
            starts = (*range(0, len(han) - 1, 2), len(han) - 2)
            found += [(exactly(han[at : at + 2]),) for at in starts]
        elif han or (len(word) >= _SHORTEST_PREFIX and not word.replace(".", "").isdigit()):
            found.append(((start := han or word[:_TERM_CHARACTERS], start + _HIGHEST),))
        else:
            found.append((exactly(word[:_TERM_CHARACTERS]),))
    if text.strip() and not found:
        raise InputError("A search needs a word, a name or an id, such as line:161.")
    if len(distinct := [*dict.fromkeys(found)]) > MAX_SEARCH_WORDS:
        raise InputError(
            "A search holds at most {n} words, or pairs of Chinese characters. Shorten it.",
            n=MAX_SEARCH_WORDS,
        )
    return [*distinct]


def _span(since: datetime | None, until: datetime | None) -> Condition:
    """Looks up the first and the last day by the minute, and those between them by the day."""
    first, last = _minute(since or datetime.min), _minute(until or datetime.max)
    if first > last:
        raise InputError("The span of time ends before it begins. Swap its ends.")
    if first[:10] == last[:10]:
        return [(_MINUTE + first, _MINUTE + last)]
    day_before_last = datetime.fromisoformat(last) - timedelta(days=1)
    return [
        (_MINUTE + first, _MINUTE + first[:10] + _HIGHEST),
        (_DAY + first[:10] + _HIGHEST, _DAY + day_before_last.date().isoformat()),
        (_MINUTE + last[:10], _MINUTE + last),
    ]


def _minute(time: datetime) -> str:
    with suppress(OverflowError):  # at either end of the calendar, the zone makes no difference
        time = time.astimezone(UTC) if time.tzinfo else time
    return time.isoformat()[:16]
