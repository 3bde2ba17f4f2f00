"""Takes back a state folder that was made for a command whose input then proved bad."""

import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from eneros_llm.domain import InputError, StateError
from eneros_llm.ledger import LEDGER_FILE, Ledger
from eneros_llm.site.opening import Choice


@contextmanager
def unmade_on_bad_input(choice: Choice) -> Iterator[None]:
    """Wraps a site from opening to closing. A folder with anything on its record always stays."""
    if not (folder := choice.folder) or choice.has_state:
        yield
        return
    made: list[Path] = []
    before = None
    with suppress(OSError):
        made = [path for path in (folder, *folder.parents) if not path.exists()]
        before = set() if made else set(folder.iterdir())
    try:
        yield
    except InputError:
        with suppress(OSError, StateError):
            if before is not None and choice.has_state and _is_unused(folder):
                for path in set(folder.iterdir()) - before:
                    if path.name == "locks":
                        shutil.rmtree(path)
                    elif path.suffix == ".sqlite":
                        path.unlink()
                for path in made:
                    path.rmdir()
        raise


def _is_unused(folder: Path) -> bool:
    with closing(Ledger(folder)) as ledger, ledger.transaction(write=False) as tx:
        only_adopted = len(tx.entries(None, 2)) <= 1
    # SQLite removes its log when the last connection closes, so a log means another process.
    return only_adopted and not (folder / f"{LEDGER_FILE}-wal").exists()
