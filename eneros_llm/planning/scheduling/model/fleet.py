"""What a schedule must know of a unit beyond its range: its energy, and its starts and stops."""

import math
from dataclasses import dataclass, replace

import numpy as np

from eneros_llm.domain import InputError, Ref
from eneros_llm.grid import Floats, Snapshot
from eneros_llm.planning.assets.units import Unit, units_of


@dataclass(frozen=True)
class Store:
    stored_mwh: float
    min_mwh: float
    max_mwh: float
    efficiency: float
    """The efficiency of charging, and again of discharging."""
    end_mwh: float | None
    """What a schedule must leave in it. None is anything."""

    def levels(self, p_mw: Floats, hours: Floats) -> Floats:
        """Returns the stored energy at the end of each period."""
        drawn = np.where(p_mw > 0, p_mw / self.efficiency, p_mw * self.efficiency)
        return self.stored_mwh - np.cumsum(drawn * hours)


@dataclass(frozen=True)
class Cycling:
    min_up_hours: float
    min_down_hours: float
    hours_in_state: float
    """How long it has been running, or standing."""


def running_units(grid: Snapshot) -> list[Unit]:
    return [*grid.derived(_running_units)]


def _running_units(grid: Snapshot) -> list[Unit]:
    return [_as_operable(grid, unit) for unit in units_of(grid) if unit.running]


def startable_units(grid: Snapshot) -> list[Unit]:
    """Lists the stopped units with data on their starts, the only sign that they are on call."""
    return [
        unit
        for unit in units_of(grid)
        if unit.kind == "firm" and not unit.running and grid.is_live(unit.ref)
        if unit.ref not in grid.locked | grid.status.lost_units
        if 0 <= unit.min_mw <= unit.max_mw < math.inf and unit.cost
        if unit.cost.startup > 0
        or any(grid.value(unit.ref, f"min_{way}_hours") is not None for way in ("up", "down"))
    ]


def store_of(grid: Snapshot, unit: Unit) -> Store | None:
    """Describes a store with a capacity, or gives None. With no `soc_percent` it is empty."""
    if unit.kind != "storage" or not 0 < (full := grid.value(unit.ref, "max_e_mwh", 0)) < math.inf:
        return None
    empty = _number(grid, unit.ref, "min_e_mwh", 0)
    stored = min(full * _number(grid, unit.ref, "soc_percent", 100 * empty / full) / 100, full)
    if not 0 < (percent := _number(grid, unit.ref, "efficiency_percent", 100)) <= 100:
        raise InputError(
            "{ref} has an efficiency_percent of {percent:g}. Give 1 to 100.",
            ref=unit.ref,
            percent=percent,
        )
    return Store(stored, min(empty, stored), full, grid.network.efficiency(unit.ref), stored)


def cycling_of(grid: Snapshot, unit: Unit) -> Cycling | None:
    """Gives a unit's minimum times, or None if it must run or gains nothing by stopping."""
    if unit.kind != "firm" or unit.min_mw < 0 or math.isinf(unit.max_mw):
        return None
    idles_free = unit.min_mw == 0 and not (unit.cost and unit.cost(0) > 0)
    if unit.running and (idles_free or _number(grid, unit.ref, "must_run", 0)):
        return None
    return Cycling(
        _number(grid, unit.ref, "min_up_hours", 0),
        _number(grid, unit.ref, "min_down_hours", 0),
        _number(grid, unit.ref, "hours_in_state", math.inf),
    )


def _as_operable(grid: Snapshot, unit: Unit) -> Unit:
    if unit.ref in grid.locked and unit.kind != "slack":
        return replace(unit, kind="fixed", min_mw=unit.p_mw, max_mw=unit.p_mw)
    if unit.kind == "storage":  # it can always rest
        return replace(unit, min_mw=min(unit.min_mw, 0), max_mw=max(unit.max_mw, 0))
    return unit


def _number(grid: Snapshot, ref: Ref, column: str, default: float) -> float:
    value = grid.value(ref, column, default)
    if not isinstance(value, int | float) or value < 0:
        raise InputError(
            "{ref} has {value!r:.40} as its {column}. Give a number, 0 or more.",
            ref=ref,
            value=value,
            column=column,
        )
    return float(value)
