"""Notices that a database's files have been moved, deleted or replaced while it is open.

SQLite goes on writing to the files that it opened, even once no name leads to them.
"""

import os
import sqlite3
from collections.abc import Callable
from pathlib import Path

from eneros_llm.domain import StateError
from eneros_llm.ledger.database import DamageError

_ENDINGS = ("", "-wal", "-shm")
_FULL_LOG_BYTES = 1000 * 4096
"""SQLite's default: it copies a log into its database at 1,000 pages."""


class OpenFiles:
    def __init__(
        self,
        db: sqlite3.Connection,
        path: Path | None,
        is_intact: Callable[[], bool] = lambda: True,
    ) -> None:
        """With no path the database is in memory. `is_intact` checks what SQLite itself cannot."""
        self._db, self._is_intact = db, is_intact
        names = [f"{path}{ending}" for ending in _ENDINGS] if path else []
        self._seen = {name: found for name in names if (found := _status(name))}

    def require_in_place(self) -> dict[str, os.stat_result]:
        """Raises a StateError unless each name leads to the file that was opened."""
        now = {}
        for name, seen in self._seen.items():
            if not ((found := _status(name)) and os.path.samestat(found, seen)):
                raise replaced(name)
            now[name] = found
        return now

    def require_whole(self) -> None:
        """Also looks for a file that was overwritten in place. The caller holds the connection."""
        now = self.require_in_place()
        if now and self._was_touched(now) and not self._is_sound():
            raise replaced(next(iter(now)))
        self._seen = now

    def _was_touched(self, now: dict[str, os.stat_result]) -> bool:
        """SQLite shrinks no file that is in use, and writes the main one only from a full log."""
        (main, *logs), (earlier, *_) = now.values(), self._seen.values()
        if main.st_mtime_ns != earlier.st_mtime_ns:
            is_due = any(log.st_size >= _FULL_LOG_BYTES for log in logs)
            if not is_due or main.st_mtime_ns < earlier.st_mtime_ns:
                return True
        return any(found.st_size < self._seen[name].st_size for name, found in now.items())

    def _is_sound(self) -> bool:
        """Another program may only have compacted it."""
        try:
            self._db.execute("PRAGMA shrink_memory")  # or it would check its own cache
            with self._db:
                self._db.execute("BEGIN")
                found = self._db.execute("PRAGMA integrity_check(1)").fetchall()
                return found == [("ok",)] and self._is_intact()
        except (sqlite3.DatabaseError, DamageError):
            return False


def replaced(path: object) -> StateError:
    return StateError(
        "{path} has been moved, deleted or replaced since the site was opened, so nothing more "
        "can be kept in it. Close the site, or stop the command, and open its folder again.",
        path=path,
    )


def _status(name: str) -> os.stat_result | None:
    try:
        return os.stat(name)  # noqa: PTH116, as it runs in every transaction
    except (FileNotFoundError, NotADirectoryError):
        return None
