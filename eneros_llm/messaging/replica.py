"""Values and counters in a loro document, which replicas can merge in any order.

A key's value is the latest insert, plus the increments that this insert had not seen.
"""

import json
from typing import Any

from loro import ExportMode, LoroDoc

from eneros_llm.domain import InputError, plain

MAX_KEY_CHARACTERS = 200
MAX_VALUE_BYTES = 65_536
MAX_INCREMENT = 1e9
_PARTS = 1_000_000
"""A counter is a float. It holds whole millionths, so that the order of sums does not matter."""


class Replica:
    def __init__(self) -> None:
        self._doc: Any = LoroDoc()  # type: ignore[no-untyped-call]
        self._values: Any = self._doc.get_map("values")
        self._counted = self._doc.get_map("counted")

    def get(self, key: str, default: Any = None) -> Any:
        inserted, count = self._values.get(_checked(key)), self._count(key)
        if inserted is None and count is None:
            return default
        value, seen = json.loads(inserted.value) if inserted else (0, 0)
        if not _is_number(value) or not (unseen := (count or 0) - seen):
            return value
        return value + unseen // _PARTS if unseen % _PARTS == 0 else value + unseen / _PARTS

    def insert(self, key: str, value: Any) -> bytes:
        """Returns the update, as `increment` does."""
        text = json.dumps([plain(value), self._count(_checked(key)) or 0], ensure_ascii=False)
        if len(text.encode()) > MAX_VALUE_BYTES:
            raise InputError(f"A shared value is at most {MAX_VALUE_BYTES:,} bytes. Split it.")
        before = self._doc.oplog_vv
        # loro drops an insert that repeats its value, which could then lose to an older one.
        if key in self._values:
            self._values.delete(key)
        self._values.insert(key, text)
        return self._since(before)

    def increment(self, key: str, amount: float) -> bytes:
        if not (_is_number(amount) and abs(amount) <= MAX_INCREMENT):
            raise InputError(
                f"An increment is a number within ±{MAX_INCREMENT:,.0f}, not {amount!r:.40}."
            )
        if not _is_number(value := self.get(key, 0)):
            raise InputError(f"{key!r} holds {value!r:.40}, which cannot be incremented.")
        before = self._doc.oplog_vv
        self._counted.insert(key, True)
        self._counter(key).increment(round(amount * _PARTS))
        return self._since(before)

    def export(self) -> bytes:
        return bytes(self._doc.export(ExportMode.Snapshot()))

    def merge(self, update: bytes) -> None:
        try:
            self._doc.import_(update)
        except BaseException as error:  # loro raises the base class itself
            if type(error) not in (BaseException, TypeError):
                raise
            raise InputError(f"That is not what a shared state exported: {error!s:.100}") from None

    def take_from(self, other: "Replica") -> bytes | None:
        """Merges it. Returns the update, if it had anything that this one lacked."""
        before = self._doc.oplog_vv
        self.merge(other.export())
        return None if before.includes_vv(self._doc.oplog_vv) else self._since(before)

    def _since(self, version: Any) -> bytes:
        self._doc.commit()
        return bytes(self._doc.export(ExportMode.Updates(version)))

    def _count(self, key: str) -> int | None:
        return round(self._counter(key).value) if key in self._counted else None

    def _counter(self, key: str) -> Any:
        # Only a counter at the document's root is the same counter on every replica.
        return self._doc.get_counter(f"n{key.encode().hex()}")


def _checked(key: str) -> str:
    if not (isinstance(key, str) and 0 < len(key) <= MAX_KEY_CHARACTERS and key.isprintable()):
        raise InputError(
            f"A key is a text of 1 to {MAX_KEY_CHARACTERS} printable characters, not {key!r:.60}."
        )
    return key


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)
