"""How far the running units could move at short notice, against what is required."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from eneros_llm.config.power import DispatchSettings
from eneros_llm.domain import Ref
from eneros_llm.grid import Floats, Snapshot
from eneros_llm.planning.assets.units import Unit
from eneros_llm.planning.scheduling.islands import islands_of
from eneros_llm.planning.scheduling.model.fleet import store_of


@dataclass(frozen=True)
class IslandReserve:
    island: Ref
    up_mw: float
    down_mw: float
    """The reserve less what brings the slacks back in range. An unlimited infeed's is infinite."""
    required_up_mw: float
    required_down_mw: float
    over_mw: float
    under_mw: float
    """How far its slacks are beyond their range."""

    @property
    def short_mw(self) -> float:
        up, down = self.required_up_mw - self.up_mw, self.required_down_mw - self.down_mw
        return max(up, 0) + max(down, 0)


def required_mw(demand_mw: Floats, settings: DispatchSettings) -> tuple[Floats, Floats]:
    """Gives the upward and the downward reserve that are required."""
    hundredth = np.fmax(demand_mw, 0) / 100
    up = np.fmax(hundredth * settings.reserve_percent, settings.reserve_mw)
    return up, hundredth * settings.down_reserve_percent


def reserve_of(grid: Snapshot, unit: Unit, minutes: float) -> tuple[float, float]:
    """Gives a unit's reserve up and down. A renewable has none up, as it may need curtailing."""
    low, high, ramp = unit.min_mw, unit.max_mw, unit.ramp_mw_per_min * minutes
    if store := store_of(grid, unit):
        high = min(high, (store.stored_mwh - store.min_mwh) * store.efficiency * 60 / minutes)
        low = max(low, (store.stored_mwh - store.max_mwh) / store.efficiency * 60 / minutes)
    elif unit.kind in ("storage", "fixed"):
        return 0.0, 0.0
    elif unit.kind == "renewable":
        high = unit.p_mw
    return max(min(high - unit.p_mw, ramp), 0.0), max(min(unit.p_mw - low, ramp), 0.0)


def island_reserves(
    grid: Snapshot, units: Sequence[Unit], settings: DispatchSettings, minutes: float
) -> list[IslandReserve]:
    found = []
    for island in islands_of(grid, units):
        up, down = np.sum([reserve_of(grid, units[n], minutes) for n in island.members], axis=0)
        slacks = [units[n] for n in island.slacks]
        over = sum(max(unit.p_mw - unit.max_mw, 0) for unit in slacks)
        under = sum(max(unit.min_mw - unit.p_mw, 0) for unit in slacks)
        needed = map(float, required_mw(np.array(island.demand_mw), settings))
        left = max(float(up) - over, 0), max(float(down) - under, 0)
        found.append(IslandReserve(island.name, *left, next(needed), next(needed), over, under))
    return found
