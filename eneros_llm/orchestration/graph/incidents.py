"""Turns a finished run that met a fault or a stuck switch into a case."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from eneros_llm.domain import PROTECTION, Case, QuotaError, Ref
from eneros_llm.i18n import Text, listed, shortened
from eneros_llm.orchestration.services import SiteServices

_MOST_CHARACTERS = 1000


def remember_incident(
    services: SiteServices, run: str, status: str, reports: Mapping[str, Mapping[str, Any]]
) -> list[str]:
    """Stores an incident's case and returns what its steps found, or nothing. It loads no model."""
    with services.ledger.transaction(write=False) as tx:
        entries = tx.entries(run)
    stuck = [entry.detail["device"] for entry in entries if entry.kind == "stuck"]
    moved = {entry.actor for entry in entries if entry.kind == "executed"}
    # Under supervision the trip comes first, outside any run, and fdir is started on it.
    has_healed = moved and entries[0].detail.get("workflow") == "fdir"
    if not (stuck or has_healed or PROTECTION in moved):
        return []
    ours = (e for e in entries if e.kind == "executed" and e.actor != PROTECTION)
    switched = listed((change for entry in ours for change in entry.shown_changes()), 30)
    summaries = (report["summary"] for report in reports.values())
    found: list[str] = [shortened(text, _MOST_CHARACTERS) for text in summaries if text]
    if devices := listed(map(Ref.parse, stuck), 30):
        found.append(Text("{devices} stuck and failed to move.", devices=devices))
    paragraphs = [
        f"Incident of {entries[0].time[:10]}, {status}. {' '.join(found[:1])}",
        *found[1:],
    ]
    paragraphs += [f"Switching: {switched}."] if switched else []
    metadata: dict[str, Any] = {"status": status, "faulted": " ".join(_faulted(reports))}
    metadata |= {"stuck": " ".join(stuck)} if stuck else {}
    case = Case(
        summary="\n\n".join(paragraphs), kind="incident", metadata=metadata, source=f"run:{run}"
    )
    with suppress(QuotaError):  # the audit has the refusal, and the run must still end
        services.memory.record(case, warns=bool(stuck))
    return found


def _faulted(reports: Mapping[str, Mapping[str, Any]]) -> Iterator[str]:
    """The elements in the zones that `locate_fault` reported."""
    for report in reports.values():
        match report:
            case {"faults": [{"zone": [*_]}, *_] as faults, "lost_units": _}:
                yield from (str(element) for fault in faults for element in fault["zone"])
