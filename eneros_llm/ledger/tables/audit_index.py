"""The index by which the audit is searched. It is derived from the audit, and is not hashed.

A run is known here by the number of its first entry, and an entry with no run by its own. For
each term and each batch of entries, a row lists the runs that have that term. A search marks the
runs of each condition in an array, so its time does not depend on how its words combine.
"""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eneros_llm.domain import AuditEntry
from eneros_llm.ledger.database import LedgerTable, Sql
from eneros_llm.ledger.search_terms import ANY, NOTABLE, AuditQuery, Condition, exactly, terms_of

BATCH = 256
"""Entries are indexed this many at a time, and a search reads those since the last batch."""
# Terms are bytes, so that no collation of the server's decides what lies in a range.
AUDIT_INDEX_TABLES = """
CREATE TABLE IF NOT EXISTS audit_terms (term BYTEA, last_seq BIGINT, runs BYTEA,
                                        PRIMARY KEY (term, last_seq)){clustered};
"""
_NUMBER = np.dtype("<u4")
_COLUMNS = tuple(AuditEntry.model_fields)


class Matches(NamedTuple):
    """The first entries of the runs that a search found, oldest first."""

    every: NDArray[np.intp]
    notable: NDArray[np.intp]
    """Those that are more than routine: not time steps, estimates or runs that did nothing."""


def add_audit_index(db: Sql) -> None:
    clustered = " WITHOUT ROWID" if isinstance(db, sqlite3.Connection) else ""
    db.execute(AUDIT_INDEX_TABLES.format(clustered=clustered))
    AuditIndex(db).catch_up()


class AuditIndex(LedgerTable):
    def catch_up(self) -> None:
        """Indexes each whole batch of entries that is not yet indexed."""
        indexed = self._last_indexed()
        for after in range(indexed, self._last_entry() - BATCH + 1, BATCH):
            rows = [
                (term, after + BATCH, runs)
                for term, runs in sorted(self._postings(after, after + BATCH).items())
            ]
            self._db.executemany("INSERT INTO audit_terms VALUES (?, ?, ?)", rows)

    def search(self, query: AuditQuery) -> Matches:
        conditions, last = query.conditions(), self._last_entry()
        latest = self._postings(self._last_indexed(), last)

        def meeting(condition: Condition) -> NDArray[np.bool_]:
            lists: list[bytes] = []
            for low, high in ((_encoded(a), _encoded(b)) for a, b in condition):
                rows = self._db.execute(
                    "SELECT runs FROM audit_terms WHERE term BETWEEN ? AND ?", (low, high)
                )
                lists += [runs for (runs,) in rows.fetchall()]
                lists += [runs for term, runs in latest.items() if low <= term <= high]
            runs, marked = np.frombuffer(b"".join(lists), _NUMBER), np.zeros(last + 1, np.bool_)
            marked[runs[runs <= last]] = True
            return marked

        found = np.ones(last + 1, np.bool_)
        for condition in conditions or [[exactly(ANY)]]:
            if found.any():
                found &= meeting(condition)
        notable = found & meeting([exactly(NOTABLE)]) if found.any() else found
        return Matches(np.flatnonzero(found), np.flatnonzero(notable))

    def _last_entry(self) -> int:
        return int(self._db.execute("SELECT MAX(seq) FROM audit").fetchone()[0] or 0)

    def _last_indexed(self) -> int:
        query = "SELECT MAX(last_seq) FROM audit_terms WHERE term = ?"
        return int(self._db.execute(query, [_encoded(ANY)]).fetchone()[0] or 0)

    def _postings(self, after: int, until: int) -> dict[bytes, bytes]:
        """Returns the runs of each term among these entries, as they are stored."""
        query = "SELECT * FROM audit WHERE seq > ? AND seq <= ? ORDER BY seq"
        entries = [*map(_readable, self._db.execute(query, (after, until)).fetchall())]
        firsts = self._first_entries({entry.run for entry in entries if entry.run})
        terms = defaultdict[int, set[str]](set)
        for entry in entries:
            terms[firsts.get(entry.run, entry.seq)] |= terms_of(entry)
        runs = defaultdict[str, bytes](bytes)
        for first, own in terms.items():
            number = first.to_bytes(_NUMBER.itemsize, "little")
            for term in own:
                runs[term] += number
        return {_encoded(term): numbers for term, numbers in runs.items()}

    def _first_entries(self, runs: set[str]) -> dict[str | None, int]:
        if not runs:
            return {}
        among = ", ".join("?" * len(runs))
        query = f"SELECT run, MIN(seq) FROM audit WHERE run IN ({among}) GROUP BY run"
        return dict(self._db.execute(query, [*runs]).fetchall())


def _encoded(term: str) -> bytes:
    return term.encode(errors="replace")


def _readable(row: Sequence[Any]) -> AuditEntry:
    """Reads as much of an entry as can be read, since a damaged one must not stop a write."""
    cells, detail = dict(zip(_COLUMNS, row, strict=True)), {}
    with suppress(TypeError, ValueError):
        detail = dict(json.loads(cells["detail"]))
    cells.update(time=str(cells["time"]), detail=detail)
    return AuditEntry.model_construct(**cells)
