"""Makes a retried node propose what its first attempt did, so that nothing is executed twice."""

from functools import lru_cache
from typing import Any, TypeVar

from langgraph.runtime import get_runtime

T = TypeVar("T")


def as_first_asked(asked: T) -> T:
    """Returns what this call asked in the earliest attempt at the current node that got to it."""
    info = get_runtime().execution_info
    if not (info and info.node_first_attempt_time):
        return asked
    attempts = _attempts(info.task_id, info.node_first_attempt_time)
    calls = attempts.setdefault(info.node_attempt, [])
    earlier = (each[len(calls)] for each in attempts.values() if len(each) > len(calls))
    calls.append(first := next(earlier, asked))
    return first


@lru_cache(maxsize=1024)
def _attempts(task: str, began: float) -> dict[int, list[Any]]:
    """Holds the calls of each attempt at one task."""
    return {}
