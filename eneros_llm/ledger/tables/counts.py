"""The ledger's tables for shared state, for the use of quotas, and for bookmarks."""

from eneros_llm.ledger.database import LedgerTable

COUNT_TABLES = """
CREATE TABLE IF NOT EXISTS updates (number {serial}, body {blob});
CREATE TABLE IF NOT EXISTS usage (quota TEXT PRIMARY KEY, day TEXT, used BIGINT);
CREATE TABLE IF NOT EXISTS marks (name TEXT PRIMARY KEY, body TEXT);
"""


class UpdateTable(LedgerTable):
    """Shared state, as a log of updates."""

    def after(self, number: int) -> list[tuple[int, bytes]]:
        query = "SELECT number, body FROM updates WHERE number > ? ORDER BY number"
        return [*self._db.execute(query, [number])]

    def add(self, update: bytes) -> int:
        query = "INSERT INTO updates (body) VALUES (?) RETURNING number"
        return int(self._db.execute(query, [update]).fetchall()[0][0])

    def compact(self, number: int, whole: bytes) -> None:
        """Put one snapshot in the place of all the updates up to `number`."""
        self._db.execute("DELETE FROM updates WHERE number < ?", [number])
        self._db.execute("UPDATE updates SET body = ? WHERE number = ?", (whole, number))


class Usage(LedgerTable):
    def of(self, quota: str, day: str) -> int:
        query = "SELECT used FROM usage WHERE quota = ? AND day = ?"
        return int((self._db.execute(query, (quota, day)).fetchone() or [0])[0])

    def add(self, quota: str, day: str, amount: int) -> None:
        used = self.of(quota, day) + amount
        self._db.execute("DELETE FROM usage WHERE quota = ?", [quota])
        self._db.execute("INSERT INTO usage VALUES (?, ?, ?)", (quota, day, used))


class Bookmarks(LedgerTable):
    """The saved progress of long work, for the process that continues it."""

    def get(self, name: str) -> str | None:
        row = self._db.execute("SELECT body FROM marks WHERE name = ?", [name]).fetchone()
        return row[0] if row else None

    def put(self, name: str, body: str) -> None:
        self.drop(name)
        self._db.execute("INSERT INTO marks VALUES (?, ?)", (name, body))

    def drop(self, name: str) -> None:
        self._db.execute("DELETE FROM marks WHERE name = ?", [name])
