"""The equations' structure for one state of the switches, taps and shunts."""

import copy

import numpy as np

from eneros_llm.grid.model.kernel.arrays import Cells, Complexes, Flags, Ints, UnmodelledError
from eneros_llm.grid.model.kernel.model import Model
from eneros_llm.grid.model.kernel.regulation import Regulation
from eneros_llm.grid.tables.columns import Floats

STRUCTURAL = frozenset(
    ["closed", "in_service", "parallel", "tap_pos", "step", "shunt_on", "machine_on", "slack"]
)
"""The cells that a circuit depends on. The others are setpoints."""


class Circuit:
    def __init__(self, model: Model, cells: Cells) -> None:
        self.model, self.layout = model, model.layout(cells)
        branches, devices, layout = model.branches, model.devices, self.layout
        opened = model.loose_end.copy()
        opened.ravel()[branches.switched_end[cells["closed"][branches.switch] == 0]] = True
        in_service = cells["in_service"][branches.owner] > 0
        attached = ~opened & in_service & ~(model.fatal_end & ~opened).any(axis=0)
        self.through: Flags = attached[0] & attached[1]

        circuits = (cells["parallel"] / branches.parallel)[branches.owner]
        if not (circuits > 0).all():
            raise UnmodelledError("a branch of no circuits")
        ports = branches.two_ports(cells["tap_pos"])
        own, mutual = ports[:2] * circuits, ports[2:4] * circuits
        self.dc_susceptance, self.shift = ports[4].real * circuits * self.through, ports[5].real
        # No current leaves an open end, which makes the branch a shunt at its other end.
        stubs = np.flatnonzero(attached[0] != attached[1])
        own[:, stubs] -= mutual[0, stubs] * mutual[1, stubs] / own[::-1, stubs]
        self.own, self.mutual = own * attached, mutual * self.through
        self.matrix = layout.matrix(self.own, self.mutual, model.shunts(cells) / model.base_mva)

        self.machine_node: Ints = layout.node[devices.machine_bus]
        switched_on = (cells["machine_on"] > 0) & model.bus_on[devices.machine_bus]
        is_slack = cells["slack"] > 0
        self.fed: Flags = np.zeros(layout.size, bool)
        self.fed[self.machine_node[switched_on & is_slack]] = True
        self.live = layout.reached(self.through, self.fed)
        self.running: Flags = switched_on & self.live[self.machine_node]
        if (ends := devices.converters.reshape(2, -1)).size:
            self.running[ends] = self.running[ends].all(axis=0)  # a dead end blocks a DC line
        # Dead nodes are held like infeeds, to stay in the matrix and out of the equations.
        self.ref = np.flatnonzero(self.fed | ~self.live).astype(np.int32)
        none = np.zeros(len(self.running))
        regulation = Regulation(devices, self.machine_node, self.fed, is_slack, self.running, none)
        self.regulate(regulation)
        self.reference = self._reference()
        self._share_slack()
        self.machine_blank = np.where(cells["machine_on"] > 0, 0, np.nan)
        self._attached = attached
        self._calibrate(cells, circuits, self.live_branches(self.live))

    def regulated(self, regulation: Regulation) -> "Circuit":
        """The same circuit, with other machines holding its voltages."""
        twin = copy.copy(self)
        twin.regulate(regulation)
        return twin

    def regulate(self, regulation: Regulation) -> None:
        self.regulation, held = regulation, regulation.holds
        self.pv = np.flatnonzero(held & ~self.fed).astype(np.int32)
        self.pq = np.flatnonzero(self.live & ~held).astype(np.int32)
        self.free: Flags = np.empty(2 * len(held), bool)
        """For each node in turn, whether its angle and its magnitude are unknown."""
        self.free[::2], self.free[1::2] = self.live & ~self.fed, self.live & ~held

    def live_branches(self, live: Flags) -> Flags:
        """The branches that are attached to a live node, for one row of nodes or for many."""
        fed_ends = self._attached & live.take(self.layout.near, axis=-1)
        return fed_ends[..., 0, :] | fed_ends[..., 1, :]

    def _reference(self) -> Complexes:
        """The direction of the voltage at each fed node. A slack generator's is 0 degrees."""
        devices, angles = self.model.devices, np.zeros(self.layout.size)
        infeeds = self.running & devices.is_infeed
        nodes, given = self.machine_node[infeeds], devices.angle[infeeds]
        angles[nodes] = given
        if (angles[nodes] != given).any():
            raise UnmodelledError("infeeds on one node with different angles")
        return np.asarray(np.exp(1j * angles[self.fed]))

    def _share_slack(self) -> None:
        """Shares a node's active power among its slacks by their weights, as pandapower does."""
        devices, running, node = self.model.devices, self.running, self.machine_node

        def at_node(values: Floats | Flags) -> Floats:
            return np.bincount(node, values * running, self.layout.size)[node].astype(float)

        slack = self.regulation.is_slack & running
        weights = at_node(devices.slack_weight * slack)
        evenly = slack / np.maximum(at_node(slack), 1)
        self.p_share = np.divide(devices.slack_weight * slack, weights, evenly, where=weights > 0)
        self.keeps_p = running & ~(slack & (weights <= 0))

    def _calibrate(self, cells: Cells, circuits: Floats, live_branches: Flags) -> None:
        loading = self.model.loading
        own = loading.branch[: loading.branch_rows]
        scale = np.concatenate([1 / circuits[own], cells["closed"]])
        self.percent = loading.percent * np.where(live_branches[loading.branch], scale, np.nan)
