"""Notes the user's files that a worker reads, so that an edit of one makes its cases run anew."""

import hashlib
import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from eneros_llm.domain import is_library_file


class FilesRead:
    """Collects, for each team, the files below the working folder that were opened to read."""

    def __init__(self) -> None:
        self._folder = f"{Path.cwd()}{os.sep}"
        self._by_team: dict[bytes, set[str]] = {}
        self._current: set[str] | None = None
        sys.addaudithook(self._note)

    def begin(self, team: bytes) -> None:
        self._current = self._by_team.setdefault(team, set())

    def end(self) -> dict[str, str]:
        """Returns the digests of the team's files, and of each module of the user's so far."""
        opened, self._current = {*(self._current or ())}, None
        modules = (vars(each).get("__file__") for each in [*sys.modules.values()] if each)
        own = (each for each in {*opened, *modules} if each and not is_library_file(each))
        return _digests(each for each in own if not each.endswith((".pyc", ".pickle")))

    def _note(self, event: str, given: tuple[Any, ...]) -> None:
        if event == "open" and self._current is not None and not isinstance(given[0], int):
            path = os.path.abspath(os.fsdecode(given[0]))  # noqa: PTH100, as it must not open
            if path.startswith(self._folder) and not given[2] & (os.O_WRONLY | os.O_RDWR):
                self._current.add(path)


def are_unchanged(digests: Mapping[str, str]) -> bool:
    return _digests(digests) == digests


def _digests(paths: Iterable[str]) -> dict[str, str]:
    files = (path for path in map(Path, sorted(paths)) if path.is_file())
    return {str(path): _digest(path) for path in files}


def _digest(path: Path) -> str:
    """A large file, such as a model's weights, is known by its size and its time."""
    about = path.stat()
    if about.st_size > 10_000_000:
        return f"{about.st_size} {about.st_mtime_ns}"
    return hashlib.sha256(path.read_bytes()).hexdigest()[:24]
