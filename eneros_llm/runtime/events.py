"""Puts the plant's events on the bus. They are read from the audit, so any process's are heard."""

import threading

from eneros_llm.domain import PROTECTION, AuditEntry, Change, Measured, Repaired, Tripped
from eneros_llm.orchestration import Host

_HEALING = "fdir"


class EventWatch:
    def __init__(self, host: Host) -> None:
        self._host, self._lock = host, threading.Lock()
        self._read_to: int | None = None

    def look(self) -> None:
        """The first look also finds the trips that still stand, and that no fdir has dealt with."""
        with self._lock:
            with self._host.ledger.transaction(write=False) as tx:
                since, standing = self._read_to, None
                if since is None:
                    healed = tx.entries(last=1, kinds=["ended"], actor=_HEALING)
                    since, status = sum(e.seq for e in healed), tx.plant().status
                    standing = status.tripped | status.tripped_units
                    others = tx.entries(last=1, kinds=["measured"])
                else:
                    others = tx.entries(kinds=["measured", "repaired"], after=since)
                trips = tx.entries(kinds=["executed"], actor=PROTECTION, after=since)
                runs = [tx.run(entry.run or "") for entry in trips]
                self._read_to = tx.entries(last=1)[0].seq
            post = self._host.services.exchange.post
            for entry, run in zip(trips, runs, strict=True):
                breakers = tuple(Change(**change).ref for change in entry.detail["changes"])
                if standing is None or not standing.isdisjoint(breakers):
                    post(Tripped(breakers=breakers, workflow=run and run.workflow))
            for entry in others:
                post(_notice(entry))


def _notice(entry: AuditEntry) -> Measured | Repaired:
    if entry.kind == "measured":
        return Measured(time=entry.detail["at"])
    return Repaired(element=entry.detail["element"])
