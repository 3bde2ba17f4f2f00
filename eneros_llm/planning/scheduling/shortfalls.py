"""What a schedule leaves unmet, by how much, and which kind of limit is to blame."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from eneros_llm.domain import Ref, Value
from eneros_llm.planning.scheduling.islands import Island
from eneros_llm.planning.scheduling.model.problem import Miss, Problem, Schedule
from eneros_llm.planning.scheduling.system import System

LimitKind = Literal[
    "capacity", "minimum output", "ramps", "stored energy", "minimum times", "sharing"
]

_KINDS: tuple[Miss, ...] = ("supply", "surplus", "up reserve", "down reserve")
_MIN_SHORTFALL_MW = 1e-4
_AT_LIMIT_MW = 1e-3


class Shortfall(Value):
    what: Miss
    mw: float
    period: int
    island: Ref
    """By its first slack."""
    limited_by: LimitKind

    @property
    def is_imbalance(self) -> bool:
        return self.what in ("supply", "surplus")


def shortfalls(system: System, problem: Problem, schedule: Schedule) -> Iterator[Shortfall]:
    for what in (kind for kind in _KINDS if kind in schedule.missed):
        missed = schedule.missed[what]
        missed = missed if "reserve" in what else system.by_island(missed)
        for period, row in np.argwhere(missed.T > _MIN_SHORTFALL_MW).tolist():
            island = system.islands[row]
            yield Shortfall(
                what=what,
                mw=round(missed.item(row, period), 4),
                period=period,
                island=island.name,
                limited_by=_limiting_kind(system, problem, schedule, what, island, period),
            )


def _limiting_kind(
    system: System, problem: Problem, schedule: Schedule, what: Miss, island: Island, period: int
) -> LimitKind:
    """Names the kind of limit that holds back the unit with the most unused room."""
    rising = what in ("supply", "up reserve")
    need = {"up reserve": problem.up, "down reserve": problem.down}.get(what)
    on, p_mw, unused = schedule.on[:, period], schedule.p_mw[:, period], {}
    for n in island.members:
        if not system.held[n] and (unit := system.units[n]).kind != "renewable":
            floor = 0 if n in problem.cycling and not need else unit.min_mw * on[n]
            unused[n] = unit.max_mw - p_mw[n] if rising else p_mw[n] - floor
            if need and on[n] and n not in system.stores:
                unused[n] = 0 if unused[n] <= need.most_mw[n] else unused[n] - need.most_mw[n]
    if unused[widest := max(unused, key=unused.__getitem__)] < _AT_LIMIT_MW:
        return "capacity" if rising else "minimum output"
    if widest in system.stores:
        return "stored energy"
    at_minimum = p_mw[widest] < system.units[widest].min_mw + _AT_LIMIT_MW
    if widest in problem.cycling and (not on[widest] if rising else at_minimum):
        return "minimum times"
    return "sharing" if len(island.slacks) > 1 and not need else "ramps"
