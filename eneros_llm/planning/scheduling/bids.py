"""Schedules stores and flexible units against prices, within what the grid can deliver."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from time import monotonic

import numpy as np

from eneros_llm.concurrency import preemptible
from eneros_llm.config import SafetySettings, Settings
from eneros_llm.domain import Ref, Violation
from eneros_llm.grid import Floats, Snapshot
from eneros_llm.i18n import Text
from eneros_llm.planning.assets.outlook import Outlook
from eneros_llm.planning.assets.units import Unit
from eneros_llm.planning.scheduling.delivery import Delivery
from eneros_llm.planning.scheduling.model.fleet import Store, running_units, store_of
from eneros_llm.planning.scheduling.model.problem import (
    Cut,
    NoScheduleError,
    Problem,
    require_small,
)
from eneros_llm.planning.scheduling.prices import PriceSeries

ROUNDS = 12
_FINE_HALVINGS = 10


@dataclass(frozen=True, eq=False)
class Trade:
    problem: Problem
    prices: PriceSeries
    p_mw: Floats
    wished_mw: Floats
    """The schedule as it would be with no network."""
    bound: dict[int, list[Violation]]
    """By period, the limits that held it back."""
    unsolved: list[int]
    """The periods that have no power flow solution even with no trade, and so no bids."""
    share: float
    """Below 1 where rescheduling did not settle, and the whole trade was scaled down instead."""

    @property
    def open(self) -> Floats:
        """The mask that is 1 for each period that is bid on."""
        return np.where(np.isin(range(len(self.prices.times)), self.unsolved), 0, self.prices.known)

    def profit(self, p_mw: Floats) -> float:
        costs = self.problem.running_costs(p_mw, np.ones(p_mw.shape))
        earned = self.prices.per_mwh * p_mw.sum(axis=0)
        return float((earned - costs) * self.open @ self.problem.hours)


def flexible_units(grid: Snapshot, held: Collection[Ref] = ()) -> list[Unit]:
    """Lists the stores with a capacity, and the firm units with a cost and a range."""
    return [
        unit
        for unit in running_units(grid)
        if unit.ref not in held
        if store_of(grid, unit)
        or (unit.kind == "firm" and unit.cost and 0 < unit.max_mw - unit.min_mw < math.inf)
    ]


def plan_trade(
    grid: Snapshot,
    units: Sequence[Unit],
    prices: PriceSeries,
    outlook: Outlook,
    settings: Settings,
    advance: Callable[[int], None] = lambda _: None,
) -> Trade:
    """Schedules the units, and again with the limits of each period that cannot be delivered."""
    from eneros_llm.planning.scheduling.model.solving import solve

    require_small(len(units), len(prices.times), Text("Lower [dispatch] bid_hours"))
    problem = _problem(grid, units, prices, settings)
    periods = _deliveries(grid, problem, prices, outlook, settings.safety)
    if not any(period.has_solution for period in periods):
        raise NoScheduleError("the power flow has no solution. Mend that with optimal_power_flow")
    problem = _with_idle_outputs(problem, periods, prices)
    causes: list[Violation] = []
    schedule = solve(problem, settings.dispatch)
    deadline = monotonic() + settings.dispatch.time_limit_secs
    wished_mw = schedule.p_mw
    for _ in range(ROUNDS):
        cuts = _cuts(periods, schedule.p_mw)
        if not cuts:
            break
        causes += [cause for _, cause in cuts]
        problem = replace(problem, cuts=[*problem.cuts, *(cut for cut, _ in cuts)])
        schedule = solve(problem, settings.dispatch)
        advance(1)
        if monotonic() > deadline:
            break
    bound: dict[int, dict[str, Violation]] = {}
    for cut, cause in zip(problem.cuts, causes, strict=True):
        if cut.weights @ schedule.p_mw[:, cut.period] > cut.most - 1e-5:
            bound.setdefault(cut.period, {})[f"{cause.rule} {cause.element} {cause.index}"] = cause
    share, p_mw = _scale_to_fit(periods, schedule.p_mw)
    unsolved = [n for n, period in enumerate(periods) if not period.has_solution]
    limits = {period: list(bound[period].values()) for period in sorted(bound)}
    return Trade(problem, prices, p_mw, wished_mw, limits, unsolved, share)


def _problem(
    grid: Snapshot, units: Sequence[Unit], prices: PriceSeries, settings: Settings
) -> Problem:
    """Builds the problem. Under replay, only what is left of the present period counts."""
    count, is_now = len(prices.times), prices.covers_now
    hours = np.full(count, prices.step_hours)
    if is_now and grid.status.time:
        hours[0] += prices.hours_ahead[0]
    stores = {n: _store(grid, unit) for n, unit in enumerate(units) if unit.kind == "storage"}
    starts = [0 if u.kind == "storage" else min(max(u.p_mw, u.min_mw), u.max_mw) for u in units]
    low, high, resting = (
        np.tile(np.array(column, float)[:, None], count)
        for column in ([u.min_mw for u in units], [u.max_mw for u in units], starts)
    )
    units = [replace(unit, p_mw=start) for unit, start in zip(units, starts, strict=True)]
    hold_hours = settings.safety.setpoint_minutes / 60
    return Problem(units, hours, low, high, resting, hold_hours, stores, prices=prices.per_mwh)


def _store(grid: Snapshot, unit: Unit) -> Store:
    """Describes a store, which under replay must end with the charge that the replay began with."""
    store = store_of(grid, unit)
    assert store
    filed = grid.network.cell(unit.ref, "soc_percent")
    if grid.status.time is None or filed is None:
        return store
    began_mwh = store.max_mwh * filed / 100
    return replace(store, end_mwh=min(max(began_mwh, store.min_mwh), store.max_mwh))


def _deliveries(
    grid: Snapshot, problem: Problem, prices: PriceSeries, outlook: Outlook, safety: SafetySettings
) -> list[Delivery]:
    """Builds each period's check. One beyond the outlook takes the same time of day in it."""
    middles = np.fmax(prices.hours_ahead, 0) if prices.covers_now else prices.hours_ahead
    span = len(outlook.times) * outlook.step_hours
    middles = np.where((middles >= 0) & (middles < span), middles, middles % 24)
    steps = np.fmin(middles / outlook.step_hours + 1e-6, len(outlook.times) - 1).astype(int)
    ramps = np.array([unit.ramp_mw_per_min * 60 for unit in problem.units])
    idle, periods = problem.resting_mw[:, 0], []
    known: dict[tuple[float, float, bytes], Delivery] = {}
    grids: dict[tuple[float, float], tuple[Snapshot, Floats]] = {}
    for period, step in enumerate(preemptible(steps.tolist())):
        if (levels := (outlook.load_mw[step], outlook.renewable_mw[step])) not in grids:
            then = outlook.grid_at(grid, step)
            outputs = [
                then.value(u.ref, "p_mw") * u.per_setpoint * (u.kind == "firm")
                for u in problem.units
            ]
            grids[levels] = then, np.clip(outputs, problem.low_mw[:, 0], problem.high_mw[:, 0])
        then, following = grids[levels]
        reach = ramps * problem.hours[period]
        idle = np.clip(following, idle - reach, idle + reach) + 0.0
        if (key := (*levels, idle.tobytes())) not in known:
            known[key] = Delivery(then, problem.units, idle, safety)
        periods.append(known[key])
    return periods


def _with_idle_outputs(problem: Problem, periods: list[Delivery], prices: PriceSeries) -> Problem:
    """Holds the units idle in periods with no price, or no power flow to check them by."""
    idle = np.column_stack([period.idle_mw for period in periods])
    is_open = (prices.known > 0) & [period.has_solution for period in periods]
    low, high = (np.where(is_open, mw, idle) for mw in (problem.low_mw, problem.high_mw))
    return replace(problem, low_mw=low, high_mw=high, resting_mw=idle)


def _cuts(periods: list[Delivery], p_mw: Floats) -> list[tuple[Cut, Violation]]:
    """Linearises the broken limits. One found in a period holds in all with the same grid."""
    cuts: list[tuple[Cut, Violation]] = []
    for period, outputs in preemptible(zip(periods, p_mw.T, strict=True)):
        is_cut = any(
            periods[c.period] is period and c.weights @ outputs > c.most + 1e-6 for c, _ in cuts
        )
        if not (is_cut or not period.has_solution or period.is_safe(outputs)):
            alike = [n for n, other in enumerate(periods) if other is period]
            for weights, most, cause in period.limits(outputs):
                cuts += [(Cut(n, weights, most), cause) for n in alike]
    return cuts


def _scale_to_fit(periods: list[Delivery], p_mw: Floats) -> tuple[float, Floats]:
    """Scales all periods by one share until they are safe, so ramps and stored energy hold."""
    share = 1.0
    while True:
        scaled = [
            p.toward(mw, share) if share < 1 else mw for p, mw in zip(periods, p_mw.T, strict=True)
        ]
        unsafe = [
            (p, mw)
            for p, mw in zip(periods, scaled, strict=True)
            if p.has_solution and not p.is_safe(mw)
        ]
        if not unsafe:
            return share, np.column_stack(scaled)
        share *= min(period.bracket_safe_share(mw, _FINE_HALVINGS)[0] for period, mw in unsafe)
