"""The ledger's tables for shared state, and for what is used of each quota."""

from eneros_llm.ledger.database import Sql

COUNT_TABLES = """
CREATE TABLE IF NOT EXISTS updates (number {serial}, body {blob});
CREATE TABLE IF NOT EXISTS usage (quota TEXT PRIMARY KEY, day TEXT, used BIGINT);
"""


class Updates:
    """Shared state, as a log of updates."""

    def __init__(self, db: Sql) -> None:
        self._db = db

    def after(self, number: int) -> list[tuple[int, bytes]]:
        query = "SELECT number, body FROM updates WHERE number > ? ORDER BY number"
        return [*self._db.execute(query, [number])]

    def add(self, update: bytes) -> int:
        query = "INSERT INTO updates (body) VALUES (?) RETURNING number"
        return int(self._db.execute(query, [update]).fetchall()[0][0])

    def fold(self, number: int, whole: bytes) -> None:
        """Put one snapshot in the place of all the updates up to `number`."""
        self._db.execute("DELETE FROM updates WHERE number < ?", [number])
        self._db.execute("UPDATE updates SET body = ? WHERE number = ?", (whole, number))


class Usage:
    def __init__(self, db: Sql) -> None:
        self._db = db

    def of(self, quota: str, day: str) -> int:
        query = "SELECT used FROM usage WHERE quota = ? AND day = ?"
        return int((self._db.execute(query, (quota, day)).fetchone() or [0])[0])

    def add(self, quota: str, day: str, amount: int) -> None:
        used = self.of(quota, day) + amount
        self._db.execute("DELETE FROM usage WHERE quota = ?", [quota])
        self._db.execute("INSERT INTO usage VALUES (?, ?, ?)", (quota, day, used))
