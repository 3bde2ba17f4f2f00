"""What dispatch and commitment share: islands to balance, and reserve to hold."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from eneros_llm.config import Settings
from eneros_llm.domain import Ref
from eneros_llm.grid import Floats, Snapshot
from eneros_llm.planning.assets.outlook import size_mw
from eneros_llm.planning.assets.units import Unit, rests_on_assumed_costs
from eneros_llm.planning.scheduling.conditions import Conditions
from eneros_llm.planning.scheduling.islands import islands_of, slack_shares
from eneros_llm.planning.scheduling.model.fleet import store_of
from eneros_llm.planning.scheduling.model.problem import (
    Balance,
    NoScheduleError,
    Problem,
    Reserve,
    Schedule,
)
from eneros_llm.planning.scheduling.reserve import required_mw, reserve_of


class System:
    """The units and islands to schedule. Those `held` do not move, but their reserve counts."""

    def __init__(
        self, grid: Snapshot, units: Sequence[Unit], settings: Settings, held: Collection[Ref] = ()
    ) -> None:
        self.grid, self.units, self.settings = grid, units, settings
        self.islands = islands_of(grid, units)
        if not self.islands:
            raise NoScheduleError("no part of the grid is live. Restore an infeed first")
        stores = {n: store_of(grid, u) for n, u in enumerate(units) if u.ref not in held}
        self.stores = {n: store for n, store in stores.items() if store}
        self.held = np.array(
            [
                u.kind == "fixed"
                or (u.ref in held and u.kind != "slack")
                or (u.kind == "storage" and n not in self.stores)
                for n, u in enumerate(units)
            ]
        )
        of_units, of_demand = zip(
            *(slack_shares(grid, units, i) for i in self.islands), strict=True
        )
        self.weights, self.row_share = np.vstack(of_units), np.concatenate(of_demand)
        self.row_island = np.repeat(np.arange(len(self.islands)), list(map(len, of_demand)))
        self.members = np.array(
            [np.isin(range(len(units)), i.members) for i in self.islands], float
        )
        self.demand_mw = np.array([island.demand_mw for island in self.islands], float)

    def drawn_mw(self, solved: Snapshot) -> Floats:
        """Gives each slack's share of the demand and of the losses, if they are known."""
        if not solved.flow.converged:
            return np.asarray(self.row_share * self.demand_mw[self.row_island])
        signs = [-1 if unit.ref.element == "storage" else 1 for unit in self.units]
        outputs = [solved.output(unit.ref) * unit.running for unit in self.units]
        return np.asarray(self.weights @ np.multiply(signs, outputs))

    def problem(self, conditions: Conditions, drawn_mw: Floats) -> Problem:
        """Builds the problem, in which losses rise and fall in step with the demand."""
        low, high = self._ranges(conditions)
        more = np.bincount(self.row_island, drawn_mw)[:, None] * (conditions.load_factor - 1)
        demand = drawn_mw[:, None] + self.row_share[:, None] * more[self.row_island]
        units = list(map(self._with_ramp_start, self.units, self.held))
        resting = np.array([[0 if u.kind == "storage" else u.p_mw] for u in units], float)
        renewable = np.array([[unit.kind == "renewable"] for unit in units])
        up, down = self._reserves(self.demand_mw[:, None] * conditions.load_factor)
        return Problem(
            units,
            conditions.hours,
            low,
            high,
            np.where(renewable, high, np.clip(resting, low, high)),
            self.settings.safety.setpoint_minutes / 60,
            self.stores,
            balance=Balance(self.weights, demand),
            up=up,
            down=down,
        )

    def prices(self, problem: Problem, schedule: Schedule) -> Floats:
        """Gives the cost of one more MWh in each island, or NaN where it cannot be had."""
        prices = np.full((len(self.islands), len(problem.hours)), np.nan)
        if schedule.balance_prices is not None and any(unit.cost for unit in self.units):
            by_row = schedule.balance_prices * self.row_share[:, None] / problem.hours
            prices = self.by_island(by_row)
            prices[rests_on_assumed_costs(self.units, prices)] = np.nan
            for what in ("supply", "surplus"):
                if what in schedule.missed:
                    prices[self.by_island(schedule.missed[what]) > 0] = np.nan
        return prices

    def by_island(self, by_row: Floats) -> Floats:
        return np.asarray(np.eye(len(self.islands))[:, self.row_island] @ by_row)

    def _ranges(self, conditions: Conditions) -> tuple[Floats, Floats]:
        ranges = np.array([(u.min_mw, u.max_mw, u.p_mw) for u in self.units], float)
        low, high, now = (np.tile(column[:, None], len(conditions.hours)) for column in ranges.T)
        own = [n for n, unit in enumerate(self.units) if unit.kind == "renewable"]
        if own and (more := conditions.more_renewable_mw).any():
            offers, sizes = high[own, 0], [size_mw(self.grid, self.units[n]) for n in own]
            room = np.fmax(sizes - offers, 0)
            weights = np.where((more > 0) & room.any(), room[:, None], offers[:, None])
            high[own] = np.fmax(high[own] + weights * more / np.fmax(weights.sum(axis=0), 1e-9), 0)
            now[own] = np.where(now[own] < offers[:, None], np.fmin(now[own], high[own]), high[own])
            low = np.fmin(low, high)
        return np.where(self.held[:, None], now, low), np.where(self.held[:, None], now, high)

    def _with_ramp_start(self, unit: Unit, held: bool) -> Unit:
        """Frees renewables and held units of ramps, and starts the others inside their range."""
        if held or unit.kind == "renewable":
            return replace(unit, ramp_mw_per_min=np.inf)
        return replace(unit, p_mw=min(max(unit.p_mw, unit.min_mw), unit.max_mw) * unit.running)

    def _reserves(self, demand_mw: Floats) -> tuple[Reserve, Reserve]:
        minutes = self.settings.dispatch.reserve_minutes
        most = np.array(
            [
                reserve_of(self.grid, unit, minutes)
                if held
                else (0 if unit.kind == "renewable" else ramp, ramp)
                for unit, held in zip(self.units, self.held, strict=True)
                for ramp in [unit.ramp_mw_per_min * minutes]
            ],
            float,
        )
        up, down = required_mw(demand_mw, self.settings.dispatch)
        return (
            Reserve(self.members, up, most[:, 0], minutes / 60),
            Reserve(self.members, down, most[:, 1], minutes / 60),
        )
