"""The entries in a plant's status that move no equipment: its revision, marks and tags."""

from collections.abc import Iterable
from typing import Any

from eneros_llm.domain import InputError, Mark, PlantState, Reading, Ref, Tag
from eneros_llm.i18n import Text, listed


def with_entries(state: PlantState, **changed: Any) -> PlantState:
    """Returns the same revision, with other entries in its status."""
    return state.model_copy(update={"status": state.status.model_copy(update=changed)})


def next_revision(state: PlantState, **changed: Any) -> PlantState:
    return with_entries(state, **changed, revision=state.status.revision + 1)


def with_marks(
    state: PlantState, marks: tuple[Mark, ...], cleared: Iterable[Reading]
) -> PlantState:
    """Returns the same revision, with what the gate found of the broken limits in it."""
    status = state.status
    cleared = () if status.baseline is None else tuple(sorted({*status.cleared, *cleared}))
    return with_entries(state, marks=marks, cleared=cleared)


def hang_tags(state: PlantState, tags: Iterable[Tag]) -> PlantState:
    return next_revision(state, tags=tuple(dict.fromkeys((*state.status.tags, *tags))))


def lift_tags(state: PlantState, element: Ref) -> PlantState:
    tags = tuple(tag for tag in state.status.tags if tag.element != element)
    if tags == state.status.tags:
        tagged = listed(tag.element for tag in tags)
        hint = Text("Tags hang on {tagged}", tagged=tagged) if tags else Text("No tag hangs")
        raise InputError("{element} is not tagged. {hint}.", element=element, hint=hint)
    return next_revision(state, tags=tags)
