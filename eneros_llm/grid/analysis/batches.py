"""Cuts a study of many states into batches, and shares them among the cores."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

from eneros_llm.grid.model.snapshot import Snapshot

Batch = TypeVar("Batch")
Digest = TypeVar("Digest")

_BATCH_READINGS = 400_000


def batch_size(grid: Snapshot) -> int:
    """Returns how many states to solve together, which bounds the memory that a study takes."""
    return max(_BATCH_READINGS // len(grid.network.limits.rows), 16) if grid.case else 8


def on_every_core(work: Callable[[Batch], Digest], batches: Iterable[Batch]) -> Iterator[Digest]:
    """Yields what `work` gives for each batch, in order."""
    context = copy_context()  # so that the pool's threads give way when their caller must
    with ThreadPoolExecutor(_cores()) as pool:
        yield from pool.map(lambda batch: context.copy().run(work, batch), batches)


def _cores() -> int:
    allowed = getattr(os, "sched_getaffinity", None)
    return len(allowed(0)) if allowed else os.cpu_count() or 1
