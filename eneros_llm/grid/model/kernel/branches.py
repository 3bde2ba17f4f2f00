"""Every branch as a two-port. The admittances come from pandapower's own builders."""

from functools import lru_cache
from typing import Any

import numpy as np
import pandapower as pp
from pandapower.auxiliary import _select_is_elements_numba
from pandapower.build_branch import _build_branch_ppc
from pandapower.build_bus import _build_bus_ppc
from pandapower.pd2ppc import _init_ppc
from pandapower.pypower.idx_brch import BR_STATUS, BR_X, F_BUS, SHIFT, T_BUS, TAP
from pandapower.pypower.idx_bus import BASE_KV
from pandapower.pypower.makeYbus import branch_vectors

from eneros_llm.domain import Ref
from eneros_llm.grid.model.kernel.arrays import Complexes, Flags, Ints, UnmodelledError
from eneros_llm.grid.model.tap_models import with_true_taps
from eneros_llm.grid.tables.columns import SWITCHED, Floats, numbers
from eneros_llm.grid.tables.numbering import compacted

_TAPPED = ("trafo", "trafo3w")
_REMEMBERED_TAPS = 64


class Branches:
    """All branches, in arrays of shape (2, branches): from and to, so `[::-1]` is the far end.

    A three-winding transformer is three branches around a star bus, an extended ward is a branch
    to a bus of its own, and so is a bus switch that has an impedance.
    """

    def __init__(self, net: pp.pandapowerNet, options: dict[str, Any]) -> None:
        self._net, self._options = net, options
        self._resistive = ((net.switch.et == "b") & (net.switch.z_ohm > 0)).to_numpy()
        ppc, lookups = self._build({})
        self.filed = _two_ports(ppc["branch"])
        self.bus: Ints = ppc["branch"][:, [F_BUS, T_BUS]].T.astype(np.intp, order="C")
        self.base_kv: Floats = ppc["bus"][:, BASE_KV]
        self.ward_buses: Ints = lookups["bus"][lookups["aux"].get("xward", [])]
        self.count = self.bus.shape[1]
        self.span = {name: slice(*ends) for name, ends in lookups["branch"].items()}
        self._number_elements(net)
        self._place_switches(net)
        self._at_tap = lru_cache(_REMEMBERED_TAPS)(self._compile_tap)

    def of(self, table: str) -> Flags:
        mask = np.zeros(self.count, bool)
        mask[self.span.get(table, slice(0))] = True
        return mask

    def two_ports(self, tap: Floats) -> Complexes:
        """Returns rows of own and of mutual admittance at each end, of 1 / x and of phase shift."""
        if tap is self.tap:
            return self.filed
        ports, position = self.filed.copy(), tap[self.owner]
        moved = ~np.isnan(position) & (position != self.tap[self.owner])
        if np.isnan(self.tap[self.owner][moved]).any():
            raise UnmodelledError("a tap that is blank in the file")
        for notch in set(position[moved].tolist()):
            there = moved & (position == notch)
            ports[:, there] = self._at_tap(notch)[:, there]
        return ports

    def _number_elements(self, net: pp.pandapowerNet) -> None:
        self.offset: dict[str, int] = {}
        """Where each table starts among the elements that own branches."""
        self.owner: Ints = np.zeros(self.count, np.intp)
        self.first: dict[Ref, int] = {}
        """An element's branch, or the first of its three."""
        columns: list[Floats] = [np.empty((3, 0))]
        for name, span in self.span.items():
            table = net[name][self._resistive] if name == "switch" else net[name]
            self.offset[name] = sum(block.shape[1] for block in columns)
            self.owner[span] = self.offset[name] + np.arange(span.stop - span.start) % len(table)
            self.first |= {Ref(name, index): span.start + n for n, index in enumerate(table.index)}
            flags, tap = numbers(table, "in_service", 1), numbers(table, "tap_pos")
            columns.append(np.array([flags, numbers(table, "parallel", 1), tap]))
        self.in_service, self.parallel, self.tap = np.hstack(columns)

    def _place_switches(self, net: pp.pandapowerNet) -> None:
        """Pairs each switch with the branch ends that it opens, as positions in flat arrays."""
        table, pairs = net.switch, []
        buses = net.bus.index.get_indexer(table.bus).tolist()
        rows = zip(table.index, table.et, table.element, buses, strict=True)
        for row, (index, code, element, bus) in enumerate(rows):
            if self._resistive[row]:
                branch = self.first[Ref("switch", index)]
                pairs += [(row, branch), (row, branch + self.count)]
            elif code != "b":
                first, more = self.first[Ref(SWITCHED[code], element)], len(net.trafo3w)
                ends = [first, first + self.count + more, first + self.count + 2 * more]
                ends = ends if code == "t3" else [first, first + self.count]
                pairs.append((row, next(end for end in ends if self.bus.flat[end] == bus)))
        self.switch, self.switched_end = np.array(pairs, np.intp).reshape(-1, 2).T

    def _compile_tap(self, notch: float) -> Complexes:
        """All branches with every tap at one position: one call serves every transformer."""
        tables = {name: self._net[name].copy() for name in _TAPPED}
        for table in tables.values():
            table["tap_pos"] = np.where(np.isnan(numbers(table, "tap_pos")), np.nan, notch)
        try:
            return _two_ports(self._build(tables)[0]["branch"])
        except (ArithmeticError, UserWarning, ValueError) as error:
            raise UnmodelledError(f"a tap at {notch:g}") from error

    def _build(self, tables: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """pandapower's matrices for the grid with every bus in service and none fused."""
        net = pp.pandapowerNet(
            {
                **self._net,
                **tables,
                "bus": self._net.bus.assign(in_service=True),
                "switch": self._net.switch.assign(closed=self._resistive),
                "_options": self._options,
                "_pd2ppc_lookups": {},
            }
        )
        net = compacted(with_true_taps(net))
        net["_is_elements"] = _select_is_elements_numba(net)
        ppc = _init_ppc(net, mode="pf")
        _build_bus_ppc(net, ppc)
        _build_branch_ppc(net, ppc)
        return ppc, net["_pd2ppc_lookups"]


def _two_ports(branch: Floats) -> Complexes:
    branch[:, BR_STATUS] = 1
    y_tt, y_ff, y_ft, y_tf = branch_vectors(branch, len(branch))
    reactance = branch[:, BR_X] * np.where(branch[:, TAP] == 0, 1, branch[:, TAP])
    susceptance = np.divide(1, reactance, out=np.abs(y_ft), where=reactance != 0)
    ports = np.array([y_ff, y_tt, y_ft, y_tf, susceptance, np.radians(branch[:, SHIFT])])
    if not np.isfinite(ports).all():
        raise UnmodelledError("a branch with a blank parameter")
    return ports
