"""The ledger's tables for memory. Chroma only indexes them, so an index can always be rebuilt."""

import json
from collections.abc import Iterable
from typing import Any

from eneros_llm.domain import Case
from eneros_llm.i18n import Text
from eneros_llm.ledger.database import LedgerTable, decoding

MEMORY_TABLES = """
CREATE TABLE IF NOT EXISTS cases (id {serial}, source TEXT UNIQUE, body TEXT, warns INTEGER);
CREATE TABLE IF NOT EXISTS windows (seq {serial}, agent TEXT, step TEXT, item TEXT);
CREATE TABLE IF NOT EXISTS phrasings (request TEXT, call TEXT{rowid});
CREATE INDEX IF NOT EXISTS cases_that_warn ON cases (id) WHERE warns = 1;
CREATE INDEX IF NOT EXISTS windows_by_agent ON windows (agent, seq);
"""
_NO_STEP = "-"
_PHRASINGS = 200


class Memories(LedgerTable):
    def add(self, case: Case, *, warns: bool = False) -> Case:
        """Stores a case under a higher id than any before, or returns its source's earlier one."""
        if case.source and (kept := self._cases("source = ?", case.source)):
            return kept[0]
        added = self._db.execute(
            "INSERT INTO cases (source, body, warns) VALUES (?, ?, ?) RETURNING id",
            (case.source, case.model_dump_json(exclude={"id"}), int(warns)),
        )
        return self.with_ids(added.fetchall()[0])[0]

    def remove(self, case_id: int) -> None:
        self._db.execute("DELETE FROM cases WHERE id = ?", [case_id])

    def is_empty(self) -> bool:
        return not self._db.execute("SELECT 1 FROM cases LIMIT 1").fetchone()

    def has_any_for(self, agent: str | None) -> bool:
        """Tells whether any case is this agent's or everyone's. With no agent, any case counts."""
        if not agent:
            return not self.is_empty()
        rows = self._db.execute("SELECT body FROM cases")
        with decoding(Text("a case")):
            return any(json.loads(body).get("agent") in (agent, None, "") for (body,) in rows)

    def count_stored(self) -> int:
        """Counts the cases, apart from those that are read from files."""
        query = "SELECT count(*) FROM cases WHERE source IS NULL OR source NOT LIKE 'file:%'"
        return int(self._db.execute(query).fetchone()[0])

    def after(self, case_id: int) -> list[Case]:
        return self._cases("id > ?", case_id)

    def newest_up_to(self, case_id: int) -> Case | None:
        found = self._cases("id = (SELECT max(id) FROM cases WHERE id <= ?)", case_id)
        return next(iter(found), None)

    def with_ids(self, ids: Iterable[int]) -> list[Case]:
        listed = "".join(f", {each:d}" for each in ids if isinstance(each, int))
        return self._cases(f"id IN (NULL{listed})")

    def from_files(self) -> list[Case]:
        return self._cases("source LIKE 'file:%'")

    def latest_stored(self, most: int) -> list[Case]:
        stored = "SELECT id FROM cases WHERE source IS NULL OR source NOT LIKE 'file:%'"
        return self._cases(f"id IN ({stored} ORDER BY id DESC LIMIT ?)", most)

    def warnings(self) -> list[Case]:
        return self._cases("warns = 1")

    def _cases(self, where: str, *keys: object) -> list[Case]:
        rows = self._db.execute(f"SELECT id, body FROM cases WHERE {where} ORDER BY id", keys)
        with decoding(Text("a case")):
            return [Case(id=case_id, **json.loads(body)) for case_id, body in rows]

    def window(self, agent: str, length: int, step: str | None) -> list[Any]:
        """Returns an agent's latest items, without those of an earlier try at `step`."""
        query = "SELECT item FROM windows WHERE agent = ? AND step <> ? ORDER BY seq DESC LIMIT ?"
        rows = self._db.execute(query, (agent, step or "", length))
        with decoding(Text("an agent's window")):
            return [json.loads(item) for (item,) in rows][::-1]

    def extend_window(
        self, agent: str, items: Iterable[str], length: int, step: str | None
    ) -> None:
        """Appends the items. A `step` that is taken again after a crash replaces its own."""
        if step:
            self._db.execute("DELETE FROM windows WHERE agent = ? AND step = ?", (agent, step))
        rows = [(agent, step or _NO_STEP, item) for item in items]
        self._db.executemany("INSERT INTO windows (agent, step, item) VALUES (?, ?, ?)", rows)
        self._db.execute(
            "DELETE FROM windows WHERE agent = ? AND seq <= "
            "(SELECT seq FROM windows WHERE agent = ? ORDER BY seq DESC LIMIT 1 OFFSET ?)",
            (agent, agent, length),
        )

    def put_phrasing(self, request: str, call: dict[str, Any]) -> None:
        self._db.execute("DELETE FROM phrasings WHERE request = ?", [request])
        self._db.execute("INSERT INTO phrasings VALUES (?, ?)", (request, json.dumps(call)))
        latest = "SELECT rowid FROM phrasings ORDER BY rowid DESC LIMIT ?"
        self._db.execute(f"DELETE FROM phrasings WHERE rowid NOT IN ({latest})", [_PHRASINGS])

    def phrasings(self) -> dict[str, dict[str, Any]]:
        rows = self._db.execute("SELECT request, call FROM phrasings ORDER BY rowid DESC")
        with decoding(Text("a phrasing")):
            return {request: json.loads(call) for request, call in rows}
