"""What hangs on the buses: fixed powers, shunts, and the machines that hold a voltage."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandapower as pp

from eneros_llm.grid.model.kernel.arrays import Cells, Complexes, Ints, UnmodelledError, sum_at
from eneros_llm.grid.tables.columns import Floats, numbers
from eneros_llm.grid.tables.ratings import is_charging

Places = dict[tuple[str, str], tuple[str, int]]
"""For a table's column, the array among the cells that holds it, and where it starts there."""

_UNITS = {"load": 1, "sgen": -1, "storage": 1}
_NO_Q_LIMIT = 1e9


def link_outputs(p_mw: Any, loss_percent: Any, loss_mw: Any) -> Floats:
    """The MW that a DC line gives at its to end and its from end. The receiver bears the loss."""
    sent = np.abs(p_mw)
    received = sent * (1 - loss_percent / 100) - loss_mw
    return np.where(p_mw > 0, [received, -sent], [-sent, received])


class Devices:
    """The devices' powers, in MW and Mvar. Consumption is positive, except for machines."""

    def __init__(self, net: pp.pandapowerNet, buses: int, ward_buses: Ints) -> None:
        self._net, self._buses = net, buses
        self.cells: Cells = {}
        self.places: Places = {}
        self._add_units()
        self._add_shunts()
        self._add_machines(ward_buses)
        self.cells["bus_demand"] = self._fixed_demand()  # type: ignore[assignment]
        inputs = (*self.cells.values(), self.fixed_shunt, self.shunt_per_step)
        if not all(np.isfinite(values).all() for values in inputs):
            raise UnmodelledError("a device with a blank parameter")

    def demand(self, cells: Cells) -> Complexes:
        """The power that is drawn at each bus."""
        share = cells["scaling"] * cells["unit_on"] * self.unit_sign
        power = (cells["p"] + 1j * cells["q"]) * share
        return cells["bus_demand"] + sum_at(self.unit_bus, power, self._buses)  # type: ignore[no-any-return]

    def with_links(self, cells: Cells) -> Floats:
        """The machines' MW, with the converters' taken from the DC lines' setpoints."""
        machine_p: Floats = cells["machine_p"].copy()
        machine_p[self.converters] = link_outputs(cells["link_p"], *self._link_losses).ravel()
        return machine_p

    def clipped(self, q_mvar: Floats) -> Floats:
        """The units' reactive setpoints, with each static generator's inside its limits."""
        return np.asarray(np.clip(q_mvar, *self._unit_q_range))

    def shunts(self, cells: Cells) -> Complexes:
        """Returns the admittance to earth by bus, in MVA at 1 pu."""
        power = self.shunt_per_step * cells["step"] * cells["shunt_on"]
        total: Complexes = self.fixed_shunt + sum_at(self.shunt_bus, power, self._buses)
        return total.conj()

    def _add_units(self) -> None:
        self._expose(_UNITS, p="p_mw", q="q_mvar", scaling="scaling", unit_on="in_service")
        self.unit_bus = np.concatenate([self._bus(name) for name in _UNITS])
        self.unit_sign = np.repeat(list(_UNITS.values()), [len(self._net[n]) for n in _UNITS])
        self._unit_q_range = np.full((2, len(self.unit_bus)), [[-np.inf], [np.inf]])
        static = self.unit_sign < 0
        for limit, side in zip(self._unit_q_range, ("min", "max"), strict=True):
            limit[static] = numbers(self._net.sgen, f"{side}_q_mvar", limit[static])

    def _add_shunts(self) -> None:
        net, self.shunt_bus = self._net, self._bus("shunt")
        self._expose(["shunt"], step="step", shunt_on="in_service")
        bus_kv = numbers(net.bus, "vn_kv")[self.shunt_bus]
        ratio = bus_kv / numbers(net.shunt, "vn_kv", bus_kv)
        self.shunt_per_step = self._power("shunt", "p_mw", "q_mvar") * ratio**2
        self.fixed_shunt = sum(
            self._by_bus(name, self._power(name, "pz_mw", "qz_mvar") * own)
            for name, own in (("ward", ~is_charging(net)), ("xward", 1))
        )

    def _add_machines(self, ward_buses: Ints) -> None:
        """Adds infeeds, generators, both ends of each DC line, and extended wards' sources."""
        net, link = self._net, self._net.dcline
        grids, wards = len(net.ext_grid), np.zeros(len(net.xward))
        self._expose(["ext_grid", "gen"], vm="vm_pu", machine_on="in_service")
        self.places["gen", "p_mw"] = "machine_p", grids
        self.places["gen", "scaling"] = "machine_scaling", grids
        self.places["gen", "slack"] = "slack", grids
        self._expose(["dcline"], link_p="p_mw")
        self._link_losses = numbers(link, "loss_percent"), numbers(link, "loss_mw")
        self.converters = grids + len(net.gen) + np.arange(2 * len(link))
        """Among the machines, the to ends of the DC lines, and then their from ends."""
        ends = link_outputs(self.cells["link_p"], *self._link_losses)
        link_buses = (self._bus("dcline", end) for end in ("to_bus", "from_bus"))
        buses = [self._bus("ext_grid"), self._bus("gen"), *link_buses, ward_buses]
        self.machine_bus = np.concatenate(buses)
        self._machines = len(self.machine_bus)
        vm = [numbers(link, "vm_to_pu"), numbers(link, "vm_from_pu"), numbers(net.xward, "vm_pu")]
        on = [numbers(table, "in_service") for table in (link, link, net.xward)]
        self.cells |= {
            "vm": np.concatenate([self.cells["vm"], *vm]),
            "machine_on": np.concatenate([self.cells["machine_on"], *on]),
            "machine_p": np.concatenate([np.zeros(grids), numbers(net.gen, "p_mw"), *ends, wards]),
            "machine_scaling": self._padded(1, np.ones(grids), numbers(net.gen, "scaling")),
            "slack": self._padded(0, np.ones(grids), numbers(net.gen, "slack", 0)),
        }
        self.is_infeed = np.arange(self._machines) < grids
        weights = (numbers(table, "slack_weight", 0) for table in (net.ext_grid, net.gen))
        self.slack_weight = self._padded(0, *weights)
        self.angle = self._padded(0, np.radians(numbers(net.ext_grid, "va_degree")))
        self.min_q, self.max_q = (
            self._padded(
                none,
                np.zeros(grids),
                numbers(net.gen, f"{side}_q_mvar", none),
                *(numbers(link, f"{side}_q_{end}_mvar", none) for end in ("to", "from")),
            )
            for side, none in (("min", -_NO_Q_LIMIT), ("max", _NO_Q_LIMIT))
        )

    def _fixed_demand(self) -> Complexes:
        net, motor = self._net, self._net.motor
        shaft = numbers(motor, "pn_mech_mw") * numbers(motor, "loading_percent")
        drawn = shaft / numbers(motor, "efficiency_percent") * numbers(motor, "scaling")
        tangent = np.sqrt(numbers(motor, "cos_phi") ** -2.0 - 1)
        total = self._by_bus("motor", drawn + 1j * np.abs(drawn) * tangent)
        for name in ("ward", "xward"):
            total += self._by_bus(name, self._power(name, "ps_mw", "qs_mvar"))
        for name, sign in (("asymmetric_load", 1), ("asymmetric_sgen", -1)):
            power = sum(self._power(name, f"p_{phase}_mw", f"q_{phase}_mvar") for phase in "abc")
            total += self._by_bus(name, sign * power * numbers(net[name], "scaling"))
        return total

    def _expose(self, tables: Sequence[str] | dict[str, int], **columns: str) -> None:
        for cell, column in columns.items():
            self.cells[cell] = np.empty(0)
            for name in tables:
                self.places[name, column] = cell, len(self.cells[cell])
                self.cells[cell] = np.append(self.cells[cell], numbers(self._net[name], column))

    def _padded(self, rest: float, *first: Floats) -> Floats:
        known = np.concatenate(first)
        return np.append(known, np.full(self._machines - len(known), rest))

    def _bus(self, table: str, column: str = "bus") -> Ints:
        positions: Ints = self._net.bus.index.get_indexer(self._net[table][column])
        if (positions < 0).any():
            raise UnmodelledError(f"a {table} on a bus that does not exist")
        return positions

    def _power(self, table: str, p: str, q: str) -> Any:
        return numbers(self._net[table], p) + 1j * numbers(self._net[table], q)

    def _by_bus(self, table: str, power: Any) -> Complexes:
        live = power * numbers(self._net[table], "in_service")
        total: Complexes = sum_at(self._bus(table), live, self._buses)
        return total
