"""Searches the audit, and gives what was found by run."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime

from eneros_llm.domain import Attribution, AuditEntry, Ref, TrailGroup
from eneros_llm.grid import Network
from eneros_llm.ledger import AuditQuery, Transaction
from eneros_llm.orchestration import SiteServices

PAGE_GROUPS, PAGE_ENTRIES = 25, 400
"""A page ends with the run that brings it to either number. No run is split."""


@dataclass(frozen=True)
class TrailPage:
    groups: list[TrailGroup]
    """The latest to begin comes first."""
    newer: int
    older: int
    """How many of the matches come before this page, and how many after it."""
    routine: int
    """How many more would match if routine entries were listed."""


def audit_query(
    services: SiteServices,
    search: str = "",
    element: str | Ref | None = None,
    since: datetime | None = None,
    until: datetime | None = None,
) -> AuditQuery:
    """Returns the query. A branch's or a bus's history takes in that of its switches."""
    elements = _with_switches(services.gateway.network, Ref.parse(element)) if element else []
    return AuditQuery(search, tuple(elements), since, until)


def trail_page(
    services: SiteServices, query: AuditQuery, before: int | None = None, everything: bool = False
) -> TrailPage:
    """Returns the latest matches that began before an entry."""
    with services.ledger.transaction(write=False) as tx:
        matches = tx.audit_index.search(query)
        listed = matches.every if everything else matches.notable
        earlier = listed if before is None else listed[: listed.searchsorted(before)]
        runs = [*_latest_runs(tx, earlier[-PAGE_GROUPS:][::-1].tolist(), PAGE_ENTRIES)]
    return TrailPage(
        groups=[TrailGroup.of(entries) for entries in runs if entries],
        newer=len(listed) - len(earlier),
        older=len(earlier) - len(runs),
        routine=len(matches.every) - len(listed),
    )


def matching_entries(
    services: SiteServices, query: AuditQuery, run: str | None, last: int | None
) -> list[AuditEntry]:
    """Returns the entries of the runs that match, oldest first."""
    with services.ledger.transaction(write=False) as tx:
        if query == AuditQuery():
            return tx.entries(run, last)
        firsts = tx.audit_index.search(query).every
        if run:
            own = tx.entries(run)
            return tx.entries(run, last) if own and own[0].seq in firsts else []
        most = None if last is None or last < 0 else last
        found = [e for entries in _latest_runs(tx, firsts[::-1].tolist(), most) for e in entries]
    found.sort(key=lambda entry: entry.seq)
    return found if most is None else found[max(len(found) - most, 0) :]


def attributions_of(services: SiteServices, entries: list[AuditEntry]) -> dict[int, Attribution]:
    """Returns who and what is behind each operation of these entries' runs, by its number."""
    runs = {entry.run for entry in entries if entry.run and "permit" in entry.detail}
    with services.ledger.transaction(write=False) as tx:
        groups = (TrailGroup.of(tx.entries(run)) for run in runs)
        return {seq: each for group in groups for seq, each in group.attributions().items()}


def _latest_runs(
    tx: Transaction, firsts: Iterable[int], enough: int | None
) -> Iterator[list[AuditEntry]]:
    """Yields the entries of each run in turn, until there have been `enough` entries."""
    count = 0
    for first in firsts:
        entries = tx.entries(after=first - 1, until=first)
        if entries and entries[0].run:
            entries = tx.entries(entries[0].run)
        yield entries
        if enough is not None and (count := count + len(entries)) >= enough:
            return


def _with_switches(network: Network, element: Ref) -> list[Ref]:
    network.require(element)
    found, wiring = [element], network.wiring
    for node in found if element.element != "switch" else ():
        # Between two switches in series lies a node that is named after one of them.
        near = (ref for link in wiring.at(node) for ref in (link.device, link.other(node)))
        found += [r for r in dict.fromkeys(near) if r and r.element == "switch" and r not in found]
    return found
