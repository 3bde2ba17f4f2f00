"""The durable record of a site. All access is inside a transaction."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from eneros_llm.concurrency import uninterrupted
from eneros_llm.domain import AuditEntry, EntryKind, PlantState, Proposer
from eneros_llm.i18n import Text, with_chinese
from eneros_llm.ledger.database import DamageError, Database, Sql, decoding
from eneros_llm.ledger.records import (
    AuditCheck,
    Permit,
    RunRecord,
    StoredGrid,
    chain_hash,
    text_hash,
)
from eneros_llm.ledger.schema import LEDGER
from eneros_llm.ledger.sqlite import SqliteFile
from eneros_llm.ledger.tables.audit_index import BATCH, AuditIndex
from eneros_llm.ledger.tables.counts import Bookmarks, UpdateTable, Usage
from eneros_llm.ledger.tables.holds import Holds
from eneros_llm.ledger.tables.idempotency import IdempotencyKeys
from eneros_llm.ledger.tables.memories import Memories
from eneros_llm.ledger.tables.precedence import Precedence
from eneros_llm.ledger.tables.telemetry import Telemetry
from eneros_llm.ledger.tables.time_steps import TimeSteps
from eneros_llm.ledger.verifying import check_audit, find_mismatch, find_plant_mismatch

_MILESTONE_REVISIONS = 50
_ALL = 2**62
_REVISION, _PLANT = Text("the plant's revision"), Text("the plant's state")


class Ledger:
    def __init__(
        self, place: "Path | Database | None", first: Callable[["Transaction"], None] | None = None
    ) -> None:
        """Opens it in a folder, on a server or else in memory. A new file begins with `first`."""
        if place is None or isinstance(place, Path):
            place = SqliteFile(place, (lambda db: first(Transaction(db))) if first else None)
        self._db, self._is_checked = place, False
        place.prepare(LEDGER)

    @contextmanager
    def transaction(self, *, write: bool = True) -> Iterator["Transaction"]:
        """Opens an atomic transaction. Writers take turns, across threads and processes."""
        with uninterrupted(), self._db.transaction(write=write) as db:
            if write and not self._is_checked:
                # A damaged record can still be read and verified, but nothing is built on it.
                if problem := find_mismatch(db):
                    raise DamageError(problem)
                self._is_checked = True
            yield Transaction(db)

    def check_files(self) -> None:
        """Raises a StateError if its files are not those that it opened. It waits for no writer."""
        if isinstance(self._db, SqliteFile):
            self._db.check()

    def close(self) -> None:
        self._db.close()


class Transaction:
    """The ledger's queries, on a database on which a transaction has begun."""

    def __init__(self, db: Sql) -> None:
        self.db = db
        self.memories, self.updates, self.usage = Memories(db), UpdateTable(db), Usage(db)
        self.holds, self.precedence, self.bookmarks = Holds(db), Precedence(db), Bookmarks(db)
        self.idempotency, self.time_steps = IdempotencyKeys(db), TimeSteps(db)
        self.telemetry, self.audit_index = Telemetry(db), AuditIndex(db)

    def grid(self) -> StoredGrid | None:
        row = self.db.execute("SELECT name, fingerprint, net FROM grid").fetchone()
        return StoredGrid(*row) if row else None

    def adopt(self, grid: StoredGrid, actor: str) -> None:
        """Start the record of a new site."""
        self.db.execute("INSERT INTO grid VALUES (?, ?, ?)", grid)
        self.db.execute("INSERT INTO head VALUES (0, '', 0, '')")
        self.advance(PlantState(), "opened", actor, None, grid=grid.name, digest=grid.digest())

    def revision(self) -> int:
        with decoding(_REVISION):
            return int(self.db.execute("SELECT revision FROM head").fetchone()[0])

    def plant(self) -> PlantState:
        return _plant(self.db.execute("SELECT plant FROM head").fetchone())

    def milestone(self, revision: int) -> PlantState:
        """Returns the last state saved up to a revision. The audit has the changes since."""
        query = "SELECT plant FROM milestones WHERE revision <= ? ORDER BY revision DESC"
        row = self.db.execute(f"{query} LIMIT 1", [revision]).fetchone()
        return _plant(row) if row else PlantState()

    def advance(
        self, plant: PlantState, kind: EntryKind, actor: str, run: str | None, **detail: Any
    ) -> None:
        """Move to the plant's next revision. There is no way to do so without an audit entry."""
        if problem := find_plant_mismatch(self.db):  # or the new entry would vouch for the damage
            raise DamageError(problem)
        text = plant.model_dump_json()
        self.db.execute("UPDATE head SET revision = ?, plant = ?", (plant.status.revision, text))
        if (revision := plant.status.revision) % _MILESTONE_REVISIONS == 0:
            self.db.execute("DELETE FROM milestones WHERE revision = ?", [revision])
            self.db.execute("INSERT INTO milestones VALUES (?, ?)", (revision, text))
        self.record(kind, actor, run, **detail, plant=text_hash(text))

    def record(self, kind: EntryKind, actor: str, run: str | None, **detail: Any) -> None:
        revision, seq, last = self.db.execute("SELECT revision, entries, hash FROM head").fetchone()
        time = datetime.now(UTC).isoformat(timespec="milliseconds")
        row = (seq + 1, time, revision, run, actor, kind, to_json(with_chinese(detail)).decode())
        link = chain_hash(last, row)
        self.db.execute("INSERT INTO audit VALUES (?, ?, ?, ?, ?, ?, ?, ?)", (*row, link))
        self.db.execute("UPDATE head SET entries = ?, hash = ?", (seq + 1, link))
        self.idempotency.begin(seq + 1)
        if (seq + 1) % BATCH == 0:
            self.audit_index.catch_up()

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
        return _entries(self.db.execute(query, [*values.values(), *kinds, most]).fetchall()[::-1])

    def entries_between(self, first: int, last: int) -> list[AuditEntry]:
        """Returns the entry that made each of these revisions."""
        made = "SELECT MIN(seq) FROM audit WHERE revision BETWEEN ? AND ? GROUP BY revision"
        query = f"SELECT * FROM audit WHERE seq IN ({made}) ORDER BY seq"
        return _entries(self.db.execute(query, (first, last)).fetchall())

    def verify(self) -> AuditCheck:
        return check_audit(self.db)

    def put_permit(self, permit: Permit) -> None:
        place = permit.place
        self.db.execute(
            "INSERT INTO permits VALUES (?, ?, ?, ?, ?) "
            "ON CONFLICT (id) DO UPDATE SET state = excluded.state, body = excluded.body",
            (permit.id, place.thread, place.run, permit.state, permit.model_dump_json()),
        )

    def permit(self, permit_id: str) -> Permit | None:
        return next(iter(self._permits("id", permit_id)), None)

    def permits_of(self, thread: str) -> list[Permit]:
        return self._permits("thread", thread)

    def waiting_permits(self) -> list[Permit]:
        return self._permits("state", "waiting")

    def instructed_permits(self) -> list[Permit]:
        return self._permits("state", "instructed")

    def _permits(self, column: str, key: str) -> list[Permit]:
        query = f"SELECT body FROM permits WHERE {column} = ? ORDER BY rowid"
        with decoding(Text("a permit")):
            return [Permit.model_validate_json(body) for (body,) in self.db.execute(query, [key])]

    def put_run(self, run: RunRecord) -> None:
        """Stores a run in a new row, so that runs are listed by their latest update."""
        self.db.execute("DELETE FROM runs WHERE id = ?", [run.id])
        self.db.execute(
            "INSERT INTO runs VALUES (?, ?, ?, ?, ?)",
            (run.id, run.thread, run.workflow, run.status, run.model_dump_json()),
        )

    def run(self, run_id: str) -> RunRecord | None:
        """Returns a run. One that has been pruned is read from the audit, and has no thread."""
        if listed := self._runs("id = ?", run_id):
            return listed[0]
        if not (run_id and (ended := self.entries(run_id, kinds=["ended"]))):
            return None
        status = ended[0].detail["status"]
        return RunRecord(id=run_id, thread="", workflow=ended[0].actor, status=status)

    def starter(self, run_id: str) -> Proposer | None:
        """Returns the supervised agent or the caller that started a run, if one did."""
        started = (entry.detail.get("starter") for entry in self.entries(run_id, kinds=["started"]))
        return next((Proposer(**starter) for starter in started if starter), None)

    def unfinished_runs(self) -> list[RunRecord]:
        return self._runs("status IS NULL")

    def unfinished_run_on(self, thread: str) -> RunRecord | None:
        return next(iter(self._runs("status IS NULL AND thread = ?", thread)), None)

    def run_on(self, thread: str) -> RunRecord | None:
        """Returns a thread's run, for a thread that has only one."""
        return next(iter(self._runs("thread = ?", thread)), None)

    def superseded_by(self, run: RunRecord) -> list[RunRecord]:
        """Returns the unfinished runs on a new run's thread, except those that run beside it."""
        earlier = self._runs("status IS NULL AND thread = ?", run.thread)
        return [e for e in earlier if not run.parent_step or e.parent_step != run.parent_step]

    def unfinished_runs_of(self, actor: str, workflow: str) -> list[RunRecord]:
        by = "SELECT actor FROM audit WHERE run = runs.id AND kind = 'started'"
        return self._runs(f"status IS NULL AND workflow = ? AND ({by}) = ?", workflow, actor)

    def old_runs(self, kept: int) -> dict[str, str]:
        """Returns the ended runs before the latest `kept`, each with its thread.

        Those on a thread that is in use stay, as their permits tell a late yes from a new one.
        """
        busy = "SELECT thread FROM runs WHERE status IS NULL"
        query = f"SELECT id, thread FROM runs WHERE thread NOT IN ({busy}) ORDER BY rowid DESC"
        return dict(self.db.execute(f"{query} LIMIT ? OFFSET ?", (_ALL, kept)).fetchall())

    def retire(self, run_ids: Iterable[str]) -> None:
        rows = [[each] for each in run_ids]
        self.db.executemany("DELETE FROM permits WHERE run = ? AND state != 'instructed'", rows)
        self.db.executemany("DELETE FROM runs WHERE id = ?", rows)

    def _runs(self, where: str, *keys: str) -> list[RunRecord]:
        rows = self.db.execute(f"SELECT body FROM runs WHERE {where} ORDER BY rowid", keys)
        with decoding(Text("a run")):
            return [RunRecord.model_validate_json(body) for (body,) in rows]


def _plant(row: Any) -> PlantState:
    with decoding(_PLANT):
        return _decoded_plant(row[0])


@lru_cache(2)
def _decoded_plant(text: str) -> PlantState:
    """A revision is read several times, and a state never changes, so one object serves them."""
    return PlantState.model_validate_json(text)


def _entries(rows: list[Any]) -> list[AuditEntry]:
    with decoding(Text("an entry of the audit, which `eneros audit verify` names,")):
        cells = [dict(zip(AuditEntry.model_fields, row, strict=True)) for row in rows]
        return [AuditEntry(**{**c, "detail": json.loads(c["detail"])}) for c in cells]
