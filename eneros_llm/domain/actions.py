"""What can be asked of the grid, and who asks."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from pydantic import Field, StrictBool, ValidationInfo, field_validator

from eneros_llm.domain.elements import Ref, Value
from eneros_llm.domain.errors import InputError, validated

MAX_CHANGES = 10_000
MAX_STEPS = 500
SWITCHING_FIELDS = ("closed", "in_service")


class Change(Value):
    """One cell of one pandapower table, and its new value."""

    element: str
    index: int
    field: str
    value: bool | int | float

    @field_validator("index", mode="before")
    @classmethod
    def _not_a_flag(cls, index: Any) -> Any:
        if isinstance(index, bool):
            raise ValueError(f"must be an element's id, not {index}")
        return index

    @field_validator("value", mode="before")
    @classmethod
    def _fits_the_field(cls, value: Any, info: ValidationInfo) -> Any:
        value = value.item() if hasattr(value, "item") else value  # a NumPy scalar
        field = info.data.get("field")
        if field in SWITCHING_FIELDS:
            if value not in (True, False):
                raise ValueError(f"{field} is true or false, not {value!r:.40}")
            return bool(value)
        if isinstance(value, bool) or not isinstance(value, int | float):
            raise ValueError(f"{field} takes a number, not {value!r:.40}")
        if abs(value) > 1e300 or math.isnan(value):
            raise ValueError(f"{field} takes a finite number, not {value!r:.40}")
        return float(value) if abs(value) > 2**53 else value

    @classmethod
    def of(cls, ref: Ref, field: str, value: float) -> "Change":
        return cls(element=ref.element, index=ref.index, field=field, value=value)

    @property
    def ref(self) -> Ref:
        return Ref(self.element, self.index)

    @property
    def is_switching(self) -> bool:
        return self.field in SWITCHING_FIELDS

    def __str__(self) -> str:
        if self.field == "closed":
            return f"{'close' if self.value else 'open'} {self.ref}"
        if self.field == "in_service":
            return f"switch {'in' if self.value else 'out'} {self.ref}"
        return f"set {self.ref} {self.field} to {self.value:g}"


Changes = Iterable[Change | Mapping[str, Any]]
Step = tuple[Change, ...]


CREW_AT_WORK = "crew at work on a fault"
"""The reason on the tags of a work order for a fault."""


class Tag(Value):
    """A tagged device does not move, and a tagged zone is not energised."""

    element: Ref
    reason: str = Field(max_length=1000)
    by: str = ""


class Proposal(Value):
    """Changes in the order in which to make them, and tags to hang afterwards."""

    changes: tuple[Change, ...] = ()
    tags: tuple[Tag, ...] = ()
    allow_outage: StrictBool = False
    allow_tradeoff: StrictBool = False
    """Whether it may break or deepen a limit to end a greater harm, if a supervisor approves."""
    reason: str = ""
    chosen_by: Literal["rule", "model"] = "rule"
    """Who picked this among an agent's own simulated plans."""
    reported_fault: Ref | None = None
    """A fault that someone says has happened. It befalls the plant only if an operator confirms."""

    @classmethod
    def of(cls, changes: "Changes | Proposal", **details: Any) -> "Proposal":
        """A proposal from changes as users write them."""
        if isinstance(changes, Proposal):
            given_too = {key: value for key, value in details.items() if value}
            return validated(cls, {**dict(changes), **given_too}, "Proposal")
        if isinstance(changes, str | Mapping | Change) or not isinstance(changes, Iterable):
            raise InputError(
                "Give the changes as a list, such as "
                '[{"element": "gen", "index": 1, "field": "p_mw", "value": 90}].'
            )
        given = list(changes)
        if len(given) > MAX_CHANGES:
            raise InputError(f"A proposal holds at most {MAX_CHANGES:,} changes. Split it.")
        parsed = [validated(Change, change, f"Change {n}") for n, change in enumerate(given, 1)]
        return validated(cls, {"changes": parsed, **details}, "Proposal")

    def actions(self) -> list[str]:
        """All that it asks for, in words. Empty if it asks for nothing."""
        report = [f"record a fault on {self.reported_fault}"] if self.reported_fault else []
        return [*map(str, self.changes), *(f"tag {tag.element}" for tag in self.tags), *report]

    def steps(self) -> list[Step]:
        """Each switching operation alone; neighbouring setpoints together, as a redispatch is."""
        steps: list[list[Change]] = []
        cells: set[tuple[Ref, str]] = set()
        for change in self.changes:
            cell = (change.ref, change.field)
            if not steps or change.is_switching or steps[-1][0].is_switching or cell in cells:
                steps.append([])
                cells.clear()
            steps[-1].append(change)
            cells.add(cell)
        if len(steps) > MAX_STEPS:
            raise InputError(f"A proposal holds at most {MAX_STEPS} steps. Split it.")
        return [tuple(step) for step in steps]


def in_order(steps: Iterable[Step]) -> tuple[Change, ...]:
    """The changes that `Proposal.steps` parts into just these steps again."""
    changes: list[Change] = []
    last: Step = ()
    for step in steps:
        if last and not (last[0].is_switching or step[0].is_switching):
            # Only a cell that is set a second time begins a new step of setpoints.
            cells = {(change.ref, change.field) for change in last}
            again = next((c for c in step if (c.ref, c.field) in cells), last[0])
            step = (again, *(change for change in step if change is not again))
        changes += (last := step)
    return tuple(changes)
