"""The ledger's table of the devices that supervised agents hold, which all workers see."""

import json
import time
from collections.abc import Collection, Mapping
from typing import Any

from eneros_llm.ledger.database import LedgerTable

HOLD_TABLES = """
CREATE TABLE IF NOT EXISTS holds (device TEXT, agent TEXT, run TEXT, step TEXT, body TEXT,
                                  until DOUBLE PRECISION, PRIMARY KEY (device, agent));
"""


class Holds(LedgerTable):
    def put(self, agent: str, run: str, step: str, until: float, on: Mapping[str, Any]) -> None:
        """Stores a hold on each device in `on`, with its data, in place of the agent's last."""
        self._db.executemany(
            "INSERT INTO holds VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (device, agent) DO UPDATE SET "
            "(run, step, body, until) = "
            "(excluded.run, excluded.step, excluded.body, excluded.until)",
            [(device, agent, run, step, json.dumps(body), until) for device, body in on.items()],
        )

    def drop(self, run: str, step: str) -> None:
        self._db.execute("DELETE FROM holds WHERE run = ? AND step = ?", (run, step))

    def unexpired(self, devices: Collection[str]) -> list[tuple[str, str, Any]]:
        """Returns the run, the step and the data of each unexpired hold on these devices."""
        query = "SELECT device, run, step, body FROM holds WHERE until > ? ORDER BY device, agent"
        rows = self._db.execute(query, [time.time()])
        return [(run, step, json.loads(body)) for at, run, step, body in rows if at in devices]
