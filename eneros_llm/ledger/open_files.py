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
        """Watches the files of `path`, if any. `is_intact` checks what SQLite itself cannot."""
        self._db, self._is_intact = db, is_intact
        names = [f"{path}{ending}" for ending in _ENDINGS] if path else []
        self._seen = {name: found for name in names if (found := _stat(name))}

    def require_in_place(self) -> dict[str, os.stat_result]:
        """Raises a StateError unless each name leads to the file that was opened."""
        now = {}
        for name, seen in self._seen.items():
            if not ((found := _stat(name)) and os.path.samestat(found, seen)):
                raise replaced_error(name)
            now[name] = found
        return now

    def require_intact(self) -> None:
        """Raises also if a file was overwritten in place. The caller holds the connection."""
        now = self.require_in_place()
        if now and self._changed_outside(now) and not self._is_sound():
            raise replaced_error(next(iter(now)))
        self._seen = now

    def _changed_outside(self, now: dict[str, os.stat_result]) -> bool:
        """Whether a file shrank, or the main one changed with no full log. SQLite does neither."""
        (main, *logs), (earlier, *_) = now.values(), self._seen.values()
        if main.st_mtime_ns != earlier.st_mtime_ns:
            is_due = any(log.st_size >= _FULL_LOG_BYTES for log in logs)
            if not is_due or main.st_mtime_ns < earlier.st_mtime_ns:
                return True
        return any(found.st_size < self._seen[name].st_size for name, found in now.items())

    def _is_sound(self) -> bool:
        """Whether the contents are sound, as another program may only have compacted the file."""
        try:
            self._db.execute("PRAGMA shrink_memory")  # or it would check its own cache
            with self._db:
                self._db.execute("BEGIN")
                found = self._db.execute("PRAGMA integrity_check(1)").fetchall()
                return found == [("ok",)] and self._is_intact()
        except (sqlite3.DatabaseError, DamageError):
            return False


def replaced_error(path: object) -> StateError:
    return StateError(
        "{path} has been moved, deleted or replaced since the site was opened, so nothing more "
        "can be kept in it. Close the site, or stop the command, and open its folder again.",
        path=path,
    )


def _stat(name: str) -> os.stat_result | None:
    try:
        return os.stat(name)  # noqa: PTH116, as it runs in every transaction
    except (FileNotFoundError, NotADirectoryError):
        return None
