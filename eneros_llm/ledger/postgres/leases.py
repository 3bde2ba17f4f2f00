"""Which worker holds which agent or run. All times are the database's.

Each statement stands alone, so a worker that freezes here holds no lock.
"""

import logging
import os
import socket
import threading
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from time import monotonic
from typing import Any

from eneros_llm.concurrency import context_value
from eneros_llm.domain import InputError, StateError
from eneros_llm.ledger.checkpoints import ThreadBusyError
from eneros_llm.ledger.database import Format
from eneros_llm.ledger.lease_terms import LeaseTerm, current_term, lapsed_error
from eneros_llm.ledger.postgres.connection import Postgres

log = logging.getLogger(__name__)

_RUN = "run:"
_RENEWALS = 5
"""How many times a lease is renewed within its length."""
_TABLES = """
CREATE TABLE IF NOT EXISTS workers (id TEXT PRIMARY KEY, expires TIMESTAMPTZ, process TEXT,
                                    team TEXT, joined BIGINT GENERATED ALWAYS AS IDENTITY);
CREATE TABLE IF NOT EXISTS leases (name TEXT PRIMARY KEY, heard BIGINT, inherited BOOLEAN,
                                   worker TEXT REFERENCES workers ON DELETE SET NULL);
CREATE INDEX IF NOT EXISTS leases_by_worker ON leases (worker);
"""
LEASES = Format("leases", _TABLES)
_EXPIRY = "clock_timestamp() + make_interval(secs => %s)"
_ALIVE = "id = %s AND expires > clock_timestamp()"
_DELETE_EXPIRED = """DELETE FROM workers WHERE id IN
           (SELECT id FROM workers WHERE expires <= clock_timestamp() FOR UPDATE SKIP LOCKED)"""
_TAKE = f"""
INSERT INTO leases (name, inherited, worker)
SELECT name, team IS NOT NULL, id FROM workers, unnest(%s::text[]) name WHERE {_ALIVE} ORDER BY name
ON CONFLICT (name) DO UPDATE
SET worker = excluded.worker, inherited = leases.inherited OR excluded.inherited
WHERE leases.worker IS NULL OR leases.worker = excluded.worker RETURNING name, heard
"""
"""A run that a team's worker has held is inherited by the others, whoever holds it in between."""


class Leases:
    """The leases of one process. It has no term until it first needs one."""

    def __init__(self, db: Postgres) -> None:
        self._db, self.secs = db, db.settings.lease_secs
        self._term: LeaseTerm | None = None
        self._dropped: set[str] = set()
        """Runs that it could not give back at the time."""
        self._lock, self._closed = threading.RLock(), threading.Event()
        db.prepare(LEASES)

    def term(self) -> LeaseTerm:
        """Returns the present term, or a new one in place of one that is over."""
        with self._lock:
            if not (self._term and (not self._term.is_over or self._renew(self._term))):
                term, asked = LeaseTerm(self._db.where), monotonic()
                row = term.id, self.secs, f"{socket.gethostname()}:{os.getpid()}"
                self._run(f"INSERT INTO workers VALUES (%s, {_EXPIRY}, %s)", *row)
                self._term, term.ends = term, asked + self.secs
                threading.Thread(
                    None, self._keep_renewing, "eneros-lease", [term], daemon=True
                ).start()
            return self._term

    def peers(self, term: LeaseTerm, team: str | None) -> list[tuple[str, str]]:
        """Joins a team, or leaves it. Returns each worker and its team, the oldest first."""
        enlist = "UPDATE workers SET team = %s WHERE id = %s AND team IS DISTINCT FROM %s"
        self._run(enlist, team, term.id, team)
        self._run(_DELETE_EXPIRED)
        return self._run("SELECT id, team FROM workers WHERE team IS NOT NULL ORDER BY joined")

    def free(self, names: list[str]) -> list[str]:
        query = "SELECT name FROM leases WHERE worker IS NOT NULL AND name = ANY(%s)"
        held = {name for (name,) in self._run(query, names)}
        return [name for name in names if name not in held]

    def held(self, term: LeaseTerm) -> set[str]:
        return {name for (name,) in self._run("SELECT name FROM leases WHERE worker = %s", term.id)}

    def take(self, term: LeaseTerm, names: list[str]) -> dict[str, int | None]:
        """Returns the leases that it got, each with its earlier holder's last handled entry."""
        return dict(self._run(_TAKE, names, term.id))

    def save_progress(self, term: LeaseTerm, heard: Mapping[str, int]) -> None:
        self._run(
            "UPDATE leases SET heard = seq FROM unnest(%s::text[], %s::bigint[]) marks(lease, seq) "
            "WHERE name = lease AND worker = %s",
            *([*heard], [*heard.values()], term.id),
        )

    def release(self, term: LeaseTerm, names: Collection[str]) -> None:
        query = "UPDATE leases SET worker = NULL WHERE worker = %s AND name = ANY(%s)"
        self._run(query, term.id, [*names])

    def orphans(self) -> list[str]:
        """Returns the threads of runs that a worker began, and could not see to their end."""
        orphaned = "worker IS NULL AND starts_with(name, %s)"
        self._run(f"DELETE FROM leases WHERE {orphaned} AND NOT inherited", _RUN)
        names = self._run(f"SELECT name FROM leases WHERE {orphaned}", _RUN)
        return [name.removeprefix(_RUN) for (name,) in names]

    @contextmanager
    def driving(self, thread: str) -> Iterator[None]:
        """Holds the thread's lease. Every write meanwhile fails once this term is over."""
        name, given = _RUN + thread, current_term.get()
        with self._lock:
            term = given if given and given.site == self._db.where else self.term()
            self._run(_DELETE_EXPIRED)
            self._dropped.add(name)  # in case it is taken, and the answer is lost
            is_ours = self.take(term, [name])
            self._dropped.discard(name)
        if not is_ours:
            raise ThreadBusyError() if self._renew(term) else lapsed_error()
        is_cut_short = True
        try:
            with context_value(current_term, term):
                yield
            is_cut_short = False
        except BaseException as error:
            is_cut_short = isinstance(error, StateError)  # any other would only come again
            raise
        finally:
            self._give_back(term, name, is_cut_short)

    def close(self) -> None:
        """Ends the term, which frees at once the leases that it still holds."""
        self._closed.set()
        with self._lock, suppress(StateError):
            if self._term:
                self._run("DELETE FROM workers WHERE id = %s", self._term.id)
        self._db.close()

    def _give_back(self, term: LeaseTerm, name: str, is_cut_short: bool) -> None:
        with self._lock:
            try:
                if is_cut_short:
                    self.release(term, [name])
                else:
                    self._run("DELETE FROM leases WHERE name = %s AND worker = %s", name, term.id)
            except StateError:
                self._dropped.add(name)

    def _keep_renewing(self, term: LeaseTerm) -> None:
        while not self._closed.wait(self.secs / _RENEWALS):
            try:
                if not self._renew(term):
                    return
                with self._lock:
                    if self._dropped:
                        self.release(term, self._dropped)
                        self._dropped.clear()
            except (StateError, InputError) as error:
                log.debug("The lease was not renewed. %s", error)

    def _renew(self, term: LeaseTerm) -> bool:
        asked, query = monotonic(), f"UPDATE workers SET expires = {_EXPIRY} WHERE {_ALIVE}"
        is_alive = bool(self._run(f"{query} RETURNING id", self.secs, term.id))
        term.ends = asked + self.secs if is_alive else 0
        return is_alive

    def _run(self, query: str, *values: object) -> list[Any]:
        with self._db.connected() as db:
            cursor = db.execute(query.encode(), values)
            return cursor.fetchall() if cursor.description else []
