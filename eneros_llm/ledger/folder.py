"""The state folder: its lock, and what to tell the user when it cannot be used."""

import errno
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from eneros_llm.domain import LedgerLostError, StateError, os_cause
from eneros_llm.i18n import Text, joined
from eneros_llm.ledger.database import BUSY_SECS, DamageError

LEDGER_FILE = "ledger.sqlite"
CHECKPOINT_FILE = "checkpoints.sqlite"

_GO_ON = Text("Nothing that was done is lost, and `eneros resume` then finishes what was begun.")
_NO_ROOM = {sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR}, {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}
_NO_ACCESS = {sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PERM}


def has_record(folder: Path) -> bool:
    """Whether a site was kept here, even if its ledger is lost, so it is never begun again."""
    with explain_errors(folder):
        return any(
            (folder / n).exists() for n in (LEDGER_FILE, f"{LEDGER_FILE}-wal", CHECKPOINT_FILE)
        )


def folder_lock(folder: Path) -> AbstractContextManager[object]:
    """Returns the reentrant lock for making, upgrading, opening or removing a database."""
    return FileLock(folder / "locks" / "folder", timeout=BUSY_SECS, is_singleton=True)


@contextmanager
def explain_errors(path: Path | None) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, DamageError, OSError, UnicodeDecodeError) as error:
        raise _state_error(path or Text("the scratch copy"), error) from None


def _state_error(path: Path | Text, error: Exception) -> StateError:
    """Returns the error to show, which is a LedgerLostError if a later try may succeed."""
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    cause = os_cause(error)
    if code == sqlite3.SQLITE_BUSY or isinstance(error, Timeout):
        return LedgerLostError(
            "Another process has kept {path} locked for {busy_secs} s. Wait for it, or end it. "
            "{go_on}",
            path=path,
            busy_secs=BUSY_SECS,
            go_on=_GO_ON,
        )
    if code in _NO_ROOM[0] or getattr(error, "errno", None) in _NO_ROOM[1]:
        return LedgerLostError(
            "Cannot write {path}: its disk is full or failing ({cause}). Make room on it. {go_on}",
            path=path,
            cause=cause,
            go_on=_GO_ON,
        )
    if isinstance(error, NotADirectoryError | FileExistsError):
        return StateError(
            "Cannot use {path}: a file stands where a folder should. Name a folder.", path=path
        )
    if code in _NO_ACCESS or isinstance(error, OSError):
        return StateError(
            "Cannot use {path}: it is read-only or out of reach ({cause}). Make the folder and "
            "its files writable, or work on a copy of it.",
            path=path,
            cause=cause,
        )
    told = Text(
        "{path} is damaged: {cause:.200}. Keep a copy, and restore the folder from a backup.",
        path=path,
        cause=cause,
    )
    if isinstance(path, Path) and path.name == CHECKPOINT_FILE:
        mend = Text("Or remove this file: only conversations and unfinished runs go with it.")
        told = joined((told, mend))
    return StateError(told)
