"""The ledger's tables for memory. Chroma only indexes them, so an index can always be rebuilt."""

import json
import sqlite3
from collections.abc import Iterable
from typing import Any

from eneros_llm.domain import Case

MEMORY_TABLES = """
CREATE TABLE IF NOT EXISTS cases (id INTEGER PRIMARY KEY AUTOINCREMENT, source TEXT UNIQUE,
                                  body TEXT, warns INTEGER);
CREATE TABLE IF NOT EXISTS windows (seq INTEGER PRIMARY KEY, agent TEXT, item TEXT);
CREATE TABLE IF NOT EXISTS phrasings (request TEXT PRIMARY KEY, call TEXT);
CREATE INDEX IF NOT EXISTS cases_that_warn ON cases (id) WHERE warns;
CREATE INDEX IF NOT EXISTS windows_by_agent ON windows (agent, seq);
"""


class Memories:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def add(self, case: Case, *, warns: bool = False) -> Case:
        """Ids only ever rise. A source's earlier case is kept, and returned."""
        self._db.execute(
            "INSERT OR IGNORE INTO cases (source, body, warns) VALUES (?, ?, ?)",
            (case.source, case.model_dump_json(exclude={"id"}), warns),
        )
        if case.source:
            return self._cases("source = ?", case.source)[0]
        return self._cases("id = last_insert_rowid()")[0]

    def remove(self, case_id: int) -> None:
        self._db.execute("DELETE FROM cases WHERE id = ?", [case_id])

    def mark_as_warnings(self, ids: Iterable[int]) -> None:
        self._db.executemany("UPDATE cases SET warns = 1 WHERE id = ?", [[each] for each in ids])

    def is_empty(self) -> bool:
        return not self._db.execute("SELECT 1 FROM cases LIMIT 1").fetchone()

    def count_stored(self) -> int:
        """Those that are read from files are not counted."""
        query = "SELECT count(*) FROM cases WHERE source IS NULL OR source NOT GLOB 'file:*'"
        return int(self._db.execute(query).fetchone()[0])

    def after(self, case_id: int) -> list[Case]:
        return self._cases("id > ?", case_id)

    def with_ids(self, ids: Iterable[int]) -> list[Case]:
        return self._cases("id IN (SELECT value FROM json_each(?))", json.dumps(list(ids)))

    def from_files(self) -> list[Case]:
        return self._cases("source GLOB 'file:*'")

    def latest_stored(self, most: int) -> list[Case]:
        stored = "SELECT id FROM cases WHERE source IS NULL OR source NOT GLOB 'file:*'"
        return self._cases(f"id IN ({stored} ORDER BY id DESC LIMIT ?)", most)

    def warnings(self) -> list[Case]:
        return self._cases("warns")

    def _cases(self, where: str, *keys: object) -> list[Case]:
        rows = self._db.execute(f"SELECT id, body FROM cases WHERE {where} ORDER BY id", keys)
        return [Case(id=case_id, **json.loads(body)) for case_id, body in rows]

    def window(self, agent: str, length: int) -> list[str]:
        query = "SELECT item FROM windows WHERE agent = ? ORDER BY seq DESC LIMIT ?"
        return [item for (item,) in self._db.execute(query, (agent, length))][::-1]

    def extend_window(self, agent: str, items: Iterable[str], length: int) -> None:
        rows = [(agent, item) for item in items]
        self._db.executemany("INSERT INTO windows (agent, item) VALUES (?, ?)", rows)
        self._db.execute(
            "DELETE FROM windows WHERE agent = ?1 AND seq <= "
            "(SELECT seq FROM windows WHERE agent = ?1 ORDER BY seq DESC LIMIT 1 OFFSET ?2)",
            (agent, length),
        )

    def put_phrasing(self, request: str, call: dict[str, Any]) -> None:
        self._db.execute("REPLACE INTO phrasings VALUES (?, ?)", (request, json.dumps(call)))

    def phrasings(self, most: int) -> dict[str, dict[str, Any]]:
        query = "SELECT request, call FROM phrasings ORDER BY rowid DESC LIMIT ?"
        return {request: json.loads(call) for request, call in self._db.execute(query, [most])}
