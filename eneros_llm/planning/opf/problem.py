"""The optimal power flow as a list of named constraints, with notches taken as continuous."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from eneros_llm.domain import Ref, Step
from eneros_llm.grid import Floats, Snapshot, with_outage
from eneros_llm.grid.analysis.equations import Equations
from eneros_llm.grid.model.limits import QUANTITIES
from eneros_llm.planning.opf.control import NOTCHED, Control, clip_to_mva, mva_limits
from eneros_llm.planning.opf.goal import BREACH_COST, UNMET_COST, Goal, Prices
from eneros_llm.planning.opf.prices import Price
from eneros_llm.planning.opf.solver import interior_point
from eneros_llm.planning.opf.solver.program import HARD, Iterate, Program
from eneros_llm.planning.opf.solver.terms import Linear, Polynomials, Within
from eneros_llm.planning.opf.state import Edge, LimitRows, OperatingState

StateLimits = Mapping[Ref | Step | None, list[Edge]]
"""The limits on the grid as it is, under None, and after an element's loss or some switching."""

_COLD_ATTEMPTS = [(True, 1.0, 100), (False, BREACH_COST, 120)]
_WARM_ATTEMPTS = [(False, BREACH_COST, 80), (True, BREACH_COST, 80)]
"""The attempts: whether each starts cold, its first barrier, and its most iterations."""
_ROUNDING = 3e-6
"""What an interior point leaves between a control and the corner that it rests on."""
_MOST_ROUNDED_MVA = QUANTITIES["p_mw"].tolerance / 2


@dataclass(frozen=True)
class Relaxed:
    amounts: dict[Control, float]
    cost: float
    prices: Floats
    """The price of one more MW of demand at each bus, or NaN where it is dead."""
    gave_way: bool
    """Whether a limit had to give way, which shows that no point nearby meets them all."""


def solve(goal: Goal, grid: Snapshot, controls: Prices, edges: StateLimits) -> Relaxed | None:
    """Solves the relaxed problem. `grid` is the goal's, with the notches already chosen."""
    for cold, barrier, iterations in _COLD_ATTEMPTS if goal.afresh else _WARM_ATTEMPTS:
        problem = _Problem(goal, grid, controls, edges, cold)
        barrier *= goal.urgency
        if solution := interior_point.solve(problem.program, barrier, iterations, goal.advance):
            return problem.read(solution)
    return None


def typical_mva(equations: Equations) -> float:
    """Gives a base power by which an LV feeder and a continent have numbers of one size."""
    power = np.abs(equations.scheduled[equations.live])
    return float(power.sum() / max(int(np.count_nonzero(power)), 1) ** 0.75) or 1.0


class _Problem:
    def __init__(
        self, goal: Goal, grid: Snapshot, controls: Prices, edges: StateLimits, cold: bool
    ) -> None:
        self.goal, self.program, self._controls = goal, Program(), controls
        intact = Equations(grid)
        self._size_mva = typical_mva(intact)
        self._rows: list[LimitRows] = []
        self._at = self._control_ranges(cold)
        self._circles = list(mva_limits(grid, goal.safety, controls))
        self.states = []
        for event, own in edges.items():
            if isinstance(event, Ref):
                lost, equations = event, Equations(with_outage(grid, (event,)))
            else:
                lost, equations = None, Equations(grid.apply(event)) if event else intact
            state = OperatingState(
                self.program, equations, self._at, self._size_mva, cold=cold, lost=lost
            )
            if cold:
                state.even_out_voltages()
            state.power_balances()
            state.thermal_limits(own)
            state.angle_limits(own)
            self._rows += state.voltage_limits(own) + state.output_limits(own)
            self.states.append(state)
        if goal.is_urgent and goal.near and not grid.case:
            self.states[0].load_response(goal.near)
        self._rows += self.states[0].converter_limits()
        self._apparent_power_limits()
        self._total_shed()
        self._objective()
        at, gain, offset, weight = map(
            np.concatenate, zip(*(np.broadcast_arrays(*row) for row in self._rows), strict=True)
        )
        self.program.limit(Linear(at.astype(np.intp)[:, None], gain[:, None], offset), weight)

    def read(self, solution: interior_point.Solution) -> Relaxed:
        intact, amounts = self.states[0], self._amounts(solution.x)
        for circle in self._circles:
            amounts |= clip_to_mva(circle, amounts)
        prices = np.where(intact.equations.live[intact.equations.bus_node], 0, np.nan)
        for state in self.states:
            node = state.equations.bus_node
            prices += solution.prices.real[state.balance[node]] * state.equations.live[node]
        return Relaxed(amounts, solution.cost, prices, solution.breached >= UNMET_COST)

    def _control_ranges(self, cold: bool) -> dict[Control, int]:
        controls = list(self._controls)
        table = [[self._scaled(v, amount) for amount in (v.low, v.now, v.high)] for v in controls]
        low, now, high = np.reshape(table, (-1, 3)).T
        free, start = high - low > 1e-9, np.clip(now, low, high)
        if cold:
            is_voltage = np.array([control.kind == "voltage" for control in controls], bool)
            is_notched = np.array([control.kind in NOTCHED for control in controls], bool)
            bounded = np.isfinite(high - low) & ~is_notched
            start[bounded] = (low[bounded] + high[bounded]) / 2
            start[is_voltage] = np.clip(0, low, high)[is_voltage]
        at = self.program.variables(start, np.where(free, np.inf, 0))
        for sign, edge in ((-1.0, low), (1.0, high)):
            kept = free & np.isfinite(edge)
            self._rows.append(LimitRows(at[kept], sign, -sign * edge[kept], HARD))
        return dict(zip(controls, at.tolist(), strict=True))

    def _apparent_power_limits(self) -> None:
        if rows := [
            (
                [self._at[control] if control else 0 for control in circle.controls],
                [axis * bool(c) for axis, c in zip((1, 1j), circle.controls, strict=True)],
                circle.fixed_mva / self._size_mva,
                circle.radius_mva / self._size_mva + _ROUNDING,
            )
            for circle in self._circles
        ]:
            at, gain, fixed, radius = map(np.array, zip(*rows, strict=True))
            self.program.limit(Within(Linear(at, gain, fixed), radius), HARD)

    def _total_shed(self) -> None:
        """Holds the load shed to the goal's total, as a balance, so the matrix stays sparse."""
        if (mw := self.goal.shed_mw) is not None:
            loads = [load for load in self._controls if load.kind == "shedding"]
            at = np.array([[self._at[load]] for load in loads])
            offset = np.array([-load.now - mw / len(loads) for load in loads]) / self._size_mva
            shed = Linear(at, np.ones(at.shape), offset)
            self.program.flows.append((np.full(len(loads), self.program.nodes), shed))
            self.program.nodes += 1

    def _objective(self) -> None:
        """Adds the costs. Each price is of `offset + gain * x`, for each `unit` of that."""
        size, readings = self._size_mva, self.goal.grid.network.limits.rows
        priced = []
        for control, price in self._controls.items():
            unit = 1 if control.kind in ("voltage", *NOTCHED) else size
            if control.kind == "voltage":
                price = Price(hinges=tuple((math.log(at), charge) for at, charge in price.hinges))
            priced.append((price, self._at[control], unit, 0.0, unit))
        for field in ("p_mw", "q_mvar"):
            for row, at, gain, offset in zip(*self.states[0].dependents(field), strict=True):
                if readings[row] in self.goal.outputs:
                    priced.append((self.goal.outputs[readings[row]], at, gain, offset, size))
        if hinges := [
            (at, gain / unit, (offset - corner) / unit, charge)
            for price, at, gain, offset, unit in priced
            for corner, charge in price.hinges
            if abs(charge) > 1e-9
        ]:
            where, slope, beyond, charge = np.array(hinges).T
            side = np.sign(charge)
            self._rows.append(LimitRows(where, side * slope, side * beyond, side * charge))
        if smooth := [each for each in priced if any(each[0].terms[1:])]:
            coefficients = np.zeros((max(len(price.terms) for price, *_ in smooth), len(smooth)))
            for n, (price, *_, unit) in enumerate(smooth):
                coefficients[1 : len(price.terms), n] = np.divide(price.terms[1:], unit)
            at, gain, offset = (np.array([each[n] for each in smooth]) for n in (1, 2, 3))
            self.program.costs.append(Polynomials(at[:, None], gain, offset, coefficients))

    def _scaled(self, control: Control, amount: float) -> float:
        if control.kind == "voltage":
            return math.log(max(amount, 1e-3))
        return amount if control.kind in NOTCHED else amount / self._size_mva

    def _amounts(self, x: Floats) -> dict[Control, float]:
        """Reads the controls' amounts, rounded no further than the slack's limits can bear.

        On a large grid, the roundings of hundreds of units add up at the slack. An optimum found
        afresh may rest on its limit with next to no margin.
        """
        for rounding in (_ROUNDING, _ROUNDING / 10, _ROUNDING / 100, 0):
            amounts = {v: self._amount(v, x[at], rounding) for v, at in self._at.items()}
            if not self.goal.afresh or self._unbalanced_mva(x, amounts) < _MOST_ROUNDED_MVA:
                break
        return amounts

    def _unbalanced_mva(self, x: Floats, amounts: dict[Control, float]) -> float:
        """Sums the nodes' mismatches at `x`, with these amounts in place of its own."""
        rounded = x.copy()
        rounded[list(self._at.values())] = [self._scaled(v, amounts[v]) for v in self._at]
        return float(np.abs(Iterate(self.program, rounded).mismatch).sum() * self._size_mva)

    def _amount(self, control: Control, x: float, rounding: float) -> float:
        """Converts `x` to the control's own unit, and snaps it to a corner or an end nearby."""
        near = rounding / (100 if control.kind == "voltage" else 1)
        corners = (at for at, _ in self._controls[control].hinges)
        for rest in (control.now, *corners, control.low, control.high):
            if control.low <= rest <= control.high and abs(x - self._scaled(control, rest)) <= near:
                return rest
        amount = math.exp(x) if control.kind == "voltage" else x
        amount *= 1 if control.kind in ("voltage", *NOTCHED) else self._size_mva
        return float(min(max(amount, control.low), control.high))
