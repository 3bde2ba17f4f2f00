"""LangGraph's checkpoints, beside the ledger."""

import asyncio
import hashlib
import sqlite3
import threading
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.checkpoint.sqlite import SqliteSaver

from eneros_llm.domain import ConflictError
from eneros_llm.i18n import Text
from eneros_llm.ledger.database import DamageError, Format, decoding
from eneros_llm.ledger.folder import CHECKPOINT_FILE, explain_errors
from eneros_llm.ledger.open_files import OpenFiles
from eneros_llm.ledger.sqlite import connect, format_of

CHECKPOINTS = Format("checkpoints")
"""LangGraph makes the tables. The names of nodes and of the state's keys are part of the format."""
ONCE_PREFIX = "once:"
"""The prefix of a thread that was made for one run, and to which no caller can come back."""
LATEST_THREADS = "SELECT thread_id FROM checkpoints GROUP BY 1 ORDER BY max(checkpoint_id) DESC"
_CHECKPOINT_KEYS = {"v", "id", "ts", "channel_values", "channel_versions", "versions_seen"}


class ThreadBusyError(ConflictError):
    """The run is being driven by another thread or process."""

    def __init__(self) -> None:
        super().__init__(Text("That run is going on elsewhere. Wait for it, then look again."))


class Checkpoints(BaseCheckpointSaver[str]):
    """Adds the async half to a saver, so one graph serves both kinds of caller."""

    def __init__(self, connection: Any) -> None:
        super().__init__(connection)  # type: ignore[call-arg]
        self._driven: set[str] = set()
        self._driven_lock = threading.Lock()

    @contextmanager
    def driving(self, thread: str) -> Iterator[None]:
        """Locks a thread, so that one caller at a time runs it. A process that dies lets go."""
        with self.driving_here(thread), self._process_lock(thread):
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

    def threads(self) -> list[str]:
        """Returns the threads' ids, the most recently used first."""
        raise NotImplementedError

    def check_files(self) -> None:
        """Raises a StateError if its files, where it has any, are not those that it opened."""

    def _process_lock(self, thread: str) -> AbstractContextManager[None]:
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
        self._path = folder / CHECKPOINT_FILE if folder else None
        self._version = CHECKPOINTS.version
        super().__init__(connect(self._path, CHECKPOINTS, lambda new: SqliteSaver(new).setup()))
        self._files = OpenFiles(self.conn, self._path)

    @contextmanager
    def cursor(self, transaction: bool = True) -> Iterator[sqlite3.Cursor]:
        """Commits only on success. LangGraph's own would keep half of a failed task's writes."""
        with explain_errors(self._path), super().cursor(transaction=False) as cursor, self.conn:
            self._files.require_intact()
            cursor.execute("BEGIN IMMEDIATE" if transaction else "BEGIN")
            format_of(self.conn, self._path, self._version)
            yield cursor

    def check_files(self) -> None:
        with explain_errors(self._path):
            self._files.require_in_place()

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        with explain_errors(self._path), decoding(Text("a checkpoint")):
            found = super().get_tuple(config)
            if found and not found.checkpoint.keys() >= _CHECKPOINT_KEYS:
                raise DamageError(Text("a checkpoint is incomplete"))
            return found

    def threads(self) -> list[str]:
        with self.cursor(transaction=False) as cursor:
            return [thread for (thread,) in cursor.execute(LATEST_THREADS)]

    def prune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        """Keeps each thread's latest checkpoint or, with the strategy "delete", none."""
        latest = "SELECT max(checkpoint_id) FROM checkpoints WHERE thread_id = :thread"
        older = f"AND checkpoint_id < ({latest} AND checkpoint_ns = '')" * (strategy != "delete")
        with self.cursor() as cursor:
            for table in ("writes", "checkpoints"):
                query = f"DELETE FROM {table} WHERE thread_id = :thread {older}"
                cursor.executemany(query, [{"thread": thread} for thread in thread_ids])

    @contextmanager
    def _process_lock(self, thread: str) -> Iterator[None]:
        with ExitStack() as held:
            if self._folder:
                self.check_files()  # or the lock would make a folder that has gone
                path = self._folder / "locks" / hashlib.sha256(thread.encode()).hexdigest()[:16]
                with explain_errors(self._folder):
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
