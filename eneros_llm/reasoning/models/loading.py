"""Lets a program watch each model being loaded, which is no part of any agent's time."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

load_watchers: list[Callable[[bool], AbstractContextManager[None]]] = []
"""Each is entered around a load, and is told whether the model will run in this process."""


@contextmanager
def watched_load(*, is_local: bool) -> Iterator[None]:
    with ExitStack() as watching:
        for watcher in load_watchers:
            watching.enter_context(watcher(is_local))
        yield
