"""Checks a scenario's changes, and makes them."""

from collections.abc import Sequence

import pandas as pd

from eneros_llm.domain import Change, InputError, Ref
from eneros_llm.domain.actions import FIELD_NAMES
from eneros_llm.grid import Snapshot, scaling_of, tap_defect
from eneros_llm.grid.model.limits import UNSET_BAND_PU
from eneros_llm.grid.model.scaling import POWERS
from eneros_llm.grid.tables.columns import TERMINALS
from eneros_llm.i18n import term
from eneros_llm.rules.devices import OPERABLE

_POWERED = ("load", "gen", "sgen", "storage")
_WIRING = ("bus", "element", *(end for ends in TERMINALS.values() for end in ends))
_NOT_NEGATIVE = ("scaling", "r_ohm_per_km")
_POSITIVE = ("vm_pu", "vn_kv", "length_km", "max_i_ka", "sn_mva", "df", "max_loading_percent")


def check_change(grid: Snapshot, change: Change) -> None:
    """Raises an InputError if the grid has no such cell, or could not take the value."""
    ref, field, value = change.ref, change.field, change.value
    grid.network.require(ref, field)
    kind = grid.network.filed[ref.element][field].dtype
    is_number = pd.api.types.is_numeric_dtype(kind) and not pd.api.types.is_bool_dtype(kind)
    if not (is_number or change.is_switching) or field in ("name", *_WIRING):
        raise InputError(
            "A scenario cannot set the {field} of {ref}. It sets numbers, `closed` and "
            "`in_service`, and moves no element to another bus.",
            field=field,
            ref=ref,
        )
    said = {"ref": ref, "field": FIELD_NAMES.get(field, field), "value": value}
    if field == "tap_pos" and (defect := tap_defect(grid.network.filed, ref, value)):
        raise InputError(
            "{message}.", message=term("violation", "{ref} {text}", ref=ref, text=defect)
        )
    if notches := _notches(grid, ref, field):
        low, high = notches
        if value != round(value) or not low <= value <= high:
            raise InputError(
                "The {field} of {ref} is a whole number from {low:g} to {high:g}, so it cannot be "
                "{value:g}.",
                low=low,
                high=high,
                **said,
            )
    too_low = value <= 0 if field in _POSITIVE else value < 0 and field in _NOT_NEGATIVE
    if too_low or (field == "vm_pu" and value >= UNSET_BAND_PU[1]):
        raise InputError("The {field} of {ref} cannot be {value:g}.", **said)


def _notches(grid: Snapshot, ref: Ref, field: str) -> tuple[float, float] | None:
    """Returns the range of a field that takes whole numbers, widened to hold its present value."""
    if field not in ("tap_pos", "step", "parallel"):
        return None
    now = grid.value(ref, field, 0)
    low, high = {
        "tap_pos": (grid.value(ref, "tap_min", now), grid.value(ref, "tap_max", now)),
        "step": (0, grid.value(ref, "max_step", 1)),
        "parallel": (1, 100),
    }[field]
    return min(low, now), max(high, now)


def lifted_scaling(grid: Snapshot, ref: Ref) -> float:
    """Returns an element's scaling or, in place of 0, the one with which a study runs it."""
    return scaling_of(grid, ref) or grid.network.cell(ref, "scaling") or 1


def with_scaling_lifted(grid: Snapshot, changes: Sequence[Change]) -> list[Change]:
    """Adds the changes that let a power flow where the scaling is 0. The other power stays 0."""
    cells = {(change.ref, change.field) for change in changes}
    lifts = []
    for ref in dict.fromkeys(c.ref for c in changes if c.field in POWERS and c.value):
        if scaling_of(grid, ref) == 0 and (ref, "scaling") not in cells:
            others = (f for f in POWERS if (ref, f) not in cells and grid.value(ref, f))
            lifts += [Change.of(ref, field, 0) for field in others]
            lifts += [Change.of(ref, "scaling", lifted_scaling(grid, ref))]
    return [*lifts, *changes]


def require_flow(grid: Snapshot, changes: Sequence[Change]) -> None:
    """Raises an InputError if a power that the changes have set cannot flow in `grid`."""
    for change in changes:
        if change.field not in POWERS or (ref := change.ref).element not in _POWERED:
            continue
        is_in = grid.value(ref, "in_service")
        if not (is_in and grid.is_live(ref)):
            raise InputError(
                "{ref} is {state}, so no setpoint makes power flow. Put it back first.",
                ref=ref,
                state=term("element", "dead") if is_in else term("element", "out of service"),
            )
        if grid.topology.is_slack(ref):
            raise InputError(
                "{ref} is the slack, whose output follows the rest of the grid. Change a load or "
                "another unit.",
                ref=ref,
            )


def apply_changes(grid: Snapshot, changes: Sequence[Change]) -> Snapshot:
    """Makes the changes. One to the equipment's own data, such as a rating, builds a network."""
    if data := {(c.ref, c.field): c.value for c in changes if not _is_state(grid, c)}:
        grid = Snapshot.of(grid.network.with_cells(data), grid.as_status())
    return grid.apply(changes)


def _is_state(grid: Snapshot, change: Change) -> bool:
    """Tells whether the change is one of state, which a snapshot holds without a new network."""
    ref, field = change.ref, change.field
    if field == "in_service" and ref.element in ("bus", *TERMINALS):
        return ref in grid.network.wiring.kinds or grid.network.cell(ref, field) or not change.value
    if field == "scaling":
        return ref.element in _POWERED
    return field in ("parallel", "soc_percent", *OPERABLE.get(ref.element, ()))
