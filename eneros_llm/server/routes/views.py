"""The routes that show things: the grid, one element, and orders step by step."""

from collections.abc import Iterable, Iterator
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request
from pydantic import Field

from eneros_llm.diagram.drawing import Drawing, drawing_of
from eneros_llm.diagram.frame import Frame, frame_of
from eneros_llm.domain import (
    FIELD_UNITS,
    Bilingual,
    Change,
    Proposal,
    Ref,
    ScaledChange,
    Sentence,
    Value,
)
from eneros_llm.domain.actions import MAX_CHANGES
from eneros_llm.grid import Snapshot, scaling_of
from eneros_llm.i18n import Text, capitalised, joined, listed, render
from eneros_llm.planning.scenarios import Scenario
from eneros_llm.rules.devices import OPERABLE, check_operable
from eneros_llm.server.access import Caller, RequestBody, while_wanted
from eneros_llm.site.timeline import (
    Timeline,
    TimelineEntry,
    current_view,
    grid_name,
    timeline_of_order,
    timeline_of_permit,
    timeline_of_run,
    timeline_of_scenario,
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
    transfers: list[Ref]
    """For an open point, the devices that would break the loop which closing it makes."""


class Frames(Bilingual):
    entries: list[TimelineEntry]
    """The whole order. The first is the grid before it."""
    captions: list[Sentence]
    """Each entry in words."""
    first: int
    frames: list[Frame]
    """The grid at entry `first` and those after it."""


class Preview(RequestBody):
    """What to draw: a scenario, or else changes that are made in turn."""

    scenario: Scenario = Scenario()
    changes: tuple[Change, ...] = Field((), max_length=MAX_CHANGES)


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
        transfers=grid.topology.loop_breakers(ref),
    )


@router.get("/runs/{id}/frames", tags=[CONSOLE_TAG])
def get_run_frames(id: str, caller: Caller, step: StepNumber = 0) -> Frames:
    """The grid as it was at each step of a run, eight steps at a time."""
    return _page(timeline_of_run(caller.internals.services, id), step)


@router.get("/approvals/{id}/frames", tags=[CONSOLE_TAG])
def get_approval_frames(id: str, caller: Caller, step: StepNumber = 0) -> Frames:
    """The grid as it would be at each step of a permit, eight steps at a time."""
    return _page(timeline_of_permit(caller.internals.services, id), step)


@router.post("/previews/frames", tags=[CONSOLE_TAG])
async def get_preview_frames(
    preview: Preview, caller: Caller, request: Request, step: StepNumber = 0
) -> Frames:
    """The grid as it would be in a scenario, or at each step of an order. Nothing changes."""
    services = caller.internals.services

    def page() -> Frames:
        if preview.changes:
            return _page(timeline_of_order(services, Proposal.of(preview.changes)), step)
        return _page(timeline_of_scenario(services, preview.scenario), step)

    return await while_wanted(request, caller, "a preview", page)


def _with_unit(change: Change) -> str:
    if isinstance(change, ScaledChange):
        return change.describe_power()
    # The Chinese has its unit already.
    return Text.pair(joined((change, FIELD_UNITS.get(change.field))), render(change, "zh"))


def step_in_words(changes: Iterable[Change]) -> str:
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
        joined((entry.heading(), step_in_words(entry.shown_changes())), ": ")
        for entry in timeline.entries
    ]
    frames = [*map(frame_of, views)]
    return Frames(entries=timeline.entries, captions=captions, first=first, frames=frames)
