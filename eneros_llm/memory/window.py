"""One agent's memory, as a step sees it."""

import json
from collections import deque
from functools import partial
from typing import Any

from eneros_llm.concurrency import run_brief_sync
from eneros_llm.domain import Case, Hit, InputError, checked, plain
from eneros_llm.ledger import Ledger
from eneros_llm.memory.longterm import Memory

MAX_ITEM_BYTES = 16_384


class AgentMemory:
    """An agent's short-term window and its cases. `push` never blocks: it is written afterwards."""

    def __init__(
        self, agent: str, ledger: Ledger, length: int, shared: Memory, step: str | None = None
    ) -> None:
        self.agent, self._ledger, self._length, self.shared = agent, ledger, length, shared
        self._pushed: deque[str] = deque(maxlen=length)
        self._step = step
        """Names one step of one run, however often it is replayed."""

    def push(self, item: Any) -> None:
        """Add plain data to the short-term window, whose oldest item may drop out."""
        text = json.dumps(plain(item), ensure_ascii=False).encode()
        if len(text) > MAX_ITEM_BYTES:
            raise InputError(
                "A window's item is at most {most} bytes. Use `store`.", most=MAX_ITEM_BYTES
            )
        self._pushed.append(text.decode())

    @checked
    def last_n(self, n: int) -> list[Any]:
        """Return the latest `n` items, oldest first."""
        if (n := min(n, self._length)) <= 0:
            return []
        stored = run_brief_sync(partial(self._stored, n)) if n > len(self._pushed) else []
        return [*stored, *map(json.loads, [*self._pushed][-n:])][-n:]

    @checked
    def store(self, summary: str, **details: Any) -> Case:
        return self.shared.store(summary, agent=self.agent, **details)

    @checked
    def search(self, query: str, k: int = 5, **equal: Any) -> list[Hit]:
        """Find the `k` nearest of this agent's cases and everyone's, as `Memory.search` does."""
        return self.shared.search(query, k, agent=self.agent, **equal)

    def _stored(self, n: int) -> list[Any]:
        with self._ledger.transaction(write=False) as tx:
            return tx.memories.window(self.agent, n, self._step)

    @property
    def is_flushed(self) -> bool:
        return not self._pushed

    def flush(self) -> None:
        if self._pushed:
            with self._ledger.transaction() as tx:
                tx.memories.extend_window(self.agent, self._pushed, self._length, self._step)
            self._pushed.clear()
