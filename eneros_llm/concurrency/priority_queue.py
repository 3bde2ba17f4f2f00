"""A queue by priority that also knows who has waited longest."""

import heapq
from collections import deque
from itertools import count
from time import monotonic
from typing import Any, Generic, TypeVar

T = TypeVar("T")

OVERDUE_SECS = 1.0
_RANK, _SINCE, _ITEM = 0, 2, 3


class PriorityQueue(Generic[T]):
    """A heap and a queue of the same entries. One taken from either stays blank in the other."""

    def __init__(self) -> None:
        self._by_rank: list[list[Any]] = []
        self._by_age: deque[list[Any]] = deque()
        self._numbers, self._waiting = count(1), 0

    def __len__(self) -> int:
        return self._waiting

    def push(self, item: T, priority: int, *, ahead_of_equals: bool = False) -> None:
        number = next(self._numbers)
        entry = [-priority, -number if ahead_of_equals else number, monotonic(), item]
        heapq.heappush(self._by_rank, entry)
        self._by_age.append(entry)
        self._waiting += 1

    def outranks(self, priority: int) -> bool:
        """Returns whether any item waits with a higher priority."""
        return bool(self._waiting and -self._by_rank[0][_RANK] > priority)

    def first(self) -> T:
        return self._by_rank[0][_ITEM]  # type: ignore[no-any-return]

    def pop(self) -> T:
        return self._take(self._by_rank[0])

    def pop_overdue(self) -> T | None:
        if self._waiting and monotonic() - self._by_age[0][_SINCE] > OVERDUE_SECS:
            return self._take(self._by_age[0])
        return None

    def _take(self, entry: list[Any]) -> T:
        item: T = entry[_ITEM]
        entry[_ITEM] = None
        self._waiting -= 1
        while self._by_rank and self._by_rank[0][_ITEM] is None:
            heapq.heappop(self._by_rank)
        while self._by_age and self._by_age[0][_ITEM] is None:
            self._by_age.popleft()
        if len(self._by_rank) + len(self._by_age) > 4 * self._waiting + 1000:
            self._by_age = deque(each for each in self._by_age if each[_ITEM] is not None)
            self._by_rank = sorted(self._by_age)
        return item
