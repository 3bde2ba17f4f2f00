"""What an element's `scaling` makes of changes to its power."""

from collections.abc import Iterable

from eneros_llm.domain import Change, InputError, Ref, ScaledChange
from eneros_llm.grid.model.snapshot import Snapshot

POWERS = ("p_mw", "q_mvar")

_OTHER_FACTOR = {"p_mw": "scaling", "q_mvar": "scaling", "scaling": "p_mw"}


def scaled_changes(grid: Snapshot, changes: Iterable[Change]) -> tuple[ScaledChange, ...]:
    """Those of the changes whose value is not the power that flows once all are made."""
    powers = [change for change in changes if change.field in _OTHER_FACTOR]
    cells = {(change.ref, change.field): change.value for change in powers}
    found = []
    for change in powers:
        other = (change.ref, _OTHER_FACTOR[change.field])
        factor = cells.get(other, grid.values.get(other, grid.network.cell(*other)))
        if factor is not None and (factor != 1 or change.field == "scaling"):
            found.append(ScaledChange(**dict(change), power=round(change.value * factor, 9) + 0.0))
    return tuple(found)


def require_effect(grid: Snapshot, changes: Iterable[Change]) -> None:
    """Raise an InputError if a change sets a power that a scaling of 0 keeps from flowing.

    The demand of a load that is shed may change, since that shows as unserved.
    """
    given = list(changes)
    exempt = {change.ref for change in given if change.field == "scaling"} | grid.shed.keys()
    for change in given:
        is_power = change.field in POWERS and change.value and change.ref not in exempt
        if is_power and scaling_of(grid, change.ref) == 0:
            raise InputError(
                "{ref} has a scaling of 0, so its {field} has no effect. To simulate that power, "
                "also change its scaling to 1.",
                ref=change.ref,
                field=change.field,
            )


def scaling_of(grid: Snapshot, element: Ref) -> float:
    """The element's scaling, which is 1 for one that has none."""
    return float(grid.value(element, "scaling", 1))
