"""Load and renewable power over some hours, and the grid as it would stand in each step."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np

from eneros_llm.domain import Change, Ref
from eneros_llm.grid import Floats, Snapshot
from eneros_llm.planning.assets.units import Unit, units_of


class Recorded(NamedTuple):
    """What each load and unit did in past steps, where the site's profiles tell it."""

    powers: Floats
    """A row for each step, and a column for each series."""
    changes: Callable[[int], list[Change]]


@dataclass(frozen=True, eq=False)
class Outlook:
    """The grid's total load and renewable power by step, with nothing shed or curtailed."""

    times: tuple[datetime, ...]
    """The start of each step. Ahead, the first step is the present one; behind, the last is."""
    step_hours: float
    load_mw: Floats
    load_high_mw: Floats
    renewable_mw: Floats
    renewable_low_mw: Floats
    from_history: bool
    """False where there is no history, so that present values stand for every step."""
    unread: tuple[str, ...] = ()
    """Why a history that the site names could not be used."""
    load_scale: float = 1
    renewable_scale: float = 1
    """What each history was multiplied by, to fit the grid."""
    repeats_a_day: bool = False
    """Whether a history was too short to learn from, so that its last day stands for the next."""
    recorded: Recorded | None = None

    @classmethod
    def flat(
        cls, grid: Snapshot, start: datetime, hours: float, step_hours: float = 1
    ) -> "Outlook":
        steps = max(math.ceil(hours / step_hours - 1e-9), 1)
        times = tuple(start + timedelta(hours=step_hours * n) for n in range(steps))
        load, renewable = np.full(steps, load_mw(grid)), np.full(steps, renewable_mw(grid))
        return cls(times, step_hours, load, load, renewable, renewable, from_history=False)

    def grid_at(self, grid: Snapshot, step: int, *, cautious: bool = False) -> Snapshot:
        """Returns the grid at a step. Loads and renewables scale, and firm units balance them.

        `cautious` takes the top of the load's interval and the bottom of the renewables'.
        """
        load = (self.load_high_mw if cautious else self.load_mw)[step]
        renewable = (self.renewable_low_mw if cautious else self.renewable_mw)[step]
        units = [unit for unit in units_of(grid) if unit.running]
        more_load, more_renewable = load - load_mw(grid), renewable - renewable_mw(grid)
        if self.recorded:
            balancing = _shared_firm_output(units, more_load - more_renewable)
            return grid.apply([*balancing, *self.recorded.changes(step)])
        changes = [
            *scaled_loads(grid, load / (load_mw(grid) or math.inf)) * bool(more_load),
            *_shared_renewables(grid, units, more_renewable),
            *_shared_firm_output(units, more_load - more_renewable),
        ]
        return grid.apply(changes) if changes else grid


def load_mw(grid: Snapshot) -> float:
    """Sums what the loads ask for now, shed or not."""
    return grid.derived(_load_mw)


def _load_mw(grid: Snapshot) -> float:
    cell = grid.network.cell
    return float(
        sum(
            grid.value(ref, "p_mw", 0) * grid.normal_scaling(ref) * cell(ref, "in_service")
            for ref in _loads(grid)
        )
    )


def renewable_mw(grid: Snapshot) -> float:
    """Sums what the weather offers now, curtailed or not."""
    return sum(u.max_mw for u in units_of(grid) if u.kind == "renewable" and u.running)


def size_mw(grid: Snapshot, renewable: Unit) -> float:
    """Gives a renewable's output as filed, which stands for the most that it can offer."""
    return float((grid.network.cell(renewable.ref, "p_mw") or 0) * renewable.per_setpoint)


def _loads(grid: Snapshot) -> list[Ref]:
    return [ref for ref in grid.network.demand_mw if ref.element == "load"]


def scaled_loads(grid: Snapshot, factor: float) -> list[Change]:
    """Scales what the customers ask for. It leaves `scaling` alone, as that would be shedding."""
    return [
        Change.of(ref, field, grid.value(ref, field, 0) * factor)
        for ref in _loads(grid)
        for field in ("p_mw", "q_mvar")
    ]


def _shared_renewables(grid: Snapshot, units: list[Unit], more_mw: float) -> list[Change]:
    """Shares a fall by what each renewable offers, and a rise by its room below its size."""
    own = [unit for unit in units if unit.kind == "renewable"]
    room = [max(size_mw(grid, unit) - unit.max_mw, 0) for unit in own]
    shares = room if more_mw > 0 and sum(room) > 0 else [unit.max_mw for unit in own]
    if not (more_mw and sum(shares) > 0):
        return []
    offers = (u.max_mw + more_mw * s / sum(shares) for u, s in zip(own, shares, strict=True))
    return [unit.setting(max(offer, 0)) for unit, offer in zip(own, offers, strict=True)]


def _shared_firm_output(units: list[Unit], more_mw: float) -> list[Change]:
    """Shares a change among firm units by their room. A slack without limits takes it all."""
    own = [unit for unit in units if unit.kind in ("firm", "slack")]
    room = [max(u.max_mw - u.p_mw if more_mw > 0 else u.p_mw - u.min_mw, 0) for u in own]
    if not (more_mw and 0 < sum(room) < math.inf):
        return []
    share = math.copysign(min(abs(more_mw) / sum(room), 1), more_mw)
    return [
        unit.setting(unit.p_mw + share * mw)
        for unit, mw in zip(own, room, strict=True)
        if unit.kind == "firm"
    ]
