"""Which run may move the grid next.

A permit holds for one revision, so a stream of quick commands could outrun a slow one for ever. A
run whose permit has lapsed, or is half done, therefore goes first. Safety does not rest on this.
"""

import time

from eneros_llm.ledger.database import LedgerTable

PRECEDENCE_SECS = 5.0
"""How long precedence lasts, and so the longest that a dead holder delays the others."""

PRECEDENCE_TABLES = """
CREATE TABLE IF NOT EXISTS precedence (run TEXT, priority BIGINT, since DOUBLE PRECISION);
"""


class Precedence(LedgerTable):
    def is_held_by_other(self, run: str, priority: int) -> bool:
        """Whether another run has precedence, at that priority or a higher one."""
        query = "SELECT since FROM precedence WHERE run <> ? AND priority >= ?"
        held = self._db.execute(query, (run, priority)).fetchone()
        return bool(held) and abs(time.time() - held[0]) < PRECEDENCE_SECS

    def take(self, run: str, priority: int) -> bool:
        if self.is_held_by_other(run, priority):
            return False
        self._db.execute("DELETE FROM precedence")
        self._db.execute("INSERT INTO precedence VALUES (?, ?, ?)", (run, priority, time.time()))
        return True

    def release(self, run: str) -> None:
        self._db.execute("DELETE FROM precedence WHERE run = ?", [run])
