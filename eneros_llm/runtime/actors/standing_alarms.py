"""Tells the alarms that still stand from those whose cause has ended.

An alarm's entry in the audit holds its cause. Supervisors keep the list of those that stand in the
ledger, so an alarm that has ended stays ended when the same trouble comes again.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Self, cast

from pydantic import ValidationError

from eneros_llm.domain import AuditEntry, Ref, Value
from eneros_llm.grid import Network, Snapshot
from eneros_llm.ledger import Transaction

SUPPLY = "supply"
"""The topic of the alarms on load that self-healing has left off."""
_BOOKMARK = "alarms"
_MOST_UNLISTED = 1000
"""This many of the latest alarms are read, of those that no supervisor has listed yet."""
_PERMIT_IN_WORDS = re.compile(r" waits for approval (\w+)")


class StoredSnapshot:
    """The grid as a transaction has it. The gateway's own would also bring its clock up to date."""

    def __init__(self, network: Network) -> None:
        self._network, self._latest = network, cast(Snapshot | None, None)

    def read(self, tx: Transaction) -> Snapshot:
        if not self._latest or self._latest.revision != tx.revision():
            self._latest = Snapshot.of(self._network, tx.plant().status)
        return self._latest


class Cause(Value):
    """What keeps an alarm standing. One that names nothing stands until its agent works again."""

    topic: str = "agent"
    """An agent's newer alarm on the same topic replaces the older."""
    permit: str | None = None
    loads: tuple[Ref, ...] = ()
    """Loads that are off."""
    limits: tuple[Ref, ...] = ()
    """Elements with a broken limit."""

    @classmethod
    def of_permit(cls, permit: str) -> Self:
        return cls(topic=f"permit {permit}", permit=permit)

    @property
    def is_the_agents(self) -> bool:
        return not (self.permit or self.loads or self.limits)

    def on_grid(self, grid: Snapshot, text: str) -> Self:
        """Adds the load that is off, and the broken limits of the elements that the text names."""
        named = {*re.findall(r"\w+:\d+", text)}
        limits = [ref for ref in _beyond_limits(grid) if str(ref) in named] if named else []
        found = {"loads": tuple(sorted(_loads_off(grid))), "limits": tuple(sorted(limits))}
        return self.model_copy(update=found)

    def lasts(self, tx: Transaction, stored: StoredSnapshot) -> bool:
        if self.permit:
            permit = tx.permit(self.permit)
            return bool(permit and permit.state in ("waiting", "instructed"))
        if self.is_the_agents or not _loads_off(grid := stored.read(tx)).isdisjoint(self.loads):
            return True
        if not self.limits:
            return False
        return not grid.flow.converged or not _beyond_limits(grid).isdisjoint(self.limits)


class _Listed(Value):
    """The alarms that stood once the audit had been read up to an entry."""

    read_to: int = 0
    standing: tuple[int, ...] = ()


class StandingAlarms:
    """The alarms that stand, as one transaction finds them."""

    def __init__(self, tx: Transaction, grid: StoredSnapshot) -> None:
        self._tx, self._by_topic = tx, dict[tuple[str, str], tuple[AuditEntry, Cause]]()
        self._stored = stored = _Listed.model_validate_json(tx.bookmarks.get(_BOOKMARK) or "{}")
        known = [entry for seq in stored.standing for entry in tx.entries(after=seq - 1, until=seq)]
        newer = tx.entries(last=_MOST_UNLISTED, kinds=["alarm"], after=stored.read_to)
        self._read_to = stored.read_to
        self.add([*known, *newer])
        self._by_topic = {
            key: (entry, cause)
            for key, (entry, cause) in self._by_topic.items()
            if cause.lasts(tx, grid)
        }

    @property
    def entries(self) -> list[AuditEntry]:
        return sorted((entry for entry, _ in self._by_topic.values()), key=lambda entry: entry.seq)

    @property
    def causes(self) -> list[Cause]:
        return [cause for _, cause in self._by_topic.values()]

    @property
    def has_changed(self) -> bool:
        return self._listed() != self._stored

    def add(self, alarms: Iterable[AuditEntry]) -> None:
        for entry in alarms:
            if cause := cause_of_alarm(entry):
                self._by_topic[entry.actor, cause.topic] = entry, cause
            self._read_to = max(self._read_to, entry.seq)

    def end_those_of(self, agent: str) -> None:
        """Ends the alarms that stand only until this agent works again."""
        for key, (entry, cause) in [*self._by_topic.items()]:
            if entry.actor == agent and cause.is_the_agents:
                del self._by_topic[key]

    def save(self) -> None:
        if self.has_changed:
            self._tx.bookmarks.put(_BOOKMARK, self._listed().model_dump_json())

    def _listed(self) -> _Listed:
        return _Listed(read_to=self._read_to, standing=[entry.seq for entry in self.entries])


def cause_of_alarm(entry: AuditEntry) -> Cause | None:
    """Returns an alarm's cause, or None for one that tells of an event and so never stands.

    An entry that was stored with no cause may still name its permit in its words.
    """
    if "cause" in entry.detail:
        with suppress(ValidationError):  # a damaged entry is still shown
            return Cause.model_validate(entry.detail["cause"])
    waiting = _PERMIT_IN_WORDS.search(str(entry.detail.get("text")))
    return Cause.of_permit(waiting[1]) if waiting else None


def _loads_off(grid: Snapshot) -> set[Ref]:
    return {*grid.unserved, *(load for load, mw in grid.shed.items() if mw)}


def _beyond_limits(grid: Snapshot) -> set[Ref]:
    return {Ref(str(found.element), found.index or 0) for found in grid.violations}
