"""A grid as its file describes it: everything that no operation can change."""

import copy
import logging
import threading
from collections import OrderedDict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandapower as pp
import pandas as pd

from eneros_llm.concurrency.lazy import lazy
from eneros_llm.concurrency.quiet import quietly
from eneros_llm.domain import InputError, Ref, suggest
from eneros_llm.grid.model.areas import Areas
from eneros_llm.grid.model.kernel import KernelCase, Model, UnmodelledError
from eneros_llm.grid.model.limits import Limits
from eneros_llm.grid.model.power_flow import Flow, Solver, Values, run_power_flow, write_cells
from eneros_llm.grid.model.topology import Topology
from eneros_llm.grid.model.wiring import Wiring
from eneros_llm.grid.tables.columns import AT_A_BUS, ELEMENTS, demand_mw, fingerprint
from eneros_llm.grid.tables.integrity import require_sound
from eneros_llm.i18n import Text, listed

log = logging.getLogger("eneros_llm.grid.network")  # the name that the manual gives

_REMEMBERED_READINGS, _MOST_FLOWS = 200_000, 48


class Network:
    """A grid's tables, wiring and limits. It takes `net` over: the caller must not change it."""

    def __init__(self, net: pp.pandapowerNet) -> None:
        self.filed = net
        """The file's tables themselves, which must only be read."""
        _build_lookups(net)
        try:
            require_sound(net)
            self.wiring = Wiring(net)
            self.limits = Limits(net)
            self.demand_mw = demand_mw(net)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError(
                "The grid's tables are not as pandapower defines them: {error!s:.200}. "
                "pandapower.diagnostic may show the row to mend.",
                error=error,
            ) from None
        self.bus_of = {
            Ref(table, index): Ref("bus", int(bus))
            for table in AT_A_BUS
            for index, bus in net[table].bus.items()
        }
        self.bus_row = {Ref("bus", index): row for row, index in enumerate(net.bus.index)}
        """A bus's place in its table, and so among the readings."""
        self.bus_demand_mw = np.zeros(len(net.bus))
        for consumer, mw in self.demand_mw.items():
            self.bus_demand_mw[self.bus_row[self.bus_of[consumer]]] += mw
        self._begin()

    def _begin(self) -> None:
        """Makes the parts that remember answers, which no two networks may share."""
        self.normal = Topology(self.wiring, self.wiring.normally_open)
        self.areas = Areas(self.normal, self.filed.bus, self.bus_of, self.require)
        self._known: set[tuple[Ref, str | None]] = set()
        self._columns: dict[tuple[str, str], dict[int, Any]] = {}
        self._rows: dict[Ref, dict[str, Any]] = {}
        self.solver = Solver(self.filed, self.limits)
        self._flows: OrderedDict[Hashable, Flow] = OrderedDict()
        self._lock = threading.Lock()

    def with_cells(self, values: Values) -> "Network":
        """Builds the network of a file that has other values in some cells."""
        net = copy.deepcopy(self.filed)
        write_cells(net, values)
        return Network(net)

    def with_units(self, table: str, units: Sequence[tuple[Ref, float, float]]) -> "Network":
        """Returns the network with more loads or static generators, and builds nothing else again.

        Each unit is a bus, MW and Mvar. They take the ids that follow the table's highest.
        """
        twin, had = copy.copy(self), len(self.filed[table])
        twin.filed = net = pp.pandapowerNet({**self.filed, table: self.filed[table].copy()})
        buses, p_mw, q_mvar = zip(*units, strict=True)
        create = pp.create_loads if table == "load" else pp.create_sgens
        with quietly():
            create(net, [bus.index for bus in buses], list(p_mw), list(q_mvar))
        _build_lookups(net)
        added = [Ref(table, index) for index in net[table].index[had:]]
        twin.bus_of = self.bus_of | dict(zip(added, buses, strict=True))
        if table == "load":
            twin.demand_mw = self.demand_mw | dict(zip(added, p_mw, strict=True))
            twin.bus_demand_mw = self.bus_demand_mw.copy()
            np.add.at(twin.bus_demand_mw, [self.bus_row[bus] for bus in buses], p_mw)
        twin.wiring = copy.copy(self.wiring)
        twin.wiring.takeover = self.wiring.takeover.with_units_of(net)
        Network._begin(twin)
        for remembered in ("fingerprint", "consumers_at"):
            vars(twin).pop(remembered, None)
        vars(twin)["kernel"] = self.kernel and self.kernel.with_units_of(net)
        return twin

    @lazy
    def kernel(self) -> KernelCase | None:
        """The file's state, compiled. None where the kernel cannot match pandapower on it."""
        plain = self.solve_plainly({}, self.normal)
        try:
            with quietly():
                case = KernelCase.of(Model(self.filed, self.solver.options))
                self._require_agreement(case, plain)
        except Exception as error:  # whatever the cause, pandapower still gives the answer
            log.info("pandapower solves this grid, as the kernel does not model it: %s", error)
            return None
        return case

    def _require_agreement(self, case: KernelCase, plain: Flow) -> None:
        solution, buses = case.solution(), self.limits.blocks["bus", "vm_pu"]
        agrees = plain.converged == bool(solution)
        if agrees and solution:
            ours, theirs = solution[0], plain.readings
            agrees = not (np.abs(ours - theirs) > self.limits.tolerance / 10).any()
            agrees &= np.allclose(ours[buses], theirs[buses], rtol=0, atol=1e-6, equal_nan=True)
        if not agrees:
            raise UnmodelledError("its solution differs from pandapower's")

    @lazy
    def fingerprint(self) -> str:
        return fingerprint(self.filed)

    def require(self, ref: Ref, column: str | None = None) -> None:
        """Raise an InputError unless the element, and the column if one is given, exist."""
        if (ref, column) in self._known:
            return
        table = self._table(ref.element)
        if ref.index not in table.index:
            nearest = sorted(table.index, key=lambda index: abs(index - ref.index))[:5]
            ids, infeed = listed(sorted(nearest)), Ref("ext_grid", ref.index)
            known = Text("The nearest ids are {ids}", ids=ids) if ids else Text("It has none")
            if ref.element == "gen" and ref.index in self._table("ext_grid").index:
                known = Text("{known}, and there is an infeed {ref}", known=known, ref=str(infeed))
            raise InputError("The grid has no {ref}. {known}.", ref=ref, known=known)
        if column is not None and column not in table:
            hint = suggest(column, map(str, table.columns))
            raise InputError(
                "A {element} has no field {column!r:.60}. {hint}",
                element=ref.element,
                column=column,
                hint=hint,
            )
        self._known.add((ref, column))

    def nodes_of(self, ref: Ref) -> list[Ref]:
        """Returns an element's nodes in the wiring: itself, its bus, or both of its sides."""
        if ref.element == "dcline":
            return [Ref("bus", int(self.cell(ref, end))) for end in ("from_bus", "to_bus")]
        if ref.element == "switch":
            return [n for link in self.wiring.through(ref) for n in (link.a, link.b)]
        return [self.bus_of.get(ref, ref)]

    def follows_a_profile(self, ref: Ref) -> bool:
        """Whether a replay sets its power. A controllable unit is left to the agents."""
        return bool(self.cell(ref, "profile")) and not self.cell(ref, "controllable")

    @lazy
    def stores(self) -> list[Ref]:
        """The storage units whose charge is tracked: it is stated, and no profile drives them."""
        return [
            ref
            for ref in (Ref("storage", index) for index in self.filed.storage.index)
            if self.cell(ref, "soc_percent") is not None and self.cell(ref, "max_e_mwh")
            if not self.follows_a_profile(ref)
        ]

    def customers(self, consumers: Iterable[Ref]) -> int:
        """Counts the customers of consumers: each one's `customers` cell, or else 1."""
        counts = (self.cell(consumer, "customers") for consumer in consumers)
        return sum(1 if count is None else int(count) for count in counts)

    @lazy
    def manual_devices(self) -> frozenset[Ref]:
        """The switching devices that a crew must go to."""
        return frozenset(device for device in self.wiring.kinds if not self.is_remote(device))

    @lazy
    def consumers_at(self) -> dict[Ref, list[Ref]]:
        at_bus: dict[Ref, list[Ref]] = {}
        for consumer in self.demand_mw:
            at_bus.setdefault(self.bus_of[consumer], []).append(consumer)
        return at_bus

    @lazy
    def converter_buses(self) -> frozenset[Ref]:
        """The buses of DC lines, extended wards and compensators, which no table sums alike."""
        links = self.filed.dcline
        ends = {Ref("bus", int(bus)) for bus in (*links.from_bus, *links.to_bus)}
        return frozenset(
            ends.union(b for r, b in self.bus_of.items() if r.element in ("xward", "svc", "ssc"))
        )

    def is_remote(self, device: Ref) -> bool:
        """Whether the control room operates a device, as it does unless `remote` is false."""
        return self.cell(device, "remote") in (None, True)

    @lazy
    def fault_ratings(self) -> dict[Ref, tuple[Ref, float]]:
        """By bus, the switch or the bus itself with the lowest `max_ikss_ka`, and that rating."""
        rated = [
            (float(ka), Ref(name, index))
            for name in ("bus", "switch")
            for index, ka in self.filed[name].get("max_ikss_ka", pd.Series()).dropna().items()
            if ka > 0
        ]
        return {
            bus: (gear, ka)
            for ka, gear in sorted(rated, reverse=True)
            for bus in self.nodes_of(gear)
            if bus.element == "bus"
        }

    def efficiency(self, store: Ref) -> float:
        """A store's efficiency each way, from 0 to 1. SimBench gives its percent as a fraction."""
        given = float(self.cell(store, "efficiency_percent") or 100)
        return min(given if given <= 1 else given / 100, 1)

    def cell(self, ref: Ref, column: str) -> Any:
        """The file's value, or None where it is blank or missing."""
        if (cells := self._columns.get((ref.element, column))) is None:
            given = self.filed[ref.element].get(column, pd.Series()).dropna()
            plain = (
                each.item() if isinstance(each, np.generic) else each for each in given.tolist()
            )
            cells = self._columns[ref.element, column] = dict(zip(given.index, plain, strict=True))
        return cells.get(ref.index)

    def row(self, ref: Ref) -> Mapping[str, Any]:
        """The file's cells of an element, without those that are blank."""
        if (row := self._rows.get(ref)) is None:
            self.require(ref)
            cells = ((column, self.cell(ref, column)) for column in self.filed[ref.element])
            row = self._rows[ref] = {column: cell for column, cell in cells if cell is not None}
        return row

    def table(self, element: str, values: Values) -> pd.DataFrame:
        table = self._table(element).copy()
        write_cells({element: table}, {c: v for c, v in values.items() if c[0].element == element})
        return table

    def export(self, values: Values) -> pp.pandapowerNet:
        net = copy.deepcopy(self.filed)
        write_cells(net, values)
        run_power_flow(net)
        return net

    def solve_plainly(self, values: Values, topology: Topology, *, q_limits: bool = False) -> Flow:
        """Solves with pandapower, cached by what is live: dead switching changes no equation."""
        live = topology.live
        key = (
            q_limits,
            frozenset(
                (cell, value)
                for cell, value in values.items()
                if cell[1] != "soc_percent"
                if cell[1] != "closed"
                or any(k.a in live or k.b in live for k in self.wiring.through(cell[0]))
            ),
        )
        with self._lock:
            flow = self._flows.pop(key, None)
        flow = flow or self.solver.solve(values, q_limits)
        with self._lock:
            self._flows[key] = flow
            if len(self._flows) > min(8 + _REMEMBERED_READINGS // len(flow.readings), _MOST_FLOWS):
                self._flows.popitem(last=False)
        return flow

    def _table(self, element: str) -> pd.DataFrame:
        if element not in ELEMENTS:
            raise InputError(
                "No kind of element is called {element!r:.60}. {hint}",
                element=element,
                hint=suggest(element, ELEMENTS),
            )
        return self.filed[element]


def _build_lookups(net: pp.pandapowerNet) -> None:
    """pandas fills an index's hash table on first use, and other threads may find it empty."""
    for table in net.values():
        if isinstance(table, pd.DataFrame) and not table.empty:
            table.index.get_loc(table.index[0])
            table.columns.get_loc(table.columns[0])
