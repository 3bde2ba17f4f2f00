"""Economic dispatch: the cheapest outputs for the present interval, with no network but losses."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

import numpy as np

from eneros_llm.config import Settings
from eneros_llm.domain import Ref, Step
from eneros_llm.grid import Floats, Snapshot
from eneros_llm.i18n import Text
from eneros_llm.planning.assets.outlook import Outlook
from eneros_llm.planning.assets.units import Unit
from eneros_llm.planning.scheduling.conditions import Conditions
from eneros_llm.planning.scheduling.model.fleet import running_units
from eneros_llm.planning.scheduling.model.problem import MAX_CELLS, Problem, Schedule, require_small
from eneros_llm.planning.scheduling.shortfalls import Shortfall, shortfalls
from eneros_llm.planning.scheduling.system import System
from eneros_llm.rules import Transition, bounds

STORAGE_HOURS = 24
RAMP_HOURS = 4
_SHORT_PERIODS = 4
_LOSS_ROUNDS = 12
_SETTLED_MW = 2e-3
_SETTLED_SHARE = 1e-5
_NO_MOVE_MW = 1e-5


@dataclass(frozen=True, eq=False)
class Dispatch:
    system: System
    problem: Problem
    schedule: Schedule
    step: Step
    losses_mw: float | None
    """None if no power flow has a solution, so that none are allowed for."""
    shortfalls: list[Shortfall]
    outlook: Outlook | None = None
    """The hours ahead, if they count."""

    @property
    def outputs(self) -> list[tuple[Unit, float]]:
        return list(zip(self.system.units, self.schedule.p_mw[:, 0].tolist(), strict=True))

    @property
    def prices(self) -> Floats:
        """The marginal price in each island."""
        return self.system.prices(self.problem, self.schedule)[:, 0]

    @property
    def cost_per_hour(self) -> float:
        return float(self.problem.running_costs(self.schedule.p_mw, self.schedule.on)[0])


def plan_dispatch(
    grid: Snapshot,
    settings: Settings,
    ahead: Callable[[float], Outlook] | None = None,
    held: Collection[Ref] = (),
) -> Dispatch:
    """Solves the dispatch in turn with an AC power flow, until the losses settle."""
    from eneros_llm.planning.scheduling.model.solving import solve

    system = System(grid, running_units(grid), settings, held)
    require_small(len(system.units), 1, Text("Dispatch a part of the grid"))
    (conditions, outlook), drawn = _conditions(system, ahead), system.drawn_mw(grid)
    has_losses = grid.flow.converged
    settled = min(_SETTLED_MW, _SETTLED_SHARE * max(system.demand_mw.sum(), 1))
    for left in reversed(range(_LOSS_ROUNDS)):
        problem = _limit_first_period(system, system.problem(conditions, drawn))
        schedule = solve(problem, settings.dispatch)
        step = _step(system, schedule.p_mw[:, 0])
        if not (after := grid.apply(step)).flow.converged:
            break
        following = system.drawn_mw(after)
        if not left or (has_losses and np.abs(following - drawn).max() < settled):
            break
        drawn, has_losses = following, True
    losses = float(drawn.sum() - system.demand_mw.sum()) if has_losses else None
    if all(abs(c.value - grid.value(c.ref, c.field)) < 2 * settled for c in step):
        step = ()
    short = list(shortfalls(system, problem, schedule))
    return Dispatch(system, problem, schedule, step, losses, short, outlook)


def _conditions(
    system: System, ahead: Callable[[float], Outlook] | None
) -> tuple[Conditions, Outlook | None]:
    """Describes the present interval, and the hours that storage or ramps tie to it."""
    interval = system.settings.safety.setpoint_minutes / 60
    free = [unit for unit, held in zip(system.units, system.held, strict=True) if not held]
    is_slow = any(u.ramp_mw_per_min * 60 * interval < u.max_mw - u.min_mw for u in free)
    span = STORAGE_HOURS if system.stores else RAMP_HOURS * is_slow
    has_costs = any(unit.cost for unit in system.units)
    outlook = ahead(span) if ahead and span and has_costs else None
    if not (outlook and outlook.from_history):
        return Conditions.present(np.array([interval])), outlook
    hours = np.append(np.full(_SHORT_PERIODS, interval), np.full(span, max(interval, 1)))
    hours = hours[np.cumsum(hours) - hours < span][: MAX_CELLS // len(system.units)]
    conditions = Conditions.of(system.grid, outlook, hours)
    conditions.load_factor[0], conditions.more_renewable_mw[0] = 1, 0
    return conditions, outlook


def _limit_first_period(system: System, problem: Problem) -> Problem:
    """Holds the first period to the gate's ranges. A unit outside its own comes back as it can."""
    grid, low, high = system.grid, problem.low_mw.copy(), problem.high_mw.copy()
    move, units = Transition(grid, grid, (), system.settings.safety), list(problem.units)
    for n, unit in enumerate(system.units):
        if system.held[n] or unit.kind == "slack":
            continue
        if unit.kind != "renewable":
            units[n], reach = unit, unit.ramp_mw_per_min * 60 * np.cumsum(problem.hours)
            low[n] = np.fmin(low[n], unit.p_mw + reach)
            high[n] = np.fmax(high[n], unit.p_mw - reach)
        if unit.kind != "storage":
            for bound in bounds(move, unit.setting(0)):
                ends = bound.low * unit.per_setpoint, bound.high * unit.per_setpoint
                low[n, 0], high[n, 0] = np.clip([low[n, 0], high[n, 0]], *ends)
    stores, resting = problem.stores, problem.resting_mw.copy()
    if not any(unit.cost for unit in units):  # with nothing to gain, a store carries on
        stores = {n: replace(store, end_mwh=None) for n, store in stores.items()}
        resting[list(stores), 0] = [units[n].p_mw for n in stores]
    return replace(
        problem, units=units, low_mw=low, high_mw=high, stores=stores, resting_mw=resting
    )


def _step(system: System, outputs: Floats) -> Step:
    return tuple(
        unit.setting(unit.max_mw if abs(p_mw - unit.max_mw) < _NO_MOVE_MW else p_mw)
        for unit, held, p_mw in zip(system.units, system.held, outputs.tolist(), strict=True)
        if not held and unit.kind != "slack" and abs(p_mw - unit.p_mw) > _NO_MOVE_MW
    )
