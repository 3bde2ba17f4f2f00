"""What a site's agents know together. It is kept as a log of updates, which processes share."""

import asyncio
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Protocol, Self, TypeVar

from eneros_llm.concurrency import call_on_loop, run_brief_sync
from eneros_llm.domain import InputError, StateError, UnreachableError, checked
from eneros_llm.ledger import Ledger
from eneros_llm.messaging.crdt import Replica
from eneros_llm.messaging.mailbox import wake

T = TypeVar("T")

MAX_MERGE_BYTES = 64 << 20
_COMPACT_EVERY = 200
_POLL_SECS = 0.25
_KEPT_CHANGES = 1024


class Updates(Protocol):
    def after(self, number: int) -> list[tuple[int, bytes]]: ...

    def add(self, update: bytes) -> int: ...

    def compact(self, number: int, whole: bytes) -> None: ...


class Log(Protocol):
    era: int
    """A number that changes whenever the log may have lost its end."""

    def opened(self, *, write: bool) -> AbstractContextManager[Updates]: ...


class _LedgerLog:
    era = 0

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    @contextmanager
    def opened(self, *, write: bool) -> Iterator[Updates]:
        with self._ledger.transaction(write=write) as tx:
            yield tx.updates


class SharedState:
    """Values and counters that all of a site's agents and processes share.

    An older value can win over a newer one, so nothing that safety rests on belongs here.
    """

    def __init__(self, kept_in: Ledger | Log) -> None:
        self._log = _LedgerLog(kept_in) if isinstance(kept_in, Ledger) else kept_in
        self._replica, self._read_to, self._lock = Replica(), 0, threading.Lock()
        self._era = 0
        self._watches: weakref.WeakSet[Watch] = weakref.WeakSet()

    @checked
    def get(self, key: str, default: Any = None) -> Any:
        return self._read(lambda replica: replica.get(key, default))

    @checked
    def insert(self, key: str, value: Any) -> None:
        """Set a key to plain data. Of concurrent inserts, all replicas keep the same one."""
        self._write(lambda replica: replica.insert(key, value))

    @checked
    def increment(self, key: str, amount: float = 1) -> float:
        """Add to a number, and return the sum. Concurrent increments all count."""
        total: float = self._write(lambda replica: replica.increment(key, amount), key)
        return total

    @checked
    def watch(self, key: str) -> "Watch":
        """Returns a watch of the key's new values from now on. Read it with `async for`."""

        def begin(replica: Replica) -> Watch:
            self._watches.add(watch := Watch(self, key, replica.get(key)))
            return watch

        return self._read(begin)

    def export(self) -> bytes:
        """Returns the whole state, for another site to `merge`."""
        return self._read(Replica.export)

    @checked
    def merge(self, exported: bytes) -> None:
        if len(exported) > MAX_MERGE_BYTES:
            raise InputError("At most 64 MiB can be merged at a time.")

        def take_in(replica: Replica) -> bytes:
            replica.merge(exported)
            return exported

        self._write(take_in)

    def _read(self, read: Callable[[Replica], T]) -> T:
        def now() -> T:
            with self._lock:
                try:
                    with self._log.opened(write=False) as log:
                        self._catch_up(log)
                except UnreachableError:  # what was last known serves meanwhile
                    if not self._read_to:
                        raise
                return read(self._replica)

        return run_brief_sync(now)

    def _write(self, write: Callable[[Replica], bytes], then_get: str | None = None) -> Any:
        def now() -> Any:
            with self._lock:
                self._store(write)
                self._notify_watches()
                return then_get and self._replica.get(then_get)

        return run_brief_sync(now)

    def _store(self, write: Callable[[Replica], bytes]) -> None:
        update = None
        try:
            with self._log.opened(write=True) as log:
                self._catch_up(log)
                if (number := log.add(update := write(self._replica))) == self._read_to + 1:
                    self._read_to = number
                if number % _COMPACT_EVERY == 0:
                    self._catch_up(log)
                    log.compact(self._read_to, self._replica.export())
        except (StateError, InputError):
            if update is not None:  # the replica is ahead of the log, so it is read anew
                self._replica, self._read_to = Replica(), 0
            raise

    def _catch_up(self, log: Updates) -> None:
        while True:
            era = self._log.era
            if era != self._era and self._read_to:
                self._repair_log(log)
            self._era, updates = era, log.after(self._read_to)
            if era == self._log.era or not self._read_to:
                break
        for number, update in updates:
            _merge(self._replica, update)
            self._read_to = number
            self._notify_watches()

    def _repair_log(self, log: Updates) -> None:
        """Gives the log whatever it has lost and this replica has. Its numbers start anew."""
        kept, last = Replica(), 0
        for number, update in log.after(0):
            _merge(kept, update)
            last = number
        if kept.merge(known := self._replica.export()):
            log.add(known)
        self._replica.merge(kept.export())
        self._read_to = last
        self._notify_watches()

    def _notify_watches(self) -> None:
        for watch in self._watches:
            watch.note(self._replica.get(watch.key))


def _merge(replica: Replica, update: bytes) -> None:
    try:
        replica.merge(update)
    except InputError:
        raise StateError("The shared state is damaged. Restore it from a backup.") from None


class Watch:
    """The new values of one key. A reader more than 1,024 changes behind skips the oldest."""

    def __init__(self, state: SharedState, key: str, value: Any) -> None:
        self._state, self.key, self._latest = state, key, repr(value)
        self._changes: deque[Any] = deque(maxlen=_KEPT_CHANGES)
        self._reader: asyncio.Future[None] | None = None

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        while not self._changes:
            self._reader = change = asyncio.get_running_loop().create_future()
            await asyncio.to_thread(self._state.get, self.key)  # other processes' writes
            if not self._changes:
                await asyncio.wait([change], timeout=_POLL_SECS)
        return self._changes.popleft()

    def note(self, value: Any) -> None:
        if repr(value) != self._latest:
            self._latest = repr(value)
            self._changes.append(value)
            if reader := self._reader:
                call_on_loop(reader.get_loop(), wake, reader)
