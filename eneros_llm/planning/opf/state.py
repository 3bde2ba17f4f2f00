"""The variables and constraints of one state: the grid as it is, or after an outage."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csc_array, diags_array, eye_array

from eneros_llm.domain import Ref
from eneros_llm.grid import Floats, Snapshot
from eneros_llm.grid.analysis.approximation import voltage_dependence
from eneros_llm.grid.analysis.equations import Ends, Equations
from eneros_llm.grid.model.kernel.arrays import Ints
from eneros_llm.grid.model.kernel.jacobian import lu_factors
from eneros_llm.planning.opf.control import Control
from eneros_llm.planning.opf.goal import GATE_COST
from eneros_llm.planning.opf.solver.program import Program
from eneros_llm.planning.opf.solver.terms import Exponentials, Linear, Within

_ANGLE_REACH, _VOLTAGE_REACH = 1.0, 0.3
_MVA_FOR_A_PU = 10.0
"""A voltage's breach, in the units of a flow's."""
_NO_RATING_FACTOR = 10
"""A rating of this many times all the power in the grid stands for none."""
_NO_LIMIT_MVAR = 1e6
_PULL_TO_FLAT = 1.0
"""How hard a start's voltage is drawn to its flat value, as an admittance in the typical MVA."""


class Edge(NamedTuple):
    """One side of some readings' limits: `sign * (reading - limit) <= 0`, by reading."""

    sign: int
    limit: Floats
    weight: Floats


class LimitRows(NamedTuple):
    """Limits on one variable each: `offset + gain * x[at] <= 0`. A number stands for all rows."""

    at: Any
    gain: Any
    offset: Any
    weight: Any


class Dependents(NamedTuple):
    """Readings that are each `offset + gain * x[at]`."""

    row: Ints
    at: Ints
    gain: Floats
    offset: Floats


class OperatingState:
    """One state's variables and constraints. Powers are in `size_mva`; voltages are logs."""

    def __init__(
        self,
        program: Program,
        equations: Equations,
        controls: Mapping[Control, int],
        size_mva: float,
        *,
        cold: bool,
        lost: Ref | None = None,
    ) -> None:
        self.program, self.equations, self.size_mva = program, equations, size_mva
        self._controls, self._lost, live = controls, lost, equations.live
        flat = equations.unloaded_angle, equations.setpoint_pu, np.zeros(equations.size, complex)
        angle, magnitude, surplus = flat if cold else equations.solved or flat
        self.angle = program.variables(angle, (live & ~equations.fed) * _ANGLE_REACH)
        self.level = program.variables(np.log(magnitude), (live & ~equations.held) * _VOLTAGE_REACH)
        for control, at in controls.items():
            if control.kind == "voltage" and equations.held[node := equations.node_of(control.ref)]:
                self.level[node] = at
        self.slack = program.variables(surplus.real / size_mva, np.where(equations.fed, np.inf, 0))
        reach = np.where(equations.held, np.inf, 0)
        self.support = program.variables(surplus.imag / size_mva, reach)
        self.balance = program.nodes + np.cumsum(live) - 1
        """By live node, its equation."""
        program.nodes += int(live.sum())

    def even_out_voltages(self) -> None:
        """Moves the start's magnitudes so that little current flows through each branch.

        At a flat start, an off-nominal ratio or two setpoints across a low impedance drive many
        times the branch's rating through it, and the solver's steps then shrink to nothing.
        """
        program, size = self.program, self.equations.size
        used = (self.equations.ends.mutual != 0) & (self.equations.ends.own != 0)
        near, far, own, mutual = (column[used] for column in self.equations.ends)
        ends, level = np.arange(len(near)), program.start[self.level]
        signs, cells = np.repeat([1.0, -1], len(ends)), (np.tile(ends, 2), np.r_[near, far])
        across = csc_array((signs, cells), (len(ends), size))
        drop, weight = across @ level - np.log(np.abs(mutual / own)), np.abs(mutual) / self.size_mva
        free = program.reach[self.level] > 0
        stiffness = across.T @ diags_array(weight) @ across + _PULL_TO_FLAT * eye_array(size)
        if lu := lu_factors(stiffness.tocoo(), free):
            program.start[self.level] -= lu.solve(across.T @ (weight * drop) * free)

    def power_balances(self) -> None:
        equations, flows, size = self.equations, self.program.flows, self.size_mva
        ends, live = equations.ends, np.flatnonzero(equations.live)
        used = np.flatnonzero(equations.live[ends.near] & (ends.own != 0))
        flows.append((self.balance[ends.near[used]], self._end_flows(used)))
        shunt = equations.shunt[live, None].conj() / size
        squared = np.full((len(live), 1, 1), 2, complex)
        flows.append((self.balance[live], Exponentials(self.level[live, None], shunt, squared)))
        given = np.column_stack([self.slack, self.support])[live]
        gains = np.tile([-1, -1j], (len(live), 1))
        flows.append((self.balance[live], Linear(given, gains, -equations.scheduled[live] / size)))
        if moved := [
            (self.balance[node], at, gain / (size if control.kind == "shunt" else 1), mva / size)
            for control, at in self._controls.items()
            if control.kind not in ("voltage", "tap") and control.ref != self._lost
            for place, gain, mva in control.injections
            if equations.live[node := equations.node_of(place)]
        ]:
            nodes, at, gain, now = map(np.array, zip(*moved, strict=True))
            flows.append((nodes, Linear(at[:, None], -gain[:, None], now)))

    def load_response(self, near: Snapshot) -> None:
        """Adds what loads draw more as their voltage leaves that in `near`, if they follow it.

        What they draw in `near` itself is part of the stand-in's `drift` there.
        """
        equations, parts = Equations(near), np.zeros((self.equations.size, 2), complex)
        for load in (ref for ref in near.demand_mw if ref.element == "load"):
            parts[equations.node_of(load)] += voltage_dependence(near, load)
        node = np.flatnonzero(parts.any(axis=1) & equations.live)
        vm_pu = equations.solved[1][node] if equations.solved else 1
        impedance, current = parts[node].T / self.size_mva
        size = np.column_stack([impedance, current, -impedance * vm_pu**2 - current * vm_pu])
        rate = np.tile([[2 + 0j], [1], [0]], (len(node), 1, 1))
        drawn = Exponentials(self.level[node, None], size, rate)
        self.program.flows.append((self.balance[node], drawn))

    def voltage_limits(self, edges: list[Edge]) -> list[LimitRows]:
        node, rows = self.equations.bus_node, []
        level = self.level[node]
        bus = np.flatnonzero(self.equations.live[node] & (self.program.reach[level] > 0))
        for sign, limit, weight in edges:
            kept = bus[np.isfinite(limit[bus]) & (limit[bus] > 0)]
            offset = -sign * np.log(limit[kept])
            rows.append(LimitRows(level[kept], sign, offset, weight[kept] * _MVA_FOR_A_PU))
        return rows

    def output_limits(self, edges: list[Edge]) -> list[LimitRows]:
        rows = []
        for row, at, gain, offset in (self.dependents("p_mw"), self.dependents("q_mvar")):
            for sign, limit, weight in edges:
                kept, size = np.isfinite(limit[row]), self.size_mva
                beyond = sign * (offset - limit[row])[kept] / size
                rows.append(
                    LimitRows(at[kept], sign * gain[kept] / size, beyond, weight[row[kept]])
                )
        return rows

    def converter_limits(self) -> list[LimitRows]:
        node, low, high = self.equations.converters
        rows = []
        for sign, limit in ((-1, low), (1, high)):
            kept = np.abs(limit) < _NO_LIMIT_MVAR
            offset = -sign * limit[kept] / self.size_mva
            rows.append(LimitRows(self.support[node[kept]], sign, offset, GATE_COST))
        return rows

    def thermal_limits(self, edges: list[Edge]) -> None:
        row, end, percent, by_power, charging = self.equations.ratings
        uppers = [edge for edge in edges if edge.sign > 0]
        most_mva = np.array([edge.limit[row] / percent for edge in uppers])
        spans = (
            v.high - v.low for v in self._controls if v.column in ("p_mw", "q_mvar", "scaling")
        )
        all_mva = np.abs(self.equations.scheduled).sum() + sum(spans) + self.size_mva
        edge, rated = np.nonzero((most_mva > 0) & (most_mva < _NO_RATING_FACTOR * all_mva))
        carried = self._end_flows(end[rated], charging[rated], as_current=~by_power[rated])
        weight = np.array([each.weight[row] for each in uppers])[edge, rated]
        self.program.limit(Within(carried, most_mva[edge, rated] / self.size_mva), weight)

    def angle_limits(self, edges: list[Edge]) -> None:
        row, near, far = self.equations.angles
        at = np.column_stack([self.angle[near], self.angle[far]])
        limit = np.radians([edge.limit[row] for edge in edges])
        edge, kept = np.nonzero(np.isfinite(limit))
        sign = np.array([float(each.sign) for each in edges])[edge]
        weight = np.array([each.weight[row] for each in edges])[edge, kept]
        across = Linear(at[kept], np.outer(sign, [1, -1]), -sign * limit[edge, kept])
        self.program.limit(across, weight)

    def dependents(self, field: str) -> Dependents:
        """Gives the machines' outputs that the power flow decides."""
        row, node, offset, share = self.equations.outputs(field)
        kept, at = share != 0, (self.slack if field == "p_mw" else self.support)[node]
        return Dependents(row[kept], at[kept], share[kept] * self.size_mva, offset[kept])

    def _end_flows(self, which: Ints, charging: Any = 0, as_current: Any = False) -> Exponentials:
        """Gives the power into some branch ends or, divided by the voltage, their current."""
        near, far, own, mutual = Ends._make(column[which] for column in self.equations.ends)
        at = [self.angle[near], self.angle[far], self.level[near], self.level[far]]
        rate = np.tile(np.array([[0, 0, 2, 0], [1j, -1j, 1, 1]]), (len(which), 1, 1))
        rate[:, :, 2] -= np.reshape(as_current, (-1, 1))
        size = np.array([own + charging, mutual], complex).T.conj() / self.size_mva
        if taps := [(v, at, v.effect) for v, at in self._controls.items() if v.effect]:
            ends = len(self.equations.ends.near)
            notch, now = np.zeros(ends, np.intp), np.zeros(ends)
            rates = np.zeros((ends, 2), complex)
            for control, position, (moved, *per_notch) in taps:
                notch[moved], now[moved] = position, control.now
                rates[moved] = np.conj(per_notch).T
            at.append(notch[which])
            rate = np.concatenate([rate, rates[which, :, None]], axis=2)
            size *= np.exp(-rates[which] * now[which, None])
        return Exponentials(np.column_stack(at), size, rate)
