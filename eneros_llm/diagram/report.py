"""A run as one HTML file that needs nothing else: an incident report, or a shift report."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from eneros_llm.diagram.drawing import drawing_of
from eneros_llm.diagram.frame import Frame, frame_of
from eneros_llm.diagram.svg import LOOKS, Canvas
from eneros_llm.domain import AuditEntry, Ref, Run, Verdict, with_powers
from eneros_llm.grid import Snapshot
from eneros_llm.grid.io.files import replacing
from eneros_llm.site import Site, access_to
from eneros_llm.site.timeline import TimelineEntry, grid_name, timeline_of_run

_MOST_BUSES_SHOWN_WHOLE = 100
_MOST_LABELS = 40
_LEGEND = {
    "faulted": "Faulted zone",
    "dead": "Dead",
    "off": "Out of service",
    "overloaded": "Overloaded",
    "near_limit": "Near its limit",
    "fault": "Fault",
    "open": "Open point",
    "tripped": "Tripped",
    "off_normal": "Not in its normal position",
    "stuck": "Stuck",
    "tagged": "Tagged",
    "high": "Voltage high",
    "low": "Voltage low",
    "beyond_limit": "Output beyond its limit",
}

_templates = Environment(
    loader=PackageLoader("eneros_llm.diagram", "."),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def write_report(path: Path, site: Site, run: Run) -> None:
    page = _templates.get_template("report.html").render(_contents(site, run))
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")


def _contents(site: Site, run: Run) -> dict[str, Any]:
    services = access_to(site).services
    timeline, views_at = timeline_of_run(services, run.id)
    views = views_at(range(len(timeline)))
    grids = [view.grid for view in views]
    faults = [number for number, entry in enumerate(timeline) if entry.kind == "fault"]
    is_incident = bool(faults or run.workflow == "fdir")
    captions = {0: "Before", **dict.fromkeys(faults[:1], "After the fault")}
    captions.setdefault(len(timeline) - 1, "After")
    if len(timeline) == 1:
        captions[0] = "The grid, which the run did not change"
    frames = {number: frame_of(views[number]) for number in captions}
    drawing, touched = drawing_of(grids[0].network), _touched(timeline)
    is_large = len(drawing.buses) > _MOST_BUSES_SHOWN_WHOLE
    focus = _affected(list(frames.values()), touched) if is_large else set()
    sheet, entries = Canvas(drawing, focus), site.audit(run=run.id)
    states = {state for frame in frames.values() for of in frame.states.values() for state in of}
    return {
        "title": "Incident report" if is_incident else _title(run),
        "grid": grid_name(services),
        "run": run,
        "written": datetime.now(UTC),
        "entries": entries,
        "check": site.verify_audit(),
        "figures": [
            (captions[n], frame, sheet.still(frame, _labels(frame, touched, n)))
            for n, frame in frames.items()
        ],
        "is_close_up": bool(focus),
        "looks": LOOKS,
        "legend": {state: words for state, words in _LEGEND.items() if state in states},
        "supply": _supply(grids, faults[0]) if faults else None,
        "order": [
            (number, entry, list(_said(entry, grid)), grid.margins)
            for number, (entry, grid) in enumerate(zip(timeline, grids, strict=True))
        ],
        "verdicts": [
            (entry, Verdict(**entry.detail["verdict"]), _answer(entry.detail["permit"], entries))
            for entry in entries
            if entry.kind == "verdict"
        ],
        "standing": _standing(grids[-1], frames[len(timeline) - 1]),
    }


def _title(run: Run) -> str:
    return "Shift report" if run.workflow == "operations" else "Run report"


def _supply(grids: list[Snapshot], fault: int) -> dict[str, float]:
    before, tripped, after = (grids[n].unserved_mw for n in (fault - 1, fault, -1))
    return {"lost": tripped - before, "restored": max(tripped - after, 0)}


def _touched(timeline: list[TimelineEntry]) -> dict[Ref, list[int]]:
    """The steps in which each element had a part."""
    steps = defaultdict(list)
    for number, entry in enumerate(timeline):
        for ref in dict.fromkeys((*entry.elements, *(c.ref for c in entry.changes))):
            steps[ref].append(number)
    return steps


def _affected(frames: list[Frame], touched: dict[Ref, list[int]]) -> set[Ref]:
    dead = [{ref for ref, states in f.states.items() if "dead" in states} for f in frames]
    return {*touched, *(set().union(*dead) - dead[0].intersection(*dead))}


def _labels(frame: Frame, touched: dict[Ref, list[int]], up_to: int) -> dict[Ref, str]:
    labels = {
        ref: f"{ref} ({', '.join(map(str, done))})"
        for ref, steps in touched.items()
        if (done := [step for step in steps if step <= up_to])
    }
    for found in frame.violations:
        ref = Ref(str(found.element), found.index or 0)
        forms = {"voltage": " {:.3f} pu", "loading": " {:.0f} %", "angle": " {:.1f}°"}
        reading = forms.get(found.rule, "")
        labels.setdefault(ref, f"{ref}{reading.format(found.value)}")
    return dict(list(labels.items())[:_MOST_LABELS])


def _said(entry: TimelineEntry, grid: Snapshot) -> Iterator[str]:
    named = ", ".join(map(grid.label, entry.elements))
    wording = {"before": "Before", "fault": "Fault on {}", "stuck": "{} did not move"}
    if entry.kind != "operation":
        yield wording.get(entry.kind, "Tag {}").format(named)
    for change in with_powers(entry.changes, entry.scaled_changes):
        yield str(change).replace(str(change.ref), grid.label(change.ref), 1)


def _answer(permit: str | None, entries: list[AuditEntry]) -> str:
    """What became of a permit, apart from being carried out."""
    fates = (e for e in entries if e.kind in ("approved", "declined", "lapsed"))
    return "; ".join(
        f"lapsed: {entry.detail['why']}"
        if "why" in entry.detail
        else f"{entry.kind} by {entry.actor}"
        for entry in fates
        if entry.detail["permit"] == permit
    )


def _standing(grid: Snapshot, frame: Frame) -> Iterator[tuple[str, list[str]]]:
    """What the run leaves to whoever comes next."""
    if grid.unserved:
        yield "Without supply", [f"{grid.label(r)} {mw:.3f} MW" for r, mw in grid.unserved.items()]
    if grid.shed:
        yield "Shed", [f"{grid.label(r)} {mw:.3f} MW" for r, mw in grid.shed.items()]
    if frame.failure:
        yield "No solution", [frame.failure]
    if frame.violations:
        yield "Broken limits", list(map(str, frame.violations))
    for state in ("faulted", "tripped", "stuck", "off_normal"):
        if elements := [grid.label(ref) for ref, of in frame.states.items() if state in of]:
            yield _LEGEND[state], elements
    if frame.tags:
        yield "Tagged", [f"{grid.label(tag.element)}: {tag.reason}" for tag in frame.tags]
