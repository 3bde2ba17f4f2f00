"""A grid's file as arrays: all that no change alters, and where each cell that can change lies."""

import copy
from functools import lru_cache
from typing import Any

import numpy as np
import pandapower as pp

from eneros_llm.domain import Ref
from eneros_llm.grid.model.kernel.arrays import Cells, Complexes, UnmodelledError, sum_at
from eneros_llm.grid.model.kernel.branch_loading import BranchLoading
from eneros_llm.grid.model.kernel.branches import Branches
from eneros_llm.grid.model.kernel.devices import Devices, Places
from eneros_llm.grid.model.kernel.nodes import Nodes
from eneros_llm.grid.tables.columns import VOLTAGE_DEPENDENCE, numbers
from eneros_llm.grid.tables.ratings import charging_mvar

CONTROLLED = ("svc", "tcsc", "ssc", "vsc", "vsc_stacked", "vsc_bipolar")
_BRANCH_COLUMNS = {
    "line": ("in_service", "parallel"),
    "trafo": ("in_service", "parallel", "tap_pos"),
    "trafo3w": ("in_service", "tap_pos"),
    "impedance": ("in_service",),
}
_REMEMBERED_LAYOUTS = 16


class Model:
    def __init__(self, net: pp.pandapowerNet, options: dict[str, Any]) -> None:
        """Compiles the grid with the `options` that `runpp` worked out for it."""
        _require_modelled(net)
        self.base_mva = float(net.sn_mva)
        self.branches = branches = Branches(net, options)
        self.buses = len(branches.base_kv)
        """The grid's own buses, in the table's order, and then those inside elements."""
        self.own_buses = len(net.bus)
        self.loading = BranchLoading(net, branches)
        self.charging = np.zeros((2, branches.count), complex)
        """At each end of each branch, the admittance that wards stand in for, in MVA at 1 pu."""
        self.charging[:, branches.of("trafo")] = -1j * charging_mvar(net)
        self._is_charged = self.charging.any()
        self.bus_on = np.ones(self.buses, bool)
        self.bus_on[: self.own_buses] = net.bus.in_service
        # pandapower leaves a line charged up to a bus that is out of service, and drops the rest.
        self.loose_end = ~self.bus_on[branches.bus] & branches.of("line")
        self.fatal_end = ~self.bus_on[branches.bus] & ~branches.of("line")
        self._find_couplers(net)
        self._layout = lru_cache(_REMEMBERED_LAYOUTS)(self._lay_out)
        self._place_cells(net)

    def with_units_of(self, net: pp.pandapowerNet) -> "Model":
        """Returns the model of a grid that differs only by more loads and static generators."""
        twin = copy.copy(self)
        Model._place_cells(twin, net)
        return twin

    def _place_cells(self, net: pp.pandapowerNet) -> None:
        """Reads the devices, and lays out the cells that can change."""
        branches = self.branches
        self.devices = Devices(net, self.buses, branches.ward_buses)
        self.cells: Cells = {
            **self.devices.cells,
            "closed": numbers(net.switch, "closed"),
            "in_service": branches.in_service,
            "parallel": branches.parallel,
            "tap_pos": branches.tap,
        }
        self._places: Places = {**self.devices.places, ("switch", "closed"): ("closed", 0)}
        for name in _BRANCH_COLUMNS.keys() & branches.offset.keys():
            self._places |= {(name, c): (c, branches.offset[name]) for c in _BRANCH_COLUMNS[name]}
        self._row = {
            Ref(name, index): row
            for name in {name for name, _ in self._places}
            for row, index in enumerate(net[name].index)
        }

    def place(self, ref: Ref, column: str) -> tuple[str, int]:
        """The array among the cells, and the position in it, of one cell of the grid's tables."""
        if not (place := self._places.get((ref.element, column))):
            raise UnmodelledError(f"a change of {column} on a {ref.element}")
        return place[0], place[1] + self._row[ref]

    def shunts(self, cells: Cells) -> Complexes:
        """Returns the admittance to earth by bus, in MVA at 1 pu, with transformers' charging."""
        total, branches = self.devices.shunts(cells), self.branches
        if self._is_charged:
            charging = self.charging * (cells["in_service"][branches.owner] > 0)
            total += sum_at(branches.bus.ravel(), charging.ravel(), self.buses)
        return total

    def layout(self, cells: Cells) -> Nodes:
        return self._layout((cells["closed"][self._couplers] > 0).tobytes())

    def _lay_out(self, closed: bytes) -> Nodes:
        return Nodes(self.buses, self.branches.bus, self._coupled[:, np.frombuffer(closed, bool)])

    def _find_couplers(self, net: pp.pandapowerNet) -> None:
        """Finds the switches that make one node of two buses."""
        rows = np.flatnonzero((net.switch.et == "b") & (net.switch.z_ohm <= 0))
        switch = net.switch.iloc[rows]
        ends = np.array([net.bus.index.get_indexer(switch[end]) for end in ("bus", "element")])
        if np.ptp(self.branches.base_kv[ends], axis=0).any():
            raise UnmodelledError("a coupler between two voltage levels")
        usable = self.bus_on[ends].all(axis=0)
        self._couplers, self._coupled = rows[usable], ends[:, usable]


def _require_modelled(net: pp.pandapowerNet) -> None:
    couplers = net.switch[(net.switch.et == "b") & ~(net.switch.z_ohm > 0)]
    present = {
        **{f"a {name}": name in net and net[name].in_service.any() for name in CONTROLLED},
        "a voltage-dependent load": any(numbers(net.load, c, 0).any() for c in VOLTAGE_DEPENDENCE),
        "a shunt with a table of steps": numbers(net.shunt, "step_dependency_table", 0).any(),
        "a coupler with a rating and no impedance": numbers(couplers, "in_ka", 0).any(),
    }
    if found := [what for what, there in present.items() if there]:
        raise UnmodelledError(found[0])
