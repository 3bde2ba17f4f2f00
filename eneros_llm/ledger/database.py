"""A versioned SQLite file, and its failures put in the user's terms."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from eneros_llm.domain import StateError

BUSY_SECS = 60


@contextmanager
def explained(path: Path | None) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        raise StateError(
            f"Cannot use {path or 'the scratch ledger'}: {error}. Check that the folder is "
            "writable and its disk has room, or restore the folder from a backup."
        ) from None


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
            raise StateError(
                f"{path} has format {found}, and this version of eneros_llm reads up to format "
                f"{version}. Upgrade eneros_llm."
            )
        db.execute("PRAGMA synchronous = FULL")
        if not found:
            db.execute("PRAGMA journal_mode = WAL")
            db.execute(f"PRAGMA user_version = {version:d}")
    return db
