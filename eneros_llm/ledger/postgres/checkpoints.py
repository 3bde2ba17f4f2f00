"""LangGraph's checkpoints, in the ledger's schema."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, cast

from langgraph.checkpoint.postgres import PostgresSaver
from psycopg import Cursor
from psycopg.rows import DictRow, dict_row

from eneros_llm.ledger.checkpoints import CHECKPOINTS, LATEST_THREADS, Checkpoints
from eneros_llm.ledger.postgres.connection import Postgres
from eneros_llm.ledger.postgres.leases import Leases


class PostgresCheckpoints(Checkpoints, PostgresSaver):
    def __init__(self, db: Postgres, leases: Leases) -> None:
        super().__init__(cast(Any, None))  # `_cursor` alone knows the connection
        self._db, self._leases = db, leases
        with db.setting_up(CHECKPOINTS) as new:
            if new:
                PostgresSaver(new).setup()

    @contextmanager
    def _cursor(self, *, pipeline: bool = False) -> Iterator[Cursor[DictRow]]:
        """Checks the lease, or a lapsed worker could set back a run or read one that is gone."""
        with self._db.raw_transaction(fenced=True) as db:
            yield db.cursor(binary=True, row_factory=dict_row)

    def threads(self) -> list[str]:
        with self._cursor() as cursor:
            return [row["thread_id"] for row in cursor.execute(LATEST_THREADS)]

    def prune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        with self._db.connected() as db:  # LangGraph begins a transaction of its own kind
            PostgresSaver(db).prune(thread_ids, strategy=strategy)

    def _process_lock(self, thread: str) -> AbstractContextManager[None]:
        return self._leases.driving(thread)

    def close(self) -> None:
        self._leases.close()
        self._db.close()
