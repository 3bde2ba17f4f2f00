"""One agent's memory, as a step sees it."""

import json
from collections import deque
from typing import Any

from eneros_llm.domain import Case, Hit, InputError, plain
from eneros_llm.ledger import Ledger
from eneros_llm.memory.longterm import Memory

MAX_ITEM_BYTES = 16_384


class AgentMemory:
    """The window is read before a step and written after it, so `push` never blocks."""

    def __init__(self, agent: str, ledger: Ledger, length: int, shared: Memory) -> None:
        self._agent, self._ledger, self._length, self.shared = agent, ledger, length, shared
        with ledger.transaction(write=False) as tx:
            self._window = deque(tx.memories.window(agent, length), maxlen=length)
        self._pushed: deque[str] = deque(maxlen=length)

    def push(self, item: Any) -> None:
        """Add plain data to the short-term window, whose oldest item may drop out."""
        text = json.dumps(plain(item), ensure_ascii=False).encode()
        if len(text) > MAX_ITEM_BYTES:
            raise InputError(f"A window's item is at most {MAX_ITEM_BYTES} bytes. Use `store`.")
        self._window.append(text.decode())
        self._pushed.append(text.decode())

    def last_n(self, n: int) -> list[Any]:
        """The latest `n` items, oldest first."""
        return [json.loads(item) for item in list(self._window)[-n:]] if n > 0 else []

    def store(self, summary: str, **details: Any) -> Case:
        return self.shared.store(summary, agent=self._agent, **details)

    def search(self, query: str, k: int = 5, **equal: Any) -> list[Hit]:
        """Among this agent's cases and everyone's."""
        return self.shared.search(query, k, agent=self._agent, **equal)

    def flush(self) -> None:
        if self._pushed:
            with self._ledger.transaction() as tx:
                tx.memories.extend_window(self._agent, self._pushed, self._length)
            self._pushed.clear()
