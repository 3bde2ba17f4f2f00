"""The ledger's table of commands that came with a key, so that none is carried out twice."""

import time
from contextvars import ContextVar
from typing import NamedTuple

from eneros_llm.ledger.database import LedgerTable

KEPT_DAYS = 30
IDEMPOTENCY_TABLES = """
CREATE TABLE IF NOT EXISTS receipts (key TEXT PRIMARY KEY, digest TEXT, entry BIGINT, answer {blob},
                                     time DOUBLE PRECISION);
CREATE INDEX IF NOT EXISTS receipts_by_time ON receipts (time);
"""


class CommandKey(NamedTuple):
    key: str
    digest: str
    """The hash of what was asked."""


class KeyRecord(NamedTuple):
    digest: str
    entry: int
    """The command's first entry in the audit."""
    answer: bytes | None
    """None until the command has ended."""


current_command: ContextVar[CommandKey | None] = ContextVar("current_command", default=None)


class IdempotencyKeys(LedgerTable):
    def get(self, key: str) -> KeyRecord | None:
        query = "SELECT digest, entry, answer FROM receipts WHERE key = ?"
        row = self._db.execute(query, [key]).fetchone()
        return KeyRecord(*row) if row else None

    def begin(self, entry: int) -> None:
        """Records the key along with the first effect, so that no crash can part the two."""
        if command := current_command.get():
            row = (*command, entry, time.time())
            query = "INSERT INTO receipts VALUES (?, ?, ?, NULL, ?) ON CONFLICT DO NOTHING"
            self._db.execute(query, row)

    def end(self, key: str, answer: bytes) -> None:
        self._db.execute("UPDATE receipts SET answer = ? WHERE key = ?", (answer, key))
        self._db.execute("DELETE FROM receipts WHERE time < ?", [time.time() - KEPT_DAYS * 86400])
