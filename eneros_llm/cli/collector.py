"""Paces Python's garbage collector, which by default takes a third of a short command's time."""

import gc

_WHILE_STARTING, _AT_WORK = 2_000_000, 50_000
"""How many new objects begin a collection. Imports make nearly a million, and few are garbage."""


def postpone_collection() -> None:
    gc.set_threshold(_WHILE_STARTING)


def resume_collection() -> None:
    """Ends the postponement, if there is one. What has been loaded is never gone through."""
    if gc.get_threshold()[0] == _WHILE_STARTING:
        gc.freeze()
        gc.set_threshold(_AT_WORK)
