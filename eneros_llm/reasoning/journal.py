"""Collects the events of one step, within bounds, and adds them to its run's journal."""

import json
import secrets
import threading
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from pydantic_core import to_json

from eneros_llm.domain import EventKind, Proposal, RunEvent, Verdict
from eneros_llm.i18n import Text, capitalised

MAX_EVENTS = 1000
"""A run keeps this many events, and counts the rest."""
MAX_TEXT_CHARACTERS = 8000
MAX_RESULT_BYTES = 100_000
MAX_JOURNAL_BYTES = 1_000_000
"""Past this size a journal keeps no more results, and past twice this no more events."""
_FIELDS_BYTES = 8000
_MOST_LINES = 100
_MOST_KEYS = 50
"""A mapping with more keys than this is a table by element, and is cut as a list is."""


class StepJournal:
    """The events of one taking of a step. Any thread may read them while it is under way."""

    def __init__(self) -> None:
        self.id = secrets.token_hex(4)
        self.left_out = 0
        self._events: dict[object, dict[str, Any]] = {}
        self._count = self._result_bytes = 0
        self._lock = threading.Lock()

    def __bool__(self) -> bool:
        return bool(self._events)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        with self._lock:
            return iter([*self._events.values()])

    def __contains__(self, key: object) -> bool:
        return key in self._events

    def note(self, kind: EventKind, key: object = None, **fields: Any) -> None:
        """Adds an event, or gives more fields to the one that was noted under the same key."""
        fields = {name: _bounded_field(name, value) for name, value in fields.items()}
        with self._lock:
            if key in self._events:
                self._events[key] = self._events[key] | fields
            elif len(self._events) >= MAX_EVENTS:
                self.left_out += 1
            else:
                self._count += 1
                time = datetime.now(UTC).isoformat(timespec="microseconds")
                event = {"id": f"{self.id}-{self._count}", "time": time, "kind": kind}
                self._events[event["id"] if key is None else key] = event | fields

    def note_result(self, kind: EventKind, key: object, result: object, **fields: Any) -> None:
        """Notes an event as `note` does, with as much of a result as there is room for."""
        room = min(MAX_RESULT_BYTES, MAX_JOURNAL_BYTES - self._result_bytes)
        kept, is_cut = _bounded_data(result, room)
        self._result_bytes += len(to_json(kept))
        self.note(kind, key, **fields, result=kept, is_cut=is_cut)

    def note_draft(self, proposal: Proposal, verdict: Verdict) -> None:
        """Notes a dry run, unless it only repeats the step's latest one."""
        actions = [*map(capitalised, verdict.shown(proposal).actions())]
        drafts = [each for each in self if each["kind"] == "drafted"]
        if not drafts or drafts[-1]["actions"] != _bounded_field("actions", actions):
            after = verdict.margins[-1:] if verdict.decision != "rejected" else ()
            said = Text("It would leave {margins}.", margins=after[0]) if after else ""
            found = {"status": verdict.decision, "reasons": verdict.reasons, "text": said}
            self.note("drafted", actions=actions, **found)

    def forget(self, key: object) -> None:
        with self._lock:
            self._events.pop(key, None)

    def forget_words(self, answer: str) -> None:
        """Drops the model's last words if they have passed the checks, and begin the answer."""
        with self._lock:
            words = [(key, e["text"]) for key, e in self._events.items() if e["kind"] == "wrote"]
        if words and answer.startswith(words[-1][1]):
            self.forget(words[-1][0])

    def extend(self, other: "StepJournal") -> None:
        with self._lock:
            self._events |= {event["id"]: event for event in other}
            self.left_out += other.left_out

    def events(self, agent: str, step: str) -> list[RunEvent]:
        return [RunEvent(**{"agent": agent, "step": step} | each) for each in self]

    def added_to(self, journal: Mapping[str, Any], agent: str, step: str) -> dict[str, Any]:
        """Returns a run's stored journal with this step's events in it."""
        events, size = [*journal.get("events", ())], journal.get("bytes", 0)
        left_out = journal.get("left_out", 0) + self.left_out
        for event in self.events(agent, step):
            if event.kind == "asked" and any(each["kind"] == "asked" for each in events):
                continue  # each of a run's first steps is given the request
            if event.result and size >= MAX_JOURNAL_BYTES:
                event = event.model_copy(update={"result": {}, "is_cut": True})
            if len(events) >= MAX_EVENTS or size >= 2 * MAX_JOURNAL_BYTES:
                left_out += 1
                continue
            events.append(stored := event.model_dump(mode="json", exclude_defaults=True))
            size += len(to_json(stored))
        steps = [*journal.get("steps", ()), self.id]
        return {"events": events, "bytes": size, "left_out": left_out, "steps": steps}


def _bounded_field(name: str, value: Any) -> Any:
    if name == "fields":
        return _bounded_data(value, _FIELDS_BYTES)[0]
    if name in ("actions", "reasons"):
        rest = len(value) - _MOST_LINES
        more = [Text("and {count} more", count=rest)] if rest > 0 else []
        return [*map(_clipped, value[:_MOST_LINES]), *more]
    return _clipped(value) if isinstance(value, str) else value


def _clipped(text: str) -> str:
    """Returns a text of a bounded length, with its Chinese and without half characters."""

    def clip(words: str) -> str:
        kept = words[:MAX_TEXT_CHARACTERS].encode(errors="replace").decode()
        return kept + "…" * (len(words) > MAX_TEXT_CHARACTERS)

    return Text.pair(clip(text), clip(text.zh)) if isinstance(text, Text) else clip(text)


def _bounded_data(data: object, most_bytes: int) -> tuple[dict[str, Any], bool]:
    """Returns the data as a JSON object whose lists are cut to fit, and whether any was cut."""

    def encoded(value: object) -> bytes:
        text = json.dumps(value, ensure_ascii=False, skipkeys=True, default=str)
        return text.encode(errors="replace")

    text = encoded(data if isinstance(data, Mapping) else {"result": data})
    whole = json.loads(text, parse_constant=lambda _: None)
    if len(text) <= most_bytes:
        return whole, False
    most = 1000
    while most and len(encoded(_shortened(whole, most))) > most_bytes:
        most = most * 2 // 3
    return _shortened(whole, most) if most else {}, True


def _shortened(value: Any, most: int) -> Any:
    if isinstance(value, dict):
        pairs = [*value.items()][: max(most, _MOST_KEYS)]
        return {key: _shortened(each, most) for key, each in pairs}
    if isinstance(value, list):
        return [_shortened(each, most) for each in value[:most]]
    return value[: MAX_TEXT_CHARACTERS // 4] if isinstance(value, str) else value
