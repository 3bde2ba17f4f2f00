"""Tells the user's own code from that of libraries, to say where it has raised."""

import os
import sysconfig
import traceback
from functools import cache
from pathlib import Path

from eneros_llm.domain.errors import cause_of


def is_library_file(path: str) -> bool:
    """Tells whether a file is Python's own, an installed package's or this framework's."""
    return path.startswith(_library_folders()) or "site-packages" in path


def cause_and_place(error: BaseException) -> str:
    """Returns the error's cause, with the last line of the user's own that it came through."""
    frames = reversed(traceback.extract_tb(error.__traceback__))
    own = next((each for each in frames if not is_library_file(each.filename)), None)
    return f"{cause_of(error)} ({Path(own.filename).name}:{own.lineno})" if own else cause_of(error)


@cache
def _library_folders() -> tuple[str, ...]:
    standard = (sysconfig.get_path(key) for key in ("stdlib", "purelib", "platlib"))
    return (*standard, "<frozen", f"{Path(__file__).parents[1]}{os.sep}")
