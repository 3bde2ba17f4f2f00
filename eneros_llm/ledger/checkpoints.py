"""LangGraph's checkpoints, beside the ledger."""

import asyncio
import hashlib
import sqlite3
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.checkpoint.sqlite import SqliteSaver

from eneros_llm.domain import ConflictError
from eneros_llm.ledger.database import connect, explained

CHECKPOINT_FORMAT = 1


class ThreadBusyError(ConflictError):
    """The run is being driven by another thread or process."""

    def __init__(self) -> None:
        super().__init__("That run is going on elsewhere. Wait for it, then look again.")


class Checkpoints(BaseCheckpointSaver[str]):
    """Adds the async half to a saver, so one graph serves both kinds of caller."""

    def __init__(self, connection: Any) -> None:
        super().__init__(connection)  # type: ignore[call-arg]
        self._driven: set[str] = set()
        self._driven_lock = threading.Lock()

    @contextmanager
    def driving(self, thread: str) -> Iterator[None]:
        """One driver per thread at a time. A process that dies lets go by itself."""
        with self.driving_here(thread), self._against_other_processes(thread):
            yield

    @contextmanager
    def driving_here(self, thread: str) -> Iterator[None]:
        with self._driven_lock:
            if thread in self._driven:
                raise ThreadBusyError
            self._driven.add(thread)
        try:
            yield
        finally:
            self._driven.discard(thread)

    def _against_other_processes(self, thread: str) -> AbstractContextManager[None]:
        raise NotImplementedError

    def close(self) -> None:
        raise NotImplementedError

    async def aget_tuple(self, *args: Any, **kwargs: Any) -> CheckpointTuple | None:
        return await asyncio.to_thread(self.get_tuple, *args, **kwargs)

    async def alist(self, *args: Any, **kwargs: Any) -> AsyncIterator[CheckpointTuple]:
        for found in await asyncio.to_thread(lambda: [*self.list(*args, **kwargs)]):
            yield found

    async def aput(self, *args: Any, **kwargs: Any) -> Any:
        return await asyncio.to_thread(self.put, *args, **kwargs)

    async def aput_writes(self, *args: Any, **kwargs: Any) -> None:
        await asyncio.to_thread(self.put_writes, *args, **kwargs)

    async def adelete_thread(self, thread_id: str) -> None:
        await asyncio.to_thread(self.delete_thread, thread_id)


class FileCheckpoints(Checkpoints, SqliteSaver):
    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._path = folder / "checkpoints.sqlite" if folder else None
        connection = connect(self._path, CHECKPOINT_FORMAT)
        connection.isolation_level = "IMMEDIATE"  # a task's writes land together or not at all
        super().__init__(connection)

    @contextmanager
    def cursor(self, transaction: bool = True) -> Iterator[sqlite3.Cursor]:
        with explained(self._path), super().cursor(transaction) as cursor:
            yield cursor

    @contextmanager
    def _against_other_processes(self, thread: str) -> Iterator[None]:
        with ExitStack() as held:
            if self._folder:
                path = self._folder / "locks" / hashlib.sha256(thread.encode()).hexdigest()[:16]
                with explained(self._folder):
                    try:
                        held.enter_context(FileLock(path, timeout=0))
                    except Timeout:
                        raise ThreadBusyError from None
                # While it is held: filelock takes no lock on a file that has been removed.
                held.callback(_remove, path)
            yield

    def close(self) -> None:
        with self.lock:
            self.conn.close()


def _remove(lock: Path) -> None:
    with suppress(OSError):
        lock.unlink()
