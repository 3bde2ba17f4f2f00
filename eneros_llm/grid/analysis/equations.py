"""One state of a grid as the arrays of its power flow equations, for an optimiser to vary."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from eneros_llm.concurrency.lazy import lazy
from eneros_llm.domain import Ref
from eneros_llm.grid.analysis.approximation import case_of
from eneros_llm.grid.model.kernel import UnmodelledError
from eneros_llm.grid.model.kernel.arrays import Complexes, Flags, Ints, sum_at
from eneros_llm.grid.model.kernel.newton import dc_angles
from eneros_llm.grid.model.snapshot import Snapshot
from eneros_llm.grid.tables.columns import Floats


class Ends(NamedTuple):
    """Branch ends, each with a current of `own * V[near] + mutual * V[far]`, in MVA at 1 pu."""

    near: Ints
    far: Ints
    own: Complexes
    mutual: Complexes


class Ratings(NamedTuple):
    """Branch loadings. That in `row` is the most that one of its ends carries, times `percent`."""

    row: Ints
    end: Ints
    percent: Floats
    by_power: Flags
    """Whether it carries an apparent power, and not a current."""
    charging: Complexes
    """What the rating counts beside the end's own admittance."""


class Outputs(NamedTuple):
    """Units' outputs. That in `row` is `offset`, plus `share` of `node`'s unscheduled power."""

    row: Ints
    node: Ints
    offset: Floats
    share: Floats


class Converters(NamedTuple):
    """The least and the most Mvar that a node may give, for the sake of a DC line's converter."""

    node: Ints
    low: Floats
    high: Floats


class Angles(NamedTuple):
    """Angles across branches. That in `row` is `near`'s less `far`'s, in degrees."""

    row: Ints
    near: Ints
    far: Ints


class TapEffect(NamedTuple):
    """A tap's effect: each notch up multiplies these ends' admittances by `exp` of the rates."""

    ends: Ints
    own_rate: Complexes
    mutual_rate: Complexes


class Equations:
    """A snapshot's equations in MVA, by node: a bus, or the buses that closed couplers join."""

    def __init__(self, grid: Snapshot) -> None:
        self._network, self._case = grid.network, case_of(grid)
        circuit, cells = self._case.circuit, self._case.cells
        layout, self._base_mva = circuit.layout, circuit.model.base_mva
        self.size, self.live, self.fed = layout.size, circuit.live, circuit.fed
        self.bus_node: Ints = layout.node[: circuit.model.own_buses]
        self.held: Flags = circuit.live & ~circuit.free[1::2]
        """Where a machine holds the voltage."""
        self.scheduled = self._case.power * self._base_mva
        self.shunt: Complexes = sum_at(layout.node, circuit.model.shunts(cells), self.size)
        own, mutual = (y.ravel() * self._base_mva for y in (circuit.own, circuit.mutual))
        self.ends = Ends(layout.near.ravel(), layout.far.ravel(), own, mutual)
        self.setpoint_pu = np.ones(self.size)
        self.setpoint_pu[circuit.machine_node[circuit.running]] = cells["vm"][circuit.running]

    def node_of(self, element: Ref) -> int:
        network = self._network
        return int(self.bus_node[network.bus_row[network.bus_of.get(element, element)]])

    @lazy
    def unloaded_angle(self) -> Floats:
        """The angles with no power flowing: the infeeds', turned by the transformers' shifts."""
        circuit, held = self._case.circuit, np.zeros(self.size)
        held[self.fed] = np.angle(circuit.reference)
        return dc_angles(circuit, held, np.zeros(self.size))

    @lazy
    def solved(self) -> tuple[Floats, Floats, Complexes] | None:
        """The angles, the magnitudes and what each node gives beyond its schedule, if solvable."""
        with suppress(UnmodelledError):
            if (voltage := self._case.voltage) is not None:
                turned = np.angle(voltage * np.exp(-1j * self.unloaded_angle))
                given = voltage * (self._case.circuit.matrix @ voltage).conj() * self._base_mva
                return self.unloaded_angle + turned, np.abs(voltage), given - self.scheduled
        return None

    @lazy
    def ratings(self) -> Ratings:
        circuit = self._case.circuit
        loading, ends = circuit.model.loading, circuit.model.loading.ends
        distinct = np.array([ends[0] >= 0, ends[1] != ends[0], ends[2] != ends[0]])
        side, row = np.nonzero(distinct & (circuit.percent > 0) & np.isfinite(circuit.percent))
        end, by_power = ends[side, row], loading.by_power[row]
        percent = circuit.percent[side, row] / self._base_mva
        charging = loading.charging[end] * self._base_mva * by_power
        return Ratings(row + len(self.bus_node), end, percent, by_power, charging)

    def outputs(self, field: str) -> Outputs:
        """The `p_mw` or the `q_mvar` of the running generators and infeeds."""
        circuit, blocks = self._case.circuit, self._network.limits.blocks
        spans = [blocks[table, field] for table in ("ext_grid", "gen")]
        rows = np.concatenate([np.arange(span.start, span.stop) for span in spans])
        running = np.flatnonzero(circuit.running[: len(rows)])
        offset, share = circuit.regulation.sharing
        if field == "p_mw":
            offset, share = self._case.scheduled, circuit.p_share
        node = circuit.machine_node
        return Outputs(rows[running], node[running], offset[running], share[running])

    @lazy
    def converters(self) -> Converters:
        """The converters that hold a voltage, each range widened to take in its present output."""
        circuit, devices = self._case.circuit, self._case.circuit.model.devices
        own, (offset, share) = devices.converters, circuit.regulation.sharing
        own = own[(share[own] > 0) & ~self.fed[circuit.machine_node[own]]]
        node, ends = circuit.machine_node[own], np.array([devices.min_q, devices.max_q])[:, own]
        low, high = (ends - offset[own]) / share[own]
        now = self.solved[2].imag[node] if self.solved else np.nan
        return Converters(node, np.fmin(low, now), np.fmax(high, now))

    @lazy
    def angles(self) -> Angles:
        circuit, rows = self._case.circuit, len(self._network.limits.rows)
        branch = circuit.model.loading.angled
        near, far = circuit.layout.near[:, branch]
        kept = circuit.through[branch] & self.live[near]
        return Angles(np.arange(rows - len(branch), rows)[kept], near[kept], far[kept])

    def tap_effect(self, trafo: Ref, towards: int) -> TapEffect | None:
        """The effect of the next notch up (1) or down (-1). None if the tap changes nothing."""
        circuit, tap = self._case.circuit, self._case.cells["tap_pos"]
        branches = circuit.model.branches
        owner = branches.owner[branches.first[trafo]]
        own = np.flatnonzero((branches.owner == owner) & circuit.through)
        moved = np.where(np.arange(len(tap)) == owner, tap + towards, tap)
        try:
            ratio = branches.two_ports(moved)[:4, own] / branches.two_ports(tap)[:4, own]
        except UnmodelledError:
            return None
        rate = np.log(ratio) * towards
        if not (np.abs(rate) > 1e-9).any():
            return None
        return TapEffect(np.r_[own, own + branches.count], rate[:2].ravel(), rate[2:].ravel())
