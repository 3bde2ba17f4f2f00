"""Puts protection's trips on the bus. They are read from the audit, so any process's are heard."""

import threading

from eneros_llm.domain import PROTECTION, Change, Tripped
from eneros_llm.orchestration import Host

_HEALING = "fdir"


class TripWatch:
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
                    since, standing = sum(e.seq for e in healed), tx.plant().status.tripped
                entries = tx.entries(kinds=["executed"], actor=PROTECTION, after=since)
                runs = [tx.run(entry.run or "") for entry in entries]
                self._read_to = tx.entries(last=1)[0].seq
            for entry, run in zip(entries, runs, strict=True):
                breakers = tuple(Change(**change).ref for change in entry.detail["changes"])
                if standing is None or not standing.isdisjoint(breakers):
                    trip = Tripped(breakers=breakers, workflow=run and run.workflow)
                    self._host.services.exchange.post(trip)
