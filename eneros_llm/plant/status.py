"""The entries in a plant's status that move no equipment: its revision, marks and tags."""

from collections.abc import Iterable
from typing import Any

from eneros_llm.domain import InputError, Mark, PlantState, Reading, Ref, Tag
from eneros_llm.i18n import Text, listed


def advanced(state: PlantState, **changed: Any) -> PlantState:
    status = state.status.model_copy(update={**changed, "revision": state.status.revision + 1})
    return state.model_copy(update={"status": status})


def marked(state: PlantState, marks: tuple[Mark, ...], cleared: Iterable[Reading]) -> PlantState:
    """The same revision, with what the gate found of the broken limits in it."""
    status = state.status
    cleared = () if status.baseline is None else tuple(sorted({*status.cleared, *cleared}))
    status = status.model_copy(update={"marks": marks, "cleared": cleared})
    return state.model_copy(update={"status": status})


def hang_tags(state: PlantState, tags: Iterable[Tag]) -> PlantState:
    return advanced(state, tags=tuple(dict.fromkeys((*state.status.tags, *tags))))


def lift_tags(state: PlantState, element: Ref) -> PlantState:
    tags = tuple(tag for tag in state.status.tags if tag.element != element)
    if tags == state.status.tags:
        tagged = listed(tag.element for tag in tags)
        hint = Text("Tags hang on {tagged}", tagged=tagged) if tags else Text("No tag hangs")
        raise InputError("{element} is not tagged. {hint}.", element=element, hint=hint)
    return advanced(state, tags=tags)
