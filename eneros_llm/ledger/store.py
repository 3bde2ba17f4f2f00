"""The durable record of a site. All access is inside a transaction."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from pydantic_core import to_json

from eneros_llm.domain import AuditEntry, EntryKind, PlantState, Proposer
from eneros_llm.ledger.counts import COUNT_TABLES, Updates, Usage
from eneros_llm.ledger.database import DamageError, Database, Sql, SqliteFile
from eneros_llm.ledger.holds import HOLD_TABLES, Holds
from eneros_llm.ledger.memories import MEMORY_TABLES, Memories
from eneros_llm.ledger.precedence import PRECEDENCE_TABLES, Precedence
from eneros_llm.ledger.receipts import RECEIPT_TABLES, Receipts
from eneros_llm.ledger.records import (
    AuditCheck,
    Permit,
    RunRecord,
    chain_hash,
)
from eneros_llm.pacing import uninterrupted

LEDGER_FORMAT = 1
LEDGER_FILE = "ledger.sqlite"
_MILESTONE_REVISIONS = 50
_ALL, _PAGE = 2**62, 5000

_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS grid (name TEXT, fingerprint TEXT, net TEXT);
CREATE TABLE IF NOT EXISTS head (revision BIGINT, plant TEXT, entries BIGINT, hash TEXT);
CREATE TABLE IF NOT EXISTS audit (seq INTEGER PRIMARY KEY, time TEXT, revision INTEGER, run TEXT,
                                  actor TEXT, kind TEXT, detail TEXT, hash TEXT);
CREATE TABLE IF NOT EXISTS permits (id TEXT PRIMARY KEY, thread TEXT, state TEXT,
                                    body TEXT{{rowid}});
CREATE TABLE IF NOT EXISTS runs (id TEXT PRIMARY KEY, thread TEXT, workflow TEXT,
                                 status TEXT{{rowid}});
CREATE TABLE IF NOT EXISTS milestones (revision INTEGER PRIMARY KEY, plant TEXT);
CREATE INDEX IF NOT EXISTS audit_by_run ON audit (run);
CREATE INDEX IF NOT EXISTS audit_by_revision ON audit (revision);
CREATE INDEX IF NOT EXISTS permits_by_thread ON permits (thread);
CREATE INDEX IF NOT EXISTS permits_by_state ON permits (state);
CREATE INDEX IF NOT EXISTS runs_unfinished ON runs (thread) WHERE status IS NULL;
{MEMORY_TABLES}
{COUNT_TABLES}
{RECEIPT_TABLES}
{HOLD_TABLES}
{PRECEDENCE_TABLES}
"""
TABLES = tuple(re.findall(r"CREATE TABLE IF NOT EXISTS (\w+)", _SCHEMA))


class StoredGrid(NamedTuple):
    name: str
    fingerprint: str
    net: str
    """pandapower JSON."""

    def digest(self) -> str:
        return hashlib.sha256(json.dumps(self).encode()).hexdigest()


class Ledger:
    def __init__(self, place: "Path | Database | None") -> None:
        """In a folder, on a server or, with neither, in memory."""
        if place is None or isinstance(place, Path):
            place = SqliteFile(place and place / LEDGER_FILE)
        self._db = place
        place.prepare(_SCHEMA, LEDGER_FORMAT)

    @contextmanager
    def transaction(self, *, write: bool = True) -> Iterator["Transaction"]:
        """All or nothing. Writers take turns, across threads and processes."""
        with uninterrupted(), self._db.transaction(write=write) as db:
            yield Transaction(db)

    def close(self) -> None:
        self._db.close()


class Transaction:
    def __init__(self, db: Sql) -> None:
        self._db = db
        self.memories, self.updates, self.usage = Memories(db), Updates(db), Usage(db)
        self.receipts, self.holds, self.precedence = Receipts(db), Holds(db), Precedence(db)

    def grid(self) -> StoredGrid | None:
        row = self._db.execute("SELECT name, fingerprint, net FROM grid").fetchone()
        return StoredGrid(*row) if row else None

    def adopt(self, grid: StoredGrid, actor: str) -> None:
        """Start the record of a new site."""
        self._db.execute("INSERT INTO grid VALUES (?, ?, ?)", grid)
        self._db.execute("INSERT INTO head VALUES (0, '', 0, '')")
        self.advance(PlantState(), "opened", actor, None, grid=grid.name, digest=grid.digest())

    def revision(self) -> int:
        return int(self._db.execute("SELECT revision FROM head").fetchone()[0])

    def plant(self) -> PlantState:
        return _plant(self._db.execute("SELECT plant FROM head").fetchone()[0])

    def milestone(self, revision: int) -> PlantState:
        """The last state that was kept up to a revision. The audit tells the way from there."""
        query = "SELECT plant FROM milestones WHERE revision <= ? ORDER BY revision DESC"
        row = self._db.execute(f"{query} LIMIT 1", [revision]).fetchone()
        return _plant(row[0]) if row else PlantState()

    def advance(
        self, plant: PlantState, kind: EntryKind, actor: str, run: str | None, **detail: Any
    ) -> None:
        """Move to the plant's next revision. There is no way to do so without an audit entry."""
        text = plant.model_dump_json()
        self._db.execute("UPDATE head SET revision = ?, plant = ?", (plant.status.revision, text))
        if (revision := plant.status.revision) % _MILESTONE_REVISIONS == 0:
            self._db.execute("DELETE FROM milestones WHERE revision = ?", [revision])
            self._db.execute("INSERT INTO milestones VALUES (?, ?)", (revision, text))
        self.record(kind, actor, run, **detail, plant=_sha256(text))

    def record(self, kind: EntryKind, actor: str, run: str | None, **detail: Any) -> None:
        revision, seq, last = self._db.execute(
            "SELECT revision, entries, hash FROM head"
        ).fetchone()
        time = datetime.now(UTC).isoformat(timespec="milliseconds")
        row = (seq + 1, time, revision, run, actor, kind, to_json(detail).decode())
        link = chain_hash(last, row)
        self._db.execute("INSERT INTO audit VALUES (?, ?, ?, ?, ?, ?, ?, ?)", (*row, link))
        self._db.execute("UPDATE head SET entries = ?, hash = ?", (seq + 1, link))
        self.receipts.begin(seq + 1)

    def entries(
        self,
        run: str | None = None,
        last: int | None = None,
        kinds: Sequence[EntryKind] = (),
        *,
        actor: str | None = None,
        after: int = 0,
        until: int | None = None,
    ) -> list[AuditEntry]:
        given = {"seq >": after, "seq <=": until, "run =": run or None, "actor =": actor or None}
        values = {f"{test} ?": value for test, value in given.items() if value is not None}
        tests = [*values, *[f"kind IN ({', '.join('?' * len(kinds))})"] * bool(kinds)]
        query = f"SELECT * FROM audit WHERE {' AND '.join(tests)} ORDER BY seq DESC LIMIT ?"
        most = _ALL if last is None or last < 0 else min(last, _ALL)
        return _entries(self._db.execute(query, [*values.values(), *kinds, most]).fetchall()[::-1])

    def entries_between(self, first: int, last: int) -> list[AuditEntry]:
        """The entry that made each of these revisions."""
        made = "SELECT MIN(seq) FROM audit WHERE revision BETWEEN ? AND ? GROUP BY revision"
        query = f"SELECT * FROM audit WHERE seq IN ({made}) ORDER BY seq"
        return _entries(self._db.execute(query, (first, last)).fetchall())

    def verify(self) -> AuditCheck:
        plant, entries, head = self._db.execute("SELECT plant, entries, hash FROM head").fetchone()
        problem = self._first_problem(plant, entries, head)
        return AuditCheck(intact=problem is None, entries=entries, head=head, problem=problem)

    def _first_problem(self, plant: str, entries: int, head: str) -> str | None:
        seq, previous = 0, ""
        vouched: dict[str, Any] = {}
        for *row, link in self._whole_audit():
            seq += 1
            if row[0] != seq:
                return f"entry {seq} is missing"
            if link != chain_hash(previous, tuple(row)):
                return f"entry {seq} was edited"
            previous = link
            vouched |= json.loads(row[-1])
        if (seq, previous) != (entries, head):
            return f"the audit ends at entry {seq}, and should end at entry {entries}"
        grid = self.grid()
        if not grid or vouched.get("digest") != grid.digest():
            return "the stored grid is not the one that the audit began with"
        if vouched.get("plant") != _sha256(plant):
            return "the plant's state was changed without an audit entry"
        return None

    def _whole_audit(self) -> Iterator[Sequence[Any]]:
        query, after = "SELECT * FROM audit WHERE seq > ? ORDER BY seq LIMIT ?", -_ALL
        while page := self._db.execute(query, (after, _PAGE)).fetchall():
            yield from page
            after = page[-1][0]

    def put_permit(self, permit: Permit) -> None:
        self._db.execute(
            "INSERT INTO permits VALUES (?, ?, ?, ?) "
            "ON CONFLICT (id) DO UPDATE SET state = excluded.state, body = excluded.body",
            (permit.id, permit.place.thread, permit.state, permit.model_dump_json()),
        )

    def permit(self, permit_id: str) -> Permit | None:
        return next(iter(self._permits("id", permit_id)), None)

    def permits_of(self, thread: str) -> list[Permit]:
        return self._permits("thread", thread)

    def waiting_permits(self) -> list[Permit]:
        return self._permits("state", "waiting")

    def _permits(self, column: str, key: str) -> list[Permit]:
        query = f"SELECT body FROM permits WHERE {column} = ? ORDER BY rowid"
        return [Permit.model_validate_json(body) for (body,) in self._db.execute(query, [key])]

    def put_run(self, run: RunRecord) -> None:
        self._db.execute(
            "INSERT INTO runs VALUES (?, ?, ?, ?) "
            "ON CONFLICT (id) DO UPDATE SET status = excluded.status",
            (run.id, run.thread, run.workflow, run.status),
        )

    def run(self, run_id: str) -> RunRecord | None:
        return next(iter(self._runs("id = ?", run_id)), None)

    def starter(self, run_id: str) -> Proposer | None:
        """The supervised agent or the visitor that started a run, if one did."""
        started = (entry.detail.get("starter") for entry in self.entries(run_id, kinds=["started"]))
        return next((Proposer(**starter) for starter in started if starter), None)

    def unfinished_runs(self) -> list[RunRecord]:
        return self._runs("status IS NULL")

    def unfinished_runs_of(self, actor: str, workflow: str) -> list[RunRecord]:
        started = "SELECT 1 FROM audit WHERE run = runs.id AND kind = 'started' AND actor = ?"
        return self._runs(
            f"status IS NULL AND workflow = ? AND EXISTS ({started})", workflow, actor
        )

    def _runs(self, where: str, *keys: str) -> list[RunRecord]:
        query = f"SELECT id, thread, workflow, status FROM runs WHERE {where} ORDER BY rowid"
        rows = self._db.execute(query, keys)
        return [RunRecord(**dict(zip(RunRecord.model_fields, row, strict=True))) for row in rows]


def _plant(text: str) -> PlantState:
    try:
        return PlantState.model_validate_json(text)
    except ValueError:
        raise DamageError("the plant's state is damaged") from None


def _entries(rows: list[Any]) -> list[AuditEntry]:
    cells = [dict(zip(AuditEntry.model_fields, row, strict=True)) for row in rows]
    try:
        return [AuditEntry(**{**c, "detail": json.loads(c["detail"])}) for c in cells]
    except (TypeError, ValueError):
        raise DamageError("the audit is damaged; see `eneros audit verify`") from None


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
