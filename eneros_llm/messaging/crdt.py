"""Values and counters that replicas can merge in any order, and that keep no history.

A key's value is the latest insert, plus the increments that this insert had not seen.

One loro document for all of it would grow with each write: cut to a shallow snapshot, it can no
longer merge with a replica that lacks what was cut. So each insert begins a document of its own,
a generation above the one that it replaces, and loro merges those of the same generation.
"""

import json
import secrets
from typing import Any, NamedTuple

from loro import ExportMode, LoroDoc, VersionVector
from pydantic import BaseModel, ConfigDict

from eneros_llm.domain import InputError, StateError, plain

SHARED_FORMAT = 1
MAX_KEY_CHARACTERS = 200
MAX_VALUE_BYTES = 65_536
MAX_INCREMENT = 1e9
_PARTS = 1_000_000
"""Sums are kept in whole millionths, so that their order does not matter."""


class _Insert(NamedTuple):
    generation: int
    document: bytes


class _Tally(NamedTuple):
    """All of one writer's increments to a key."""

    increments: int
    parts: int


class _Stamp(BaseModel):
    format: int


class _Payload(_Stamp):
    """What is stored and exported, as JSON: a whole replica, or one write to it."""

    model_config = ConfigDict(extra="forbid", ser_json_bytes="base64", val_json_bytes="base64")

    format: int = SHARED_FORMAT
    inserts: dict[str, _Insert] = {}
    tallies: dict[str, dict[str, _Tally]] = {}
    """By key, and then by writer."""


class Replica:
    def __init__(self) -> None:
        self._facts, self._writer = _Payload(), secrets.token_hex(8)

    def get(self, key: str, default: Any = None) -> Any:
        insert = self._facts.inserts.get(_valid_key(key))
        if not (insert or key in self._facts.tallies):
            return default
        value, seen = _content(insert) if insert else (0, 0)
        if not _is_number(value) or not (unseen := self._count(key) - seen):
            return value
        return value + unseen // _PARTS if unseen % _PARTS == 0 else value + unseen / _PARTS

    def insert(self, key: str, value: Any) -> bytes:
        """Returns the update, as `increment` does."""
        text = json.dumps([plain(value), self._count(_valid_key(key))], ensure_ascii=False)
        if len(text.encode()) > MAX_VALUE_BYTES:
            raise InputError(
                "A shared value is at most {most:,} bytes. Split it.", most=MAX_VALUE_BYTES
            )
        (document := _load()).get_map("insert").insert("content", text)
        generation = self._facts.inserts[key].generation if key in self._facts.inserts else 0
        self._facts.inserts[key] = insert = _Insert(generation + 1, _dump(document))
        return _encode(_Payload(inserts={key: insert}))

    def increment(self, key: str, amount: float) -> bytes:
        if not (_is_number(amount) and abs(amount) <= MAX_INCREMENT):
            raise InputError(
                "An increment is a number within ±{most:,.0f}, not {amount!r:.40}.",
                most=MAX_INCREMENT,
                amount=amount,
            )
        if not _is_number(value := self.get(key, 0)):
            raise InputError(
                "{key!r} holds {value!r:.40}, which cannot be incremented.", key=key, value=value
            )
        tallies = self._facts.tallies.setdefault(key, {})
        increments, parts = tallies.get(self._writer, (0, 0))
        tallies[self._writer] = tally = _Tally(increments + 1, parts + round(amount * _PARTS))
        return _encode(_Payload(tallies={key: {self._writer: tally}}))

    def export(self) -> bytes:
        return _encode(self._facts)

    def merge(self, update: bytes) -> bool:
        """Merges all of an update, or none if it is unreadable. Returns whether any was new."""
        theirs, ours, is_new = _decode(update), self._facts, False
        for key, insert in theirs.inserts.items():
            if (later := _merge_inserts(ours.inserts.get(key), insert)) is not ours.inserts.get(
                key
            ):
                ours.inserts[key], is_new = later, True
        for key, tallies in theirs.tallies.items():
            for writer, tally in tallies.items():
                if tally > (known := ours.tallies.setdefault(key, {})).get(writer, (0, 0)):
                    known[writer], is_new = tally, True
        return is_new

    def _count(self, key: str) -> int:
        return sum(tally.parts for tally in self._facts.tallies.get(key, {}).values())


def _merge_inserts(ours: _Insert | None, theirs: _Insert) -> _Insert:
    if not ours or ours.generation < theirs.generation:
        return theirs
    if ours.generation > theirs.generation:
        return ours
    before = (document := _load(ours.document)).len_ops
    document.import_(theirs.document)
    return ours if document.len_ops == before else _Insert(ours.generation, _dump(document))


def _content(insert: _Insert) -> tuple[Any, int]:
    """Returns an insert's value, and the sum of the increments that it had seen."""
    value, seen = json.loads(_load(insert.document).get_map("insert").get("content").value)
    return value, int(seen)


def _load(*saved: bytes) -> Any:
    document: Any = LoroDoc()  # type: ignore[no-untyped-call]
    document.import_batch([*saved])
    return document


def _dump(document: Any) -> bytes:
    return bytes(document.export(ExportMode.Updates(VersionVector())))  # type: ignore[no-untyped-call]


def _encode(facts: _Payload) -> bytes:
    return facts.model_dump_json().encode()


def _decode(update: bytes) -> _Payload:
    try:
        if (found := _Stamp.model_validate_json(update).format) > SHARED_FORMAT:
            raise StateError(
                "That shared state has format {found}, and this version of eneros_llm reads up to "
                "format {shared_format}. Upgrade eneros_llm.",
                found=found,
                shared_format=SHARED_FORMAT,
            )
        facts = _Payload.model_validate_json(update)
        for insert in facts.inserts.values():
            _content(insert)
    except BaseException as error:
        is_loros = type(error) is BaseException  # it raises the base class itself
        if is_loros or isinstance(error, ValueError | TypeError | AttributeError):
            raise InputError("That is not what a shared state exported. Export it anew.") from None
        raise
    return facts


def _valid_key(key: str) -> str:
    if not (isinstance(key, str) and 0 < len(key) <= MAX_KEY_CHARACTERS and key.isprintable()):
        raise InputError(
            "A key is a text of 1 to {most} printable characters, not {key!r:.60}.",
            most=MAX_KEY_CHARACTERS,
            key=key,
        )
    return key


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)
