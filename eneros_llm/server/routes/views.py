"""The routes that show things: the grid, one element, and permits and runs step by step."""

from collections.abc import Iterable, Iterator
from typing import Annotated

from fastapi import APIRouter, Path, Query
from pydantic import Field

from eneros_llm.diagram.drawing import Drawing, drawing_of
from eneros_llm.diagram.frame import Frame, frame_of
from eneros_llm.domain import (
    FIELD_UNITS,
    Bilingual,
    Change,
    Pending,
    Proposal,
    Ref,
    ScaledChange,
    Sentence,
    Value,
    Verdict,
)
from eneros_llm.grid import Snapshot, scaling_of
from eneros_llm.i18n import Text, capitalised, joined, listed, render
from eneros_llm.rules.devices import OPERABLE, check_operable
from eneros_llm.server.access import Caller, Id
from eneros_llm.site.timeline import (
    Timeline,
    TimelineEntry,
    current_view,
    entries_of_run,
    grid_name,
    timeline_of_permit,
    timeline_of_run,
)
from eneros_llm.tools.builtin.inspection.elements import readings_of

router = APIRouter()

CONSOLE_TAG = "console"
"""The tag of the routes that may change with the console, and are not kept for good."""
_FRAMES_IN_A_PAGE = 8
StepNumber = Annotated[
    int, Query(ge=0, description="A step that the page must hold, if there is one")
]


class Grid(Value):
    name: str
    drawing: Drawing
    frame: Frame


class Element(Value):
    id: Ref
    revision: int
    readings: dict[str, float]
    controls: dict[str, bool | float]
    """The fields that a command can set, with their present values."""
    scaling: float = 1
    """The power that flows is `p_mw` or `q_mvar` of `controls` times this."""


class Frames(Bilingual):
    entries: list[TimelineEntry]
    """The whole order. The first is the grid before it."""
    captions: list[Sentence]
    """Each entry in words."""
    first: int
    frames: list[Frame]
    """The grid at entry `first` and those after it."""


class Card(Pending, Bilingual):
    """A permit that waits, with what was asked and what the gate found, in words."""

    actions: list[Sentence]
    findings: list[Sentence]


class RunWords(Bilingual):
    """What a run last asked for, what the gate found in it, and each step that it carried out."""

    actions: list[Sentence] = Field(default_factory=list)
    findings: list[Sentence] = Field(default_factory=list)
    done: list[Sentence]


@router.get("/grid")
def get_grid(caller: Caller) -> Grid:
    """Each element's name and place, which never change, and the grid's state now."""
    view = current_view(caller.internals.services)
    drawing = drawing_of(view.grid.network)
    return Grid(name=grid_name(caller.internals.services), drawing=drawing, frame=frame_of(view))


@router.get("/grid/frame", tags=[CONSOLE_TAG])
def get_frame(caller: Caller) -> Frame:
    """The grid's state now: voltages, loadings, and whatever is not normal."""
    return frame_of(current_view(caller.internals.services))


@router.get("/grid/elements/{id}", tags=[CONSOLE_TAG])
def get_element(
    id: Annotated[str, Path(max_length=200, examples=["line:1"])], caller: Caller
) -> Element:
    """One element's readings, and what can be set on it."""
    grid, ref = caller.site.snapshot(), Ref.parse(id)
    grid.network.require(ref)
    readings, controls = readings_of(grid, ref), dict(_controls(grid, ref))
    return Element(
        id=ref,
        revision=grid.revision,
        readings=readings,
        controls=controls,
        scaling=scaling_of(grid, ref),
    )


@router.get("/runs/{id}/frames", tags=[CONSOLE_TAG])
def get_run_frames(id: str, caller: Caller, step: StepNumber = 0) -> Frames:
    """The grid as it was at each step of a run, eight steps at a time."""
    return _page(timeline_of_run(caller.internals.services, id), step)


@router.get("/approvals/{id}/frames", tags=[CONSOLE_TAG])
def get_approval_frames(id: str, caller: Caller, step: StepNumber = 0) -> Frames:
    """The grid as it would be at each step of a permit, eight steps at a time."""
    return _page(timeline_of_permit(caller.internals.services, id), step)


@router.get("/cards", tags=[CONSOLE_TAG])
def list_cards(caller: Caller) -> list[Card]:
    """The permits that wait for an answer, oldest first, in words."""
    return [Card(**dict(p), **_in_words(p.asked, p.verdict)) for p in caller.site.pending()]


@router.get("/runs/{id}/words", tags=[CONSOLE_TAG])
def get_run_words(id: Id, caller: Caller) -> RunWords:
    """What a run asked for and what it did, in words."""
    entries = entries_of_run(caller.internals.services, id)
    done = [_step_in_words(e.shown_changes()) for e in entries if e.kind == "executed"]
    if last := next((e.detail for e in reversed(entries) if e.kind == "verdict"), None):
        asked, verdict = Proposal(**last["asked"]), Verdict(**last["verdict"])
        return RunWords(done=done, **_in_words(asked, verdict))
    return RunWords(done=done)


def _in_words(asked: Proposal, verdict: Verdict) -> dict[str, list[str]]:
    changes, others = verdict.shown(asked).changes, asked.actions()[len(asked.changes) :]
    moved = map(verdict.describe_adjustment, verdict.adjustments)
    return {
        "actions": [*map(capitalised, (*map(_with_unit, changes), *others))],
        "findings": [*map(str, (*moved, *verdict.violations, *verdict.binding, *verdict.notes))],
    }


def _with_unit(change: Change) -> str:
    if isinstance(change, ScaledChange):
        return change.describe_power()
    # The Chinese has its unit already.
    return Text.pair(joined((change, FIELD_UNITS.get(change.field))), render(change, "zh"))


def _step_in_words(changes: Iterable[Change]) -> str:
    return capitalised(listed(map(_with_unit, changes)))


def _controls(grid: Snapshot, ref: Ref) -> Iterator[tuple[str, bool | float]]:
    for field in OPERABLE.get(ref.element, ()):
        if (value := grid.value(ref, field)) is not None:
            as_it_is = Change.of(ref, field, value)
            if not any(check_operable(grid, as_it_is)):
                yield field, as_it_is.value


def _page(timeline: Timeline, step: int) -> Frames:
    numbers = range(len(timeline.entries))
    first = min(step, numbers[-1]) // _FRAMES_IN_A_PAGE * _FRAMES_IN_A_PAGE
    views = timeline.views(numbers[first : first + _FRAMES_IN_A_PAGE])
    captions = [
        joined((entry.heading(), _step_in_words(entry.shown_changes())), ": ")
        for entry in timeline.entries
    ]
    frames = [*map(frame_of, views)]
    return Frames(entries=timeline.entries, captions=captions, first=first, frames=frames)
