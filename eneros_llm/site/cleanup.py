"""Removes a state folder that was made for a command whose input then proved bad."""

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from eneros_llm.domain import InputError, StateError
from eneros_llm.ledger import CHECKPOINT_FILE, LEDGER_FILE, Ledger, folder_lock
from eneros_llm.site.opening import SiteSpec


@contextmanager
def removed_on_bad_input(spec: SiteSpec) -> Iterator[None]:
    """Wraps a site from opening to closing. A folder with anything on its record always stays."""
    if not (folder := spec.folder) or spec.has_state:
        yield
        return
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        yield
    except InputError:
        with suppress(OSError, StateError):
            if spec.has_state and _remove_if_unused(folder):
                for path in (folder / "locks", *made):
                    path.rmdir()
        raise


def _remove_if_unused(folder: Path) -> bool:
    with folder_lock(folder):
        if is_unused := _is_unused(folder):
            for name in (CHECKPOINT_FILE, LEDGER_FILE, "locks/chroma"):
                (folder / name).unlink(missing_ok=True)
            if sys.platform != "win32":  # there it cannot go while held, and goes on release
                (folder / "locks" / "folder").unlink(missing_ok=True)
    return is_unused


def _is_unused(folder: Path) -> bool:
    with closing(Ledger(folder)) as ledger, ledger.transaction(write=False) as tx:
        holds_more = not tx.memories.is_empty() or tx.updates.after(0)
        only_adopted = len(tx.entries(None, 2)) <= 1 and not holds_more
    # SQLite removes its log when the last connection closes, so a log means another process.
    return only_adopted and not (folder / f"{LEDGER_FILE}-wal").exists()
