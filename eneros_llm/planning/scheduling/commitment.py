"""Unit commitment: which units run in each hour, at the least cost with their starts and stops."""

from dataclasses import dataclass, replace

import numpy as np

from eneros_llm.config import Settings
from eneros_llm.grid import Floats, Snapshot
from eneros_llm.i18n import Text
from eneros_llm.planning.scheduling.conditions import Conditions
from eneros_llm.planning.scheduling.model.fleet import cycling_of, running_units, startable_units
from eneros_llm.planning.scheduling.model.problem import (
    NoScheduleError,
    Problem,
    Schedule,
    require_small,
)
from eneros_llm.planning.scheduling.shortfalls import Shortfall, shortfalls
from eneros_llm.planning.scheduling.system import System


@dataclass(frozen=True, eq=False)
class Commitment:
    system: System
    problem: Problem
    schedule: Schedule
    demand_mw: Floats
    losses_mw: Floats
    shortfalls: list[Shortfall]

    @property
    def starts(self) -> Floats:
        """The changes of state: 1 where a unit starts, and -1 where it stops."""
        return self.problem.starts(self.schedule.on)

    @property
    def start_cost(self) -> float:
        counts = np.stack([self.starts > 0, self.starts < 0], axis=1).sum(axis=2)
        return float((counts * self.problem.start_costs).sum())

    @property
    def cost(self) -> float:
        hourly = self.problem.running_costs(self.schedule.p_mw, self.schedule.on)
        return float(hourly @ self.problem.hours) + self.start_cost

    @property
    def gap_percent(self) -> float | None:
        """How much cheaper the best schedule can at most be. None if nothing is proven."""
        if (bound := self.schedule.bound) is None:
            return None if self.problem.cycling else 0.0
        problem, schedule = self.problem, self.schedule
        charged = self.cost + sum(
            float(on * [cost(mw) for mw in outputs] @ problem.hours)
            for unit, outputs, on in zip(problem.units, schedule.p_mw, schedule.on, strict=True)
            if (cost := problem.assumed.get(unit.ref))
        )
        return 100 * max(charged - bound, 0) / max(abs(charged), 1e-9)


def plan_commitment(grid: Snapshot, settings: Settings, conditions: Conditions) -> Commitment:
    units = sorted([*running_units(grid), *startable_units(grid)], key=lambda unit: unit.ref)
    if not any(unit.cost for unit in units):
        raise NoScheduleError("the units have no costs. Give them in poly_cost or pwl_cost")
    require_small(len(units), len(conditions.hours), Text("Give fewer hours of demand"))
    from eneros_llm.planning.scheduling.model.solving import solve

    system = System(grid, units, settings)
    drawn = system.drawn_mw(grid)
    cycling = {n: own for n, unit in enumerate(units) if (own := cycling_of(grid, unit))}
    problem = replace(system.problem(conditions, drawn), cycling=cycling)
    schedule = solve(problem, settings.dispatch)
    demand = system.demand_mw.sum() * conditions.load_factor
    losses = drawn.sum() * conditions.load_factor - demand
    short = list(shortfalls(system, problem, schedule))
    return Commitment(system, problem, schedule, demand, losses, short)
