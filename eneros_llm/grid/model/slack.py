"""Which generator takes over when one that serves as the slack is lost or cut off.

The island with most of the load goes on with its largest `gen` as the slack, if its units can
cover its demand. Parts of the file that only DC lines join are each judged by themselves.
"""

import copy
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache

import numpy as np
import pandapower as pp
from scipy.sparse import csgraph, csr_matrix

from eneros_llm.domain import Ref
from eneros_llm.grid.model.kernel.arrays import Flags, Ints
from eneros_llm.grid.model.kernel.devices import link_outputs
from eneros_llm.grid.model.power_flow import Values
from eneros_llm.grid.tables.columns import TERMINALS, Floats, demand_mw, numbers

_NO_LIMIT_MW = 1e9
"""What pandapower writes for a power that has no limit."""
_REMEMBERED_SWITCHINGS = 64
_COLUMNS = {"p_mw": 0, "scaling": 1, "in_service": 1, "max_p_mw": np.nan, "slack": 0}
"""Those that are read, with what a blank stands for."""

Columns = Mapping[tuple[str, str], Floats]


def slack_units(net: pp.pandapowerNet) -> frozenset[Ref]:
    """The slacks that are generators: each slack `gen`, and each `ext_grid` with a cost and a
    power limit. Any other `ext_grid` is an infeed from a larger grid."""
    costs = (net.poly_cost, net.pwl_cost)
    priced = [index for cost in costs for index in cost.element[cost.et == "ext_grid"]]
    limited = numbers(net.ext_grid, "max_p_mw") < _NO_LIMIT_MW
    rows = {"ext_grid": limited & net.ext_grid.index.isin(priced), "gen": net.gen.slack.eq(True)}
    return frozenset(Ref(name, index) for name in rows for index in net[name].index[rows[name]])


class Takeover:
    """Chooses the acting slacks. It works on arrays, as it is asked in every simulation."""

    def __init__(
        self,
        net: pp.pandapowerNet,
        links: Sequence[tuple[Ref, Ref, Ref | None]],
        sources: Collection[Ref],
        normally_open: frozenset[Ref],
    ) -> None:
        self._buses, self._sources = len(net.bus), len(sources)
        self._systems: list[Flags] = []
        """By bus, each island of the file that has a generator for a slack."""
        units = slack_units(net) - normally_open
        if not (units and len(net.gen)):
            return
        node = {Ref("bus", index): row for row, index in enumerate(net.bus.index)}
        for ref in (*sources, *(end for link in links for end in link[:2])):
            node.setdefault(ref, len(node))
        self._source_nodes = [node[source] for source in sources]
        # Each link keeps its slot in the graph, as a loop while it is open.
        links = sorted(links, key=lambda link: node[link[0]])
        self._ends = np.array([(node[a], node[b]) for a, b, _ in links], np.int32).reshape(-1, 2).T
        starts = np.searchsorted(self._ends[0], np.arange(len(node) + 1))
        self._graph = csr_matrix((np.ones(len(links)), self._ends[1], starts), (len(node),) * 2)
        self._links_of: dict[Ref | None, list[int]] = {}
        for row, link in enumerate(links):
            for part in link:
                self._links_of.setdefault(part, []).append(row)
        self._devices = {device for *_, device in links}
        self._islands = lru_cache(_REMEMBERED_SWITCHINGS)(self._find_islands)
        self._read_tables(net)
        island = self._island_labels(normally_open)
        own = sorted({int(island[node[unit]]) for unit in units})
        self._systems = [island[: self._buses] == label for label in own]

    def with_units_of(self, net: pp.pandapowerNet) -> "Takeover":
        """Returns the chooser for a grid that differs only by more loads and static generators."""
        twin = copy.copy(self)
        if self._systems:
            Takeover._read_tables(twin, net)
        return twin

    def slacks(self, opened: frozenset[Ref], values: Values) -> tuple[Ref, ...]:
        """The generators that act in place of a slack, with those devices open."""
        if not self._systems:
            return ()
        out = {
            ref
            for (ref, column), value in values.items()
            if column == "in_service" and not value and ref.element in ("bus", *TERMINALS)
        }
        island, fed = self._islands(opened | (out - self._devices))
        at = island[self._bus["gen"]]
        if fed[at].all():
            return ()
        cells, largest = self._columns_with(values), {}
        size_mw, demand = self._sizes_mw(cells), self._demand_mw(cells)
        fed = fed.copy()
        fed[at[(cells["gen", "slack"] * self._running(cells) > 0)]] = True
        for system in self._systems:
            load_mw = np.bincount(island, np.fmax(demand, 0) * system, len(fed))
            main = np.lexsort((fed, load_mw))[-1]
            sizes = np.where(at == main, size_mw, 0)
            if not fed[main] and load_mw[main] > 0 and sizes.max() > 0:
                largest[main] = Ref("gen", int(self._net.gen.index[sizes.argmax()]))
        while largest:  # an island that goes dark blocks its DC lines, which another may need
            live = (fed | np.isin(range(len(fed)), list(largest)))[island]
            spare_mw = np.bincount(island, self._supply_mw(cells, size_mw, live) - demand)
            if (spare_mw[list(largest)] >= 0).all():
                break
            largest = {main: gen for main, gen in largest.items() if spare_mw[main] >= 0}
        return tuple(sorted(largest.values()))

    def bus_of(self, gen: Ref) -> Ref:
        """The bus of a generator that has taken over."""
        return Ref("bus", int(self._net.bus.index[self._bus["gen"][self._row[gen]]]))

    def may_move_slack(self, dead: Flags, bus_demand_mw: Floats) -> Flags:
        """For each row of buses that the file's sources do not reach, whether they have so much
        of the load that one of their islands might have the most."""
        load_mw = np.reshape(self._systems, (-1, self._buses)) * np.fmax(bus_demand_mw, 0)
        could_have_most = dead @ load_mw.T * (self._sources + 1) > load_mw.sum(axis=1)
        return np.asarray(could_have_most.any(axis=1))

    def _read_tables(self, net: pp.pandapowerNet) -> None:
        self._net, names = net, ("load", "gen", "sgen", "storage", "dcline")
        self._cells = {
            (name, column): numbers(net[name], column, blank)
            for name in names
            for column, blank in _COLUMNS.items()
        }
        self._row = {Ref(n, index): row for n in names for row, index in enumerate(net[n].index)}
        self._bus: dict[str, Ints] = {n: net.bus.index.get_indexer(net[n].bus) for n in names[:-1]}
        self._bus["dcline"] = net.bus.index.get_indexer([*net.dcline.to_bus, *net.dcline.from_bus])
        self._link_losses = [numbers(net.dcline, loss, 0) for loss in ("loss_percent", "loss_mw")]
        self._rated_mva = numbers(net.gen, "sn_mva")
        self._is_filed_slack = self._cells["gen", "slack"] > 0
        self._other_demand_mw = np.zeros(self._buses)
        for (name, index), mw in demand_mw(net).items():
            if name != "load":
                self._other_demand_mw[net.bus.index.get_loc(net[name].bus.at[index])] += mw

    def _island_labels(self, gone: frozenset[Ref]) -> Ints:
        """Returns each node's island, with the devices and nodes in `gone` open or out."""
        kept = np.ones(self._ends.shape[1], bool)
        kept[[row for ref in gone for row in self._links_of.get(ref, ())]] = False
        graph = copy.copy(self._graph)
        graph.indices = np.where(kept, self._ends[1], self._ends[0])
        return np.asarray(csgraph.connected_components(graph, directed=False)[1], np.intp)

    def _find_islands(self, gone: frozenset[Ref]) -> tuple[Ints, Flags]:
        """Returns each bus's island, and whether one of the file's sources feeds each island."""
        island = self._island_labels(gone)
        fed = np.zeros(island.max() + 1, bool)
        fed[island[self._source_nodes]] = True
        return island[: self._buses], fed

    def _columns_with(self, values: Values) -> Columns:
        cells = {name: column.copy() for name, column in self._cells.items()}
        for (ref, column), value in values.items():
            if (ref.element, column) in cells:
                cells[ref.element, column][self._row[ref]] = value
        return cells

    def _running(self, cells: Columns) -> Flags:
        """Which `gen`s run, apart from the file's slacks, which are sources."""
        return (cells["gen", "in_service"] > 0) & ~self._is_filed_slack

    def _sizes_mw(self, cells: Columns) -> Floats:
        """The most that each running `gen` can give: its limit, its rating, or else its output."""
        limit_mw, scaling = cells["gen", "max_p_mw"], cells["gen", "scaling"]
        size_mw = np.where(self._rated_mva > 0, self._rated_mva, cells["gen", "p_mw"] * scaling)
        size_mw = np.where(limit_mw < _NO_LIMIT_MW, limit_mw, size_mw)
        return np.where(self._running(cells) & (scaling > 0), size_mw, 0)

    def _demand_mw(self, cells: Columns) -> Floats:
        return self._other_demand_mw + self._by_bus("load", _power_mw(cells, "load"))

    def _supply_mw(self, cells: Columns, size_mw: Floats, live: Flags) -> Floats:
        """Sums supply by bus: each `gen` at its most, other units and DC lines as they run."""
        links = link_outputs(cells["dcline", "p_mw"], *self._link_losses)
        links *= live[self._bus["dcline"]].reshape(2, -1).all(axis=0)
        given = {
            "gen": size_mw,
            "sgen": _power_mw(cells, "sgen"),
            "storage": -_power_mw(cells, "storage"),
            "dcline": (links * cells["dcline", "in_service"]).ravel(),
        }
        return np.asarray(sum(self._by_bus(name, mw) for name, mw in given.items()))

    def _by_bus(self, name: str, mw: Floats) -> Floats:
        return np.bincount(self._bus[name], mw, self._buses).astype(float)


def _power_mw(cells: Columns, name: str) -> Floats:
    return cells[name, "p_mw"] * cells[name, "scaling"] * cells[name, "in_service"]
