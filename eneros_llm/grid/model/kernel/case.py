"""One state of a compiled grid, and its solution."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandapower as pp

from eneros_llm.concurrency.lazy import lazy
from eneros_llm.domain import Ref
from eneros_llm.grid.model.kernel import newton, starts
from eneros_llm.grid.model.kernel.arrays import Cells, Complexes, Flags, UnmodelledError, sum_at
from eneros_llm.grid.model.kernel.circuit import STRUCTURAL, Circuit
from eneros_llm.grid.model.kernel.jacobian import Jacobian, LastingJacobian
from eneros_llm.grid.model.kernel.model import Model
from eneros_llm.grid.tables.columns import Floats

PLAUSIBLE_PU = 0.7
"""Below this, a warm start may have led to the lower branch of the nose curve."""
CHORD_NODES = 100
"""From this size on, a factorisation costs more than the extra steps that it takes to reuse one."""


@dataclass(frozen=True, eq=False)
class KernelCase:
    """One state of a compiled grid. Its methods take one row of voltages by node, or many."""

    circuit: Circuit
    cells: Cells
    guess: Complexes
    """Where the solution starts from, by bus. NaN where nothing is known."""
    parent: "KernelCase | None" = None
    """A case that differs only in its setpoints, and whose Jacobian may serve for this one."""

    @classmethod
    def of(cls, model: Model) -> "KernelCase":
        return cls(Circuit(model, model.cells), model.cells, np.full(model.buses, np.nan, complex))

    def with_units_of(self, net: pp.pandapowerNet) -> "KernelCase":
        """The file's state of a grid that differs only by more loads and static generators."""
        model = self.circuit.model.with_units_of(net)
        return KernelCase(Circuit(model, model.cells), model.cells, self.latest)

    def changed(self, values: Mapping[tuple[Ref, str], float]) -> "KernelCase":
        """The case with other values in some cells, to be solved from this one's solution."""
        model, written = self.circuit.model, {}
        for (ref, column), value in values.items():
            if column == "soc_percent":  # it is in no equation
                continue
            name, position = model.place(ref, column)
            if name not in written:
                written[name] = self.cells[name].copy()
            written[name][position] = value
        if not written:
            return self
        cells = self.cells | written
        if "link_p" in written:
            cells["machine_p"] = model.devices.with_links(cells)
        if "slack" in written:  # the angles are reckoned from another bus, so none is a start
            return KernelCase(Circuit(model, cells), cells, self.guess * np.nan)
        if STRUCTURAL.isdisjoint(written):
            return KernelCase(self.circuit, cells, self.latest, self)
        return KernelCase(Circuit(model, cells), cells, self.latest)

    def with_injection(self, bus: int, mva: complex, guess: Complexes) -> "KernelCase":
        """The case with more power injected at a bus, given by its row, solved from `guess`."""
        demand = self.cells["bus_demand"].copy()
        demand[bus] -= mva
        return KernelCase(self.circuit, self.cells | {"bus_demand": demand}, guess, self)

    def injection(self, name: str, at: int) -> tuple[int, complex]:
        """The node at which a power among the cells acts, and the MVA that a unit of it injects."""
        circuit, cells, devices = self.circuit, self.cells, self.circuit.model.devices
        if name == "machine_p":
            return circuit.machine_node[at], cells["machine_scaling"][at] * circuit.keeps_p[at]
        taken = cells["scaling"][at] * cells["unit_on"][at] * devices.unit_sign[at]
        return circuit.layout.node[devices.unit_bus[at]], -taken * (1j if name == "q" else 1)

    @lazy
    def scheduled(self) -> Floats:
        """The MW of each machine, before the slacks take up the rest."""
        return self.cells["machine_p"] * self.cells["machine_scaling"] * self.circuit.keeps_p

    @lazy
    def power(self) -> Complexes:
        """The scheduled injection by node, in pu."""
        circuit, layout, model = self.circuit, self.circuit.layout, self.circuit.model
        given = np.bincount(circuit.machine_node, self.scheduled, layout.size)
        taken: Complexes = sum_at(layout.node, model.devices.demand(self.cells), layout.size)
        return (given + 1j * circuit.regulation.injected_mvar - taken) / model.base_mva

    @lazy
    def voltage(self) -> Complexes | None:
        """The solved voltage by node, and 1 at dead nodes. None if there is no solution."""
        circuit, solve = self.circuit, newton.best_solver()
        start = np.empty(circuit.layout.size, complex)
        start[circuit.layout.node] = self.guess
        start[~circuit.live] = 1
        if not np.isnan(start.sum()):
            start, found = self._with_setpoints(start), None
            if self.parent and len(start) >= CHORD_NODES and (nearby := self.parent.jacobian):
                found = newton.solve_chord(nearby, circuit, start, self.power)
            if found is None:
                found = solve(circuit, start, self.power)
            if found is not None and np.abs(found).min() > PLAUSIBLE_PU:
                return found
        if (found := solve(circuit, cold := self.cold_start(), self.power)) is not None:
            return found
        spread = starts.with_losses_spread(circuit.matrix, self.power, cold, circuit.free)
        return None if spread is None else solve(circuit, spread, self.power)

    def clipped(self) -> "KernelCase":
        """The case with each static generator's reactive setpoint inside its limits."""
        circuit, cells, devices = self.circuit, self.cells, self.circuit.model.devices
        moved = (q := devices.clipped(cells["q"])) != cells["q"]
        if moved.any():
            moved &= (cells["unit_on"] > 0) & circuit.live[circuit.layout.node[devices.unit_bus]]
        return KernelCase(circuit, cells | {"q": q}, self.latest, self) if moved.any() else self

    def held(self) -> "KernelCase":
        """The case with reactive limits held, which is this one if no unit would pass its limit."""
        return [*self.q_limit_rounds()][-1]

    def q_limit_rounds(self) -> Iterator["KernelCase"]:
        """Yields the cases on the way to `held`, with more units at their limits in each.

        As in `runpp`, all units that pass a limit are held at it together and for good, and the
        case is solved again until no more do.
        """
        yield (case := self.clipped())
        while case.voltage is not None:
            regulation = case.circuit.regulation
            q_mvar = regulation.outputs(case.surplus.imag * case.circuit.model.base_mva)
            if not (passing := regulation.beyond_mvar(q_mvar) > 0).any():
                break
            circuit = case.circuit.regulated(regulation.at_limits(passing, q_mvar))
            yield (case := KernelCase(circuit, case.cells, case.latest))

    def solution(self) -> tuple[Floats, float] | None:
        """The readings and the losses in MW."""
        if self.voltage is None:
            return None
        circuit, voltage = self.circuit, self.voltage * self.circuit.live
        current = self.currents(voltage)
        losses_mw = float(self.losses_mw(voltage, current))
        readings = self.readings(voltage, current, self.surplus)
        # In a blackout nothing is solved, so no machine has even an output of zero.
        return readings if len(circuit.reference) else readings * np.nan, losses_mw

    def losses_mw(self, voltage: Complexes, current: Complexes) -> Floats:
        """The losses in the branches and the DC lines."""
        circuit, model = self.circuit, self.circuit.model
        inflow = voltage.take(circuit.layout.near.ravel(), axis=-1) * model.loading.counts_loss
        # Not `vdot`: on a large grid, waking BLAS's threads takes longer than the sum.
        losses_mw: Floats = (inflow * current.conj()).real.sum(axis=-1) * model.base_mva
        if (ends := model.devices.converters).size:
            losses_mw -= self.scheduled[ends].sum()
        return losses_mw

    def currents(self, voltage: Complexes) -> Complexes:
        """The current into each branch: at all from ends, and then at all to ends."""
        circuit, layout = self.circuit, self.circuit.layout
        current: Complexes = circuit.own.ravel() * voltage.take(layout.near.ravel(), axis=-1)
        current += circuit.mutual.ravel() * voltage.take(layout.far.ravel(), axis=-1)
        return current

    def readings(
        self,
        voltage: Complexes,
        current: Complexes,
        surplus: Complexes,
        scheduled: Any = None,
        carrying: Flags | None = None,
        q_mvar: Floats | None = None,
    ) -> Floats:
        """The readings in the order of `Limits.rows`, from voltages that are 0 at dead nodes.

        `surplus` is what each node injects beyond its schedule, which its machines supply.
        `carrying` marks the live branches, where outages have left fewer than the circuit has,
        and `q_mvar` has the machines' outputs, where others regulate than in the circuit.
        """
        circuit, model = self.circuit, self.circuit.model
        magnitude = np.abs(voltage)
        vm = magnitude.take(circuit.layout.node[: model.own_buses], axis=-1)
        vm[vm == 0] = np.nan
        carried = model.loading.carried(voltage, current, circuit.layout.near)
        loading = (carried * circuit.percent).max(axis=-2)
        if carrying is not None:
            loading[~carrying.take(model.loading.branch, axis=-1)] = np.nan
        extra = surplus.take(circuit.machine_node, axis=-1) * model.base_mva
        live = (magnitude.take(circuit.machine_node, axis=-1) > 0) + circuit.machine_blank
        scheduled = self.scheduled if scheduled is None else scheduled
        p = (scheduled + circuit.p_share * extra.real) * live
        if q_mvar is None:
            q_mvar = circuit.regulation.outputs(surplus.imag * model.base_mva)
        q = q_mvar * live
        infeeds, gens = model.loading.outputs
        outputs = p[..., infeeds:gens], q[..., infeeds:gens], p[..., :infeeds], q[..., :infeeds]
        return np.concatenate([vm, loading, *outputs, *self._angles(voltage, carrying)], axis=-1)

    def _angles(self, voltage: Complexes, carrying: Flags | None) -> list[Floats]:
        """The degrees across the branches that have an angle limit, if there are any."""
        circuit, angled = self.circuit, self.circuit.model.loading.angled
        if not len(angled):
            return []
        near, far = (voltage.take(nodes, axis=-1) for nodes in circuit.layout.near[:, angled])
        through = circuit.through[angled] & (near != 0)
        if carrying is not None:
            through &= carrying.take(angled, axis=-1)
        return [np.where(through, np.angle(near * far.conj(), deg=True), np.nan)]

    @lazy
    def surplus(self) -> Complexes:
        """The power that each node of the solved case injects beyond its schedule."""
        voltage = self.voltage * self.circuit.live  # type: ignore[operator]
        surplus: Complexes = voltage * (self.circuit.matrix @ voltage).conj() - self.power
        return surplus

    @lazy
    def jacobian(self) -> Jacobian | None:
        return None if self.voltage is None else LastingJacobian(self.circuit, self.voltage)

    @lazy
    def latest(self) -> Complexes:
        """The voltage by bus: the solved one, or else the last one known."""
        if self.voltage is None:
            return self.guess
        node = self.circuit.layout.node
        return np.where(self.circuit.live[node], self.voltage[node], self.guess)

    def _with_setpoints(self, voltage: Complexes) -> Complexes:
        """The voltages, with the machines' magnitudes and the infeeds' angles put in place."""
        circuit, regulating = self.circuit, self.circuit.regulation.regulating
        nodes, vm = circuit.machine_node[regulating], self.cells["vm"][regulating]
        held = np.empty(len(voltage))
        held[nodes] = vm
        if not ((vm > 0) & (held[nodes] == vm)).all():
            raise UnmodelledError("voltage setpoints that are not positive, or differ on one node")
        voltage[circuit.fed] = circuit.reference
        voltage[nodes] *= vm / np.abs(voltage[nodes])
        return voltage

    def cold_start(self) -> Complexes:
        """Returns `runpp`'s start: the mean setpoint, at the angles of a DC power flow."""
        circuit = self.circuit
        setpoints = self.cells["vm"][circuit.running]
        mean = setpoints.mean() if len(setpoints) else 1
        flat = self._with_setpoints(np.full(circuit.layout.size, mean, complex))
        angles = newton.dc_angles(circuit, np.angle(flat), self.power.real)
        return np.where(circuit.live, np.abs(flat) * np.exp(1j * angles), 1)
