"""A run as one HTML file that needs nothing else: an incident report, or a shift report."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined, Template

from eneros_llm.diagram.drawing import drawing_of
from eneros_llm.diagram.frame import Frame, frame_of
from eneros_llm.diagram.incident import incident_of
from eneros_llm.diagram.svg import LOOKS, Canvas
from eneros_llm.domain import (
    SCHEDULE_HEADINGS,
    AuditEntry,
    Ref,
    Run,
    SwitchingSchedule,
    Verdict,
    held_by,
)
from eneros_llm.domain.runs import STATUS_NAMES
from eneros_llm.grid import Snapshot
from eneros_llm.grid.io.files import atomic_write
from eneros_llm.i18n import Language, Text, capitalised, joined, render, term, text_at
from eneros_llm.site import Site
from eneros_llm.site.timeline import TimelineEntry, grid_name

_MOST_BUSES_SHOWN_WHOLE = 100
_MOST_LABELS = 40
_LEGEND = {state: term("label", name) for state, name in LOOKS["legend"].items()}


def page_template(package: str, language: Language) -> Template:
    """Returns a package's `report.html`, which escapes all text and can include our styles."""
    templates = Environment(
        loader=ChoiceLoader([PackageLoader(each, ".") for each in (package, "eneros_llm.diagram")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if hasattr(value, "__html__") else render(value, language),
    )
    templates.filters.update(joined=joined, capitalised=capitalised, text_at=text_at, named=_status)
    return templates.get_template("report.html")


def write_report(path: Path, site: Site, run: Run, language: Language = "en") -> None:
    """Writes the report in one language. What was stored with no Chinese stays in English."""
    page = report_page(site, run, language)
    with atomic_write(path) as draft:
        draft.write_text(page, encoding="utf-8")


def report_page(site: Site, run: Run, language: Language = "en") -> str:
    """Returns the report's HTML, with a question mark for whatever UTF-8 cannot hold."""
    template = page_template("eneros_llm.diagram", language)
    page = template.render(_contents(site, run, language), t=partial(term, "label"))
    return page.encode(errors="replace").decode()


def _contents(site: Site, run: Run, language: Language) -> dict[str, Any]:
    services = site.internals.services
    timeline, views, entries, supply = incident_of(services, run)
    grids = [view.grid for view in views]
    faults = [number for number, entry in enumerate(timeline) if entry.kind == "fault"]
    captions = {0: term("label", "Before")}
    captions |= dict.fromkeys(faults[-1:], term("label", "After the fault"))
    captions.setdefault(len(timeline) - 1, term("label", "After"))
    if len(timeline) == 1:
        captions[0] = term("label", "The grid, which the run did not change")
    frames = {number: frame_of(views[number]) for number in captions}
    drawing, touched = drawing_of(grids[0].network), _steps_by_element(timeline)
    is_large = len(drawing.buses) > _MOST_BUSES_SHOWN_WHOLE
    focus = _affected(list(frames.values()), touched) if is_large else set()
    canvas, numbers = Canvas(drawing, focus), _operation_numbers(timeline)
    states = {state for frame in frames.values() for of in frame.states.values() for state in of}
    schedules = site.schedules(run)
    return {
        "title": _title(run, bool(faults)),
        "language": language,
        "grid": grid_name(services),
        "run": run,
        "written": datetime.now(UTC),
        "started": next(entry for entry in entries if entry.run == run.id),
        "entries": entries,
        "check": site.verify_audit(),
        "figures": [
            (captions[n], frame, canvas.still(frame, _labels(frame, touched, numbers, n, language)))
            for n, frame in frames.items()
        ],
        "is_close_up": bool(focus),
        "looks": LOOKS,
        "legend": {state: words for state, words in _LEGEND.items() if state in states},
        "supply": supply,
        "order": [
            (numbers.get(step), entry, _entry_lines(entry, grid, language), grid.margins)
            for step, (entry, grid) in enumerate(zip(timeline, grids, strict=True))
        ],
        "schedules": schedules,
        "schedule_headings": render(SCHEDULE_HEADINGS, language).split("|"),
        "summaries": dict(_summaries(run, schedules)),
        "verdicts": [
            (entry, Verdict(**entry.detail["verdict"]), _outcome(entry.detail["permit"], entries))
            for entry in entries
            if entry.kind == "verdict"
        ],
        "standing": _outstanding(grids[-1], frames[len(timeline) - 1]),
    }


def _summaries(run: Run, schedules: list[SwitchingSchedule]) -> Iterator[tuple[str, str]]:
    """Yields what each step said, less the lines of a schedule, which has a table of its own."""
    for step, report in run.reports.items():
        if summary := text_at(report, "summary"):
            english, chinese = render(summary, "en"), render(summary, "zh")
            for each in schedules:
                english = english.replace(render(each, "en"), render(each.title, "en"))
                chinese = chinese.replace(render(each, "zh"), render(each.title, "zh"))
            yield step, Text.pair(english, chinese)


def _title(run: Run, has_fault: bool) -> str:
    if has_fault or run.workflow == "fdir":
        return term("label", "Incident report")
    is_shift = run.workflow == "operations"
    return term("label", "Shift report") if is_shift else term("label", "Run report")


def _status(code: str) -> str:
    return Text.pair(code.replace("_", " ").capitalize(), STATUS_NAMES[code].zh)


def _operation_numbers(timeline: list[TimelineEntry]) -> dict[int, int]:
    """Numbers the steps that are operations, as the terminal does. A trip or a tag is none."""
    steps = (step for step, entry in enumerate(timeline) if entry.kind == "operation")
    return {step: number for number, step in enumerate(steps, 1)}


def _steps_by_element(timeline: list[TimelineEntry]) -> dict[Ref, list[int]]:
    """Maps each element to the steps in which it had a part."""
    steps = defaultdict(list)
    for number, entry in enumerate(timeline):
        for ref in dict.fromkeys((*entry.elements, *(c.ref for c in entry.changes))):
            steps[ref].append(number)
    return steps


def _affected(frames: list[Frame], touched: dict[Ref, list[int]]) -> set[Ref]:
    dead = [{ref for ref, states in f.states.items() if "dead" in states} for f in frames]
    return {*touched, *(set().union(*dead) - dead[0].intersection(*dead))}


def _labels(
    frame: Frame,
    touched: dict[Ref, list[int]],
    numbers: dict[int, int],
    up_to: int,
    language: Language,
) -> dict[Ref, str]:
    labels = {}
    for ref, steps in touched.items():
        if done := [step for step in steps if step <= up_to]:
            operations = ", ".join(str(numbers[step]) for step in done if step in numbers)
            labels[ref] = render(ref, language) + (operations and f" ({operations})")
    for found in frame.violations:
        ref = Ref(str(found.element), found.index or 0)
        forms = {"voltage": " {:.3f} pu", "loading": " {:.0f} %", "angle": " {:.1f}°"}
        reading = forms.get(found.rule, "")
        labels.setdefault(ref, render(ref, language) + reading.format(found.value))
    return dict(list(labels.items())[:_MOST_LABELS])


def _entry_lines(entry: TimelineEntry, grid: Snapshot, language: Language) -> Iterator[str]:
    """Describes a step in lines, with each element's name in the file beside its id."""
    yield entry.heading(grid.label)
    for change in entry.shown_changes():
        ref, label = render(change.ref, language), render(grid.label(change.ref), language)
        yield render(change, language).replace(ref, label, 1)


def _outcome(permit: str | None, entries: list[AuditEntry]) -> Iterator[str]:
    """Says what became of a permit, apart from being carried out."""
    for entry in (each for each in entries if each.detail.get("permit") == permit):
        if entry.kind == "lapsed":
            yield term("label", "lapsed: {why}", why=text_at(entry.detail, "why"))
        elif entry.kind == "approved":
            yield term("label", "approved by {who}", who=entry.shown_actor())
        elif entry.kind == "declined":
            yield term("label", "declined by {who}", who=entry.actor)


def _outstanding(grid: Snapshot, frame: Frame) -> list[tuple[str, Sequence[object]]]:
    """Lists what the run leaves for the next shift to deal with."""

    def powers(loads: Mapping[Ref, float]) -> list[str]:
        return [grid.label(ref) + f" {mw:.3f} MW" for ref, mw in loads.items()]

    opened, normal = grid.topology.open, grid.network.normal.open
    rows: list[tuple[str, Sequence[object]]] = [
        (term("label", "Without supply"), powers(grid.unserved)),
        (term("label", "Shed"), powers(grid.shed)),
        (term("label", "No solution"), [frame.failure] if frame.failure else []),
        (term("label", "Broken limits"), frame.violations),
        *(
            (_LEGEND[state], [grid.label(ref) for ref, of in frame.states.items() if state in of])
            for state in ("faulted", "tripped", "stuck")
        ),
        (term("label", "Open, normally closed"), [*map(grid.label, sorted(opened - normal))]),
        (term("label", "Closed, normally open"), [*map(grid.label, sorted(normal - opened))]),
        (
            _LEGEND["tagged"],
            [held_by(joined((grid.label(t.element), t.reason), ": "), t.crew) for t in frame.tags],
        ),
        (
            _LEGEND["earthed"],
            [held_by(joined([grid.label(e.element)]), e.holder) for e in frame.earths],
        ),
    ]
    return [(what, items) for what, items in rows if items]
