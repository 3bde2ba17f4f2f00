"""Keeps each result within what an MCP client takes, and serves the rest of one that was cut."""

import secrets
import threading
from bisect import bisect_right
from collections import OrderedDict
from itertools import accumulate
from typing import Any

from eneros_llm.domain import InputError
from eneros_llm.server.mcp.cutting import cut_to, parts_cut, pointer_to, size_of

MOST_BYTES = 16_000
"""A result goes out twice, as text and as structured content, and a client may count both."""
_NOTE_BYTES = 2500
_ROOM_BYTES = MOST_BYTES - _NOTE_BYTES
_MOST_SENTENCE_BYTES = 3000
_MOST_KEPT = 16
_HOW = (
    "This result is not whole. For the rest of a part, call get_rest with this id, the part's "
    "path, and its `shown` as the offset. Read all of a plan's changes before you propose them."
)


class Results:
    """Bounds results, and keeps the latest that were cut, so that no study has to run again."""

    def __init__(self) -> None:
        self._kept, self._lock = OrderedDict[str, Any](), threading.Lock()

    def bounded(self, data: Any) -> Any:
        """Returns the data whole if it fits, and otherwise cut, with a note under `_cut`."""
        if size_of(data) <= MOST_BYTES:
            return data
        whole, id = data if isinstance(data, dict) else {"result": data}, secrets.token_hex(4)
        with self._lock:
            self._kept[id] = whole
            if len(self._kept) > _MOST_KEPT:
                self._kept.popitem(last=False)
        shown = cut_to(whole, _ROOM_BYTES)
        return _note(id, [*parts_cut(whole, shown, "")]) | shown

    def page(self, id: str, path: str, offset: int) -> dict[str, Any]:
        """Returns as much as fits of one part of a result that was cut, from `offset` on."""
        part = self._part(id, path)
        if not isinstance(part, dict | list | str):
            return {"total": 1, "next_offset": None, "value": part}
        items: Any = [*part.items()] if isinstance(part, dict) else part
        ahead = items[offset : offset + _ROOM_BYTES]
        count = max(_count_within(ahead, _ROOM_BYTES), 1)
        value = dict(ahead[:count]) if isinstance(part, dict) else ahead[:count]
        note = {}
        if count == 1 and size_of(value) > _ROOM_BYTES:  # one item alone is too large
            key, item = ahead[0] if isinstance(part, dict) else (offset, ahead[0])
            shown = cut_to({str(key): item}, _ROOM_BYTES).get(str(key), type(item)())
            note = _note(id, [*parts_cut(item, shown, pointer_to(path, key))])
            value = {key: shown} if isinstance(part, dict) else [shown]
        following = offset + count if offset + count < len(part) else None
        return note | {"total": len(part), "next_offset": following, "value": value}

    def _part(self, id: str, path: str) -> Any:
        with self._lock:
            if id not in self._kept:
                raise InputError("No result is kept under {id!r:.40}. Call its tool again.", id=id)
            self._kept.move_to_end(id)
            part = self._kept[id]
        try:
            for step in path.removeprefix("/").split("/") if path else ():
                key: Any = step.replace("~1", "/").replace("~0", "~")
                part = part[int(key) if isinstance(part, list) else key]
        except (LookupError, TypeError, ValueError):
            raise InputError(
                "The result has no part {path!r:.80}. Give a path that `_cut` lists.", path=path
            ) from None
        return part


def bounded_text(text: str) -> str:
    """Returns the text of an error or an outcome, cut if it is very long."""
    kept = text.encode(errors="replace")[:_MOST_SENTENCE_BYTES].decode(errors="ignore")
    left_out = len(text) - len(kept)
    return f"{kept}... ({left_out:,} more characters are left out.)" if left_out else text


def _note(id: str, parts: list[dict[str, Any]]) -> dict[str, Any]:
    parts.sort(key=lambda part: part["path"].count("/"))
    count = _count_within(parts, _NOTE_BYTES - 2 * len(_HOW))
    more = {"parts_not_listed": len(parts) - count} if count < len(parts) else {}
    return {"_cut": {"id": id, "how": _HOW, "parts": parts[:count], **more}}


def _count_within(items: Any, most_bytes: int) -> int:
    """Returns how many of the leading items, or of a text's characters, fit in JSON of a size."""
    extra = -len('""') if isinstance(items, str) else len(",")
    return bisect_right([*accumulate(size_of(item) + extra for item in items)], most_bytes)
