"""What the ledger needs of a database, and the SQLite file that is its default."""

import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, Protocol

from eneros_llm.domain import StateError

BUSY_SECS = 60
CLOSED = "The site is closed. Use it inside its `with` block."
_TYPES = {"serial": "INTEGER PRIMARY KEY AUTOINCREMENT", "blob": "BLOB", "rowid": ""}


class DamageError(Exception):
    """A row cannot be read. The database adds where it is, and the mend."""


class Sql(Protocol):
    """Queries keep to what SQLite and PostgreSQL share, with `?` for each value."""

    def execute(self, query: str, values: Sequence[Any] = (), /) -> Any: ...

    def executemany(self, query: str, rows: Iterable[Sequence[Any]], /) -> Any: ...


class Database(Protocol):
    def prepare(self, tables: str, version: int) -> None:
        """`{serial}` is a rising key, `{blob}` bytes, and `{rowid}` the order of insertion."""

    def transaction(self, *, write: bool) -> AbstractContextManager[Sql]:
        """All or nothing. Writers take turns, across threads and processes."""

    def close(self) -> None: ...


class SqliteFile:
    def __init__(self, path: Path | None) -> None:
        """With no path, it lives in memory."""
        self._path, self._lock, self._closed = path, threading.Lock(), False

    def prepare(self, tables: str, version: int) -> None:
        self._db = connect(self._path, version)
        with explained(self._path):
            self._db.executescript(f"BEGIN IMMEDIATE; {tables.format(**_TYPES)} COMMIT;")

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[Sql]:
        with self._lock, explained(self._path):
            if self._closed:
                raise StateError(CLOSED)
            self._db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            with self._db:
                yield self._db

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._db.close()


@contextmanager
def explained(path: Path | None) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, DamageError, OSError) as error:
        raise StateError(
            f"Cannot use {path or 'the scratch ledger'}: {error}. Check that the folder is "
            "writable and its disk has room, or restore the folder from a backup."
        ) from None


def too_new(what: object, found: int, version: int) -> StateError:
    return StateError(
        f"{what} has format {found}, and this version of eneros_llm reads up to format "
        f"{version}. Upgrade eneros_llm."
    )


def connect(path: Path | None, version: int) -> sqlite3.Connection:
    """Open a file, or a database in memory, and stamp a new one with its format's version."""
    with explained(path):
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
        db = sqlite3.connect(
            path or ":memory:", timeout=BUSY_SECS, isolation_level=None, check_same_thread=False
        )
        (found,) = db.execute("PRAGMA user_version").fetchone()
        if found > version:
            db.close()
            raise too_new(path, found, version)
        db.execute("PRAGMA synchronous = FULL")
        if not found:
            db.execute("PRAGMA journal_mode = WAL")
            db.execute(f"PRAGMA user_version = {version:d}")
    return db
