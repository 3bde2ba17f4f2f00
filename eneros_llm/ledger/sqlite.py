"""A SQLite file of the state folder. It appears whole or not at all."""

import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from eneros_llm.domain import StateError
from eneros_llm.i18n import Text
from eneros_llm.ledger.database import BUSY_SECS, CLOSED, DamageError, Format, Sql, too_new_error
from eneros_llm.ledger.folder import LEDGER_FILE, explain_errors, folder_lock, has_record
from eneros_llm.ledger.open_files import OpenFiles, replaced_error
from eneros_llm.ledger.verifying import check_audit

Fill = Callable[[sqlite3.Connection], None]

_LATEST_ENTRY = "SELECT seq, hash FROM audit ORDER BY seq DESC LIMIT 1"
_TYPES = {
    "serial": "INTEGER PRIMARY KEY AUTOINCREMENT",
    "blob": "BLOB",
    "rowid": "",
    "clustered": " WITHOUT ROWID",
}


class SqliteFile:
    def __init__(self, folder: Path | None, first: Callable[[Sql], None] | None = None) -> None:
        """Opens the ledger's file, or one in memory with no folder. A new one gets `first`."""
        self._path = folder / LEDGER_FILE if folder else None
        self._first, self._lock, self._closed = first, threading.Lock(), False
        self._last_written: tuple[int, str] | None = None
        """The number and the hash of the audit's latest entry, at this connection's last write."""

    def prepare(self, format: Format) -> None:
        def fill(db: sqlite3.Connection) -> None:
            if self._path and has_record(self._path.parent):
                raise DamageError(Text("it is missing from a folder that has been used"))
            db.executescript(f"BEGIN; {format.tables.format(**_TYPES)}")
            with db:
                if self._first:
                    self._first(db)

        self._db, self._version = connect(self._path, format, fill), format.version
        self._files = OpenFiles(self._db, self._path, lambda: check_audit(self._db).intact)

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[Sql]:
        with self._lock, explain_errors(self._path):
            if self._closed:
                raise StateError(CLOSED)
            self._files.require_intact()
            with self._db:
                self._db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                if write:  # a newer version may have upgraded it since it was opened
                    format_of(self._db, self._path, self._version)
                    self._require_own_entries()
                yield self._db
                written = self._db.execute(_LATEST_ENTRY).fetchone() if write else None
            if write:
                self._last_written = written
                self._files.require_intact()

    def check(self) -> None:
        with explain_errors(self._path):
            self._files.require_in_place()
            if self._lock.acquire(blocking=False):  # whoever holds it is checking too
                try:
                    self._files.require_intact()
                    self._require_own_entries()
                finally:
                    self._lock.release()

    def _require_own_entries(self) -> None:
        """Raises if its last written entry is gone, as after a restore through SQLite."""
        if last := self._last_written:
            query = "SELECT 1 FROM audit WHERE seq = ? AND hash = ?"
            if not self._db.execute(query, last).fetchall():
                raise replaced_error(self._path)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._db.close()


def connect(path: Path | None, format: Format, fill: Fill) -> sqlite3.Connection:
    """Open a file in this version's format, or a database in memory. `fill` makes a new one."""
    if not path:
        _stamp(db := _open(":memory:"), format, fill)
        return db
    with explain_errors(path), folder_lock(path.parent), ExitStack() as undo:
        if not path.exists():
            _create(path, format, fill)
        if not path.stat().st_size:  # SQLite would take it for a new one, and delete its log
            raise DamageError(Text("it is empty"))
        undo.callback((db := _open(path)).close)
        if (found := format_of(db, path, format.version)) < format.version:
            _upgrade(db, path, format, found)
        db.execute("PRAGMA synchronous = FULL")
        db.execute("PRAGMA fullfsync = ON")  # or macOS leaves a commit in the drive's own cache
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("PRAGMA user_version").fetchall()  # opens the log, which shows others our use
        undo.pop_all()
    return db


def _open(path: Path | str) -> sqlite3.Connection:
    return sqlite3.connect(path, timeout=BUSY_SECS, isolation_level=None, check_same_thread=False)


def _stamp(db: sqlite3.Connection, format: Format, fill: Fill) -> None:
    fill(db)
    db.execute(f"PRAGMA user_version = {format.version:d}")


def format_of(db: sqlite3.Connection, path: Path | None, version: int) -> int:
    found: int = db.execute("PRAGMA user_version").fetchone()[0]
    if found > version:
        raise too_new_error(path, found, version)
    if found < 1:
        raise DamageError(Text("it carries no format's number"))
    return found


def _create(path: Path, format: Format, fill: Fill) -> None:
    with closing(_open(":memory:")) as new:
        _stamp(new, format, fill)
        _save(new, path)


def _upgrade(db: sqlite3.Connection, path: Path, format: Format, found: int) -> None:
    """Applies all upgrades or none, and keeps a copy of the old file beside it."""
    _save(db, path.with_name(f"{path.name}.format-{found}"))
    with db:
        db.execute("BEGIN IMMEDIATE")
        format.upgrade(db, found)
        db.execute(f"PRAGMA user_version = {format.version:d}")


def _save(db: sqlite3.Connection, path: Path) -> None:
    draft = path.with_name(f"{path.name}.draft")
    # SQLite would apply an earlier file's log to the new one.
    for name in (draft.name, path.name):
        for ending in ("-journal", "-wal", "-shm"):
            path.with_name(name + ending).unlink(missing_ok=True)
    draft.unlink(missing_ok=True)
    try:
        with closing(_open(draft)) as copy:
            db.backup(copy)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
