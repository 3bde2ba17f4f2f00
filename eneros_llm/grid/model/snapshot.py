"""The grid at one time. Applying changes gives a new snapshot."""

import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from types import MappingProxyType
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import numpy as np
import pandapower as pp
import pandas as pd

from eneros_llm.concurrency import on_worker_sync, preemption_point
from eneros_llm.concurrency.lazy import lazy
from eneros_llm.domain import Change, Margins, Ref, Status, Violation, checked
from eneros_llm.grid.model.fault_location import Location, locate
from eneros_llm.grid.model.kernel import KernelCase, UnmodelledError
from eneros_llm.grid.model.network import Network
from eneros_llm.grid.model.power_flow import DIVERGES, Flow, Values
from eneros_llm.grid.model.topology import Topology
from eneros_llm.grid.model.wiring import switching
from eneros_llm.grid.tables.columns import TERMINALS, Floats
from eneros_llm.i18n import Text, joined

T = TypeVar("T")

_SHEDDING = ("scaling", "in_service")
_SOLVED = ("case", "flow", "held")
_in_use: WeakValueDictionary[tuple[int, int], "Snapshot"] = WeakValueDictionary()
"""The snapshots that somebody still holds, by the ids of their network and their status.

A snapshot keeps both alive, so neither id can pass to another object while it is listed.
"""


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The grid at one time. It never changes, and is solved when its `flow` is first read."""

    network: Network = field(repr=False)
    topology: Topology = field(repr=False)
    values: Values = field(default_factory=lambda: MappingProxyType({}))
    status: Status = field(default_factory=Status, repr=False)
    locations: tuple[Location, ...] = field(default=(), repr=False)
    faulted: frozenset[Ref] = frozenset()
    """The nodes that must be taken to hold a fault."""
    baseline: "Snapshot | None" = field(default=None, repr=False)
    """The last state with no unrepaired fault and nothing taken out, until all is back."""
    plain: bool = False
    """Whether plain pandapower solves it, and all that is derived from it, and not the kernel."""
    origin: "Snapshot | None" = field(default=None, repr=False)
    """The snapshot that this one was simulated from, whose solution the kernel starts at."""
    moved: Values = field(default_factory=dict, repr=False)
    """The cells that were set since `origin`."""

    @classmethod
    def of(cls, network: Network, status: Status | None = None) -> "Snapshot":
        status = status or Status()
        if known := _in_use.get(key := (id(network), id(status))):
            return known
        filed = cls(network, network.normal)
        grid = filed.apply(status.values)
        locations = tuple(locate(network.wiring, trip, grid.values) for trip in status.trips)
        baseline = None
        if status.baseline is not None:
            then = Status(marks=status.baseline_marks, demand=status.demand)
            baseline = replace(filed.apply(status.baseline), status=then)
        _in_use[key] = grid = replace(
            grid,
            origin=None,
            moved={},
            status=status,
            locations=locations,
            faulted=network.wiring.zone(status.reported).union(*(each.nodes for each in locations)),
            baseline=baseline,
        )
        return grid

    @property
    def revision(self) -> int:
        """The ledger's revision that this snapshot shows, or was simulated from."""
        return self.status.revision

    def as_status(self) -> Status:
        """Returns the status from which `of` would make this snapshot, with simulated changes."""
        values = tuple(Change.of(*cell, value) for cell, value in self.values.items())
        return self.status.model_copy(update={"values": values})

    def apply(self, changes: Iterable[Change]) -> "Snapshot":
        """The grid as it would be after the changes. Nothing is checked, and nothing moves."""
        values, moved, opened = {**self.values}, dict(self.moved), set(self.topology.open)
        out, filed = self.topology.out, self.network.cell
        for change in changes:
            cell = (ref := change.ref), change.field
            values[cell] = moved[cell] = value = change.value
            if value == filed(*cell):
                del values[cell]
            if not change.is_switching:
                continue
            if ref in self.network.wiring.kinds:
                (opened.discard if value else opened.add)(ref)
            elif ref.element in ("bus", *TERMINALS):
                out = out - {ref} if value else out | {ref}
        origin, frozen, was = self.origin or self, MappingProxyType(values), self.topology
        now_open = was.open if opened == was.open else frozenset(opened)
        topology = Topology(was.wiring, now_open, frozen, out)
        is_switched = now_open is not was.open or out != was.out
        if not is_switched and topology.acting_slacks == was.acting_slacks:
            topology = was
        return replace(self, values=frozen, topology=topology, origin=origin, moved=moved)

    def topology_with(self, opened: frozenset[Ref]) -> Topology:
        """Returns the topology with the `opened` devices open, and all others closed."""
        return Topology(self.network.wiring, opened, self.values, self.topology.out)

    @property
    def solved_values(self) -> Values:
        """The values that the solvers get: `values`, with each acting slack marked as a slack."""
        acting = {(gen, "slack"): True for gen in self.topology.acting_slacks}
        return {**self.values, **acting} if acting else self.values

    @checked
    def value(self, element: Ref | str, column: str, default: Any = None) -> Any:
        """One cell of the grid's tables, such as `value("gen:1", "p_mw")`.

        Args:
            element: An id, such as `gen:1`.
            column: pandapower's name for the column.
            default: What a blank cell or a missing column gives.

        Raises:
            InputError: The grid has no such element.
        """
        self.network.require(ref := Ref.parse(element))
        return self._cell(ref, column, default)

    def _cell(self, ref: Ref, column: str, default: Any = None) -> Any:
        if (value := self.values.get((ref, column))) is None:
            value = self.network.cell(ref, column)
        return default if value is None else value

    def row(self, ref: Ref) -> Mapping[str, Any]:
        """All of an element's cells that are not blank. It pays when many elements are read."""
        filed, changed = self.network.row(ref), self._changed_cells.get(ref)
        return {**filed, **changed} if changed else filed

    @lazy
    def _changed_cells(self) -> dict[Ref, dict[str, float]]:
        rows: dict[Ref, dict[str, float]] = {}
        for (ref, column), value in self.values.items():
            rows.setdefault(ref, {})[column] = value
        return rows

    def derived(self, function: Callable[["Snapshot"], T]) -> T:
        """The result of a pure function of this snapshot. It is kept, so it must only be read."""
        if function not in self._derived:
            self._derived[function] = function(self)
        result: T = self._derived[function]
        return result

    @lazy
    def _derived(self) -> dict[object, Any]:
        return {}

    def available_mw(self, unit: Ref) -> float:
        """The MW that a renewable unit could give now: as its profile offers, or as filed."""
        filed = max(self.network.cell(unit, "p_mw") or 0, self._cell(unit, "p_mw", 0))
        return float(self.offered.get(unit, filed) * self._cell(unit, "scaling", 1))

    @lazy
    def offered(self) -> dict[Ref, float]:
        """The MW that each unit's profile offers now, from `status.available`."""
        return {change.ref: change.value for change in self.status.available}

    @lazy
    def profiled(self) -> frozenset[Ref]:
        """`status.profiled`, as a set."""
        return frozenset(self.status.profiled)

    def follows_a_profile(self, unit: Ref) -> bool:
        """Whether a replay sets its power, from the grid's profiles or from the site's files."""
        return unit in self.profiled or self.network.follows_a_profile(unit)

    def normal_scaling(self, load: Ref) -> float:
        """A load's scaling with nothing shed: as filed, or 1 where a profile has lifted a 0."""
        return float(self.network.cell(load, "scaling") or load in self.profiled)

    def output(self, element: Ref, field: str = "p_mw") -> float:
        """An element's power in its table's sign: the solved one where there is one."""
        row = self.network.limits.row_of.get((element, field))
        if row is not None and not math.isnan(solved := self.flow.readings.item(row)):
            return solved
        return float(self._cell(element, field, 0) * self._cell(element, "scaling", 1))

    @checked
    def table(self, element: str) -> pd.DataFrame:
        """A copy of one of pandapower's tables, with this snapshot's values.

        Args:
            element: The table's name, such as `line`.

        Raises:
            InputError: No table has that name.
        """
        return self.network.table(element, self.solved_values)

    def export(self) -> pp.pandapowerNet:
        """A solved copy of the whole grid."""
        return on_worker_sync(partial(self.network.export, self.solved_values))

    @lazy
    def case(self) -> KernelCase | None:
        """The kernel's arrays for this state, if it models all of it."""
        with suppress(UnmodelledError):
            origin, acting = self.origin, self.topology.acting_slacks
            if origin and origin.topology.acting_slacks == acting and origin.case:
                return origin.case.changed(self.moved)
            if self.network.kernel:
                return self.network.kernel.changed(self.solved_values)
        return None

    @lazy
    def flow(self) -> Flow:
        return on_worker_sync(self._solve, brief=True)

    @lazy
    def held(self) -> Flow:
        """The flow with each unit's reactive limits held, as `runpp(enforce_q_lims=True)` holds
        them. It is `flow` itself if no unit would pass its limit, or if `flow` has no solution."""
        flow = self.flow
        return on_worker_sync(self._solve_held, brief=True) if flow.converged else flow

    def _solve(self) -> Flow:
        preemption_point()
        if not self.plain and self.case:
            with suppress(UnmodelledError):
                return self._flow_of(self.case)
        return self.network.solve_plainly(self.solved_values, self.topology)

    def _solve_held(self) -> Flow:
        if not self.plain and self.case:
            with suppress(UnmodelledError):
                held = self.case.held()
                return self.flow if held is self.case else self._flow_of(held, q_limits=True)
        if not self.flow.passes_q_limits:
            return self.flow
        preemption_point()
        return self.network.solve_plainly(self.solved_values, self.topology, q_limits=True)

    def _flow_of(self, case: KernelCase, *, q_limits: bool = False) -> Flow:
        if not (solution := case.solution()):
            return Flow(np.full(len(self.network.limits.rows), np.nan), DIVERGES)
        readings, losses_mw = solution
        readings.flags.writeable = False
        solve = partial(self.network.solve_plainly, self.solved_values, self.topology)
        return Flow(readings, None, losses_mw, lambda: solve(q_limits=q_limits).tables())

    def with_warm_start(self) -> "Snapshot":
        """The same grid, as the origin whose solution warm-starts all that is derived from it."""
        twin = replace(self, plain=False, origin=None, moved={})
        vars(twin).update(case=self.case, bus_demand_mw=self.bus_demand_mw)
        return twin

    def with_pandapower(self) -> "Snapshot":
        """The same grid, with plain pandapower to solve it and all that is derived from it."""
        return replace(self, plain=True, baseline=self.baseline and self.baseline.with_pandapower())

    def solved_afresh(self, *, q_limits: bool = False) -> "Snapshot":
        """The same grid with a run of plain pandapower of its own, not one that was remembered."""
        twin = self.with_pandapower()
        solve = partial(self.network.solver.solve, self.solved_values, q_limits)
        vars(twin)["flow"] = on_worker_sync(solve)
        return twin

    def label(self, element: Ref) -> str:
        """An element's id, with its name in the file if that is more than its number."""
        name = self.value(element, "name")
        if name is None or str(name) in ("", str(element.index)):
            return joined([element])
        return Text("{ref} ({name!s:.60})", ref=element, name=name)

    def with_status(self, **status: Any) -> "Snapshot":
        """The same grid with other entries in its status, which change no equation."""
        twin = replace(self, status=self.status.model_copy(update=status))
        vars(twin).update({key: vars(self)[key] for key in _SOLVED if key in vars(self)})
        return twin

    @lazy
    def switched_as_baseline(self) -> "Snapshot":
        """The grid with the baseline's switching, and the present loads and setpoints."""
        opened = (self.baseline or self).topology.open
        return self.apply(switching(d, d not in opened) for d in opened ^ self.topology.open)

    def customer_demand(self, load: Ref, field: str) -> float:
        """A load's `p_mw` or `q_mvar` as its customer asks for it, whatever a proposal has set."""
        return float(self._stored_demand.get((load, field), self._cell(load, field, 0)))

    @lazy
    def _stored_demand(self) -> Values:
        return {(change.ref, change.field): change.value for change in self.status.demand}

    def full_demand(self, load: Ref, field: str) -> Any:
        """The value of a load's field, nearest to the present one, at which none of it is shed.

        To draw more is no lack, and a controllable load with supply may be anywhere in its range.
        """
        if field in _SHEDDING:
            now, filed = self._cell(load, field), self.network.cell(load, field)
            filed = self.normal_scaling(load) if field == "scaling" else filed
            gives = self._cell(load, "p_mw", 0) < 0 or self._cell(load, "q_mvar", 0) < 0
            return filed if gives and field == "scaling" else max(now, filed)
        now, own = self._cell(load, field, 0), self.customer_demand(load, field)
        low, high = own, math.inf if field == "p_mw" else own
        is_free = self._cell(load, "controllable") and self._cell(load, "in_service")
        if is_free and self.is_live(load) and (scaling := self.normal_scaling(load)):
            least = self._cell(load, f"min_{field}", 0 if field == "p_mw" else own * scaling)
            low = min(low, least / scaling)
            high = max(high, self._cell(load, f"max_{field}", own * scaling) / scaling)
        return float(min(max(now, low), high))

    def restoring_changes(self, load: Ref) -> list[Change]:
        """Returns the changes that would bring a load back to its full demand."""
        self.network.require(load)
        owed = {field: self.full_demand(load, field) for field in ("p_mw", "q_mvar", *_SHEDDING)}
        return [Change.of(load, f, to) for f, to in owed.items() if to != self._cell(load, f, 0)]

    @lazy
    def demand_mw(self) -> dict[Ref, float]:
        """The MW that each consumer draws when it has supply."""
        demand = dict(self.network.demand_mw)
        for load in {ref for ref, _ in self.values if ref.element == "load"}:
            demand[load] = self._drawn(load)
        return demand

    @checked
    def is_live(self, element: Ref | str) -> bool:
        """Whether an element, given by an id such as `line:3`, is energised on any side."""
        ref = Ref.parse(element)
        return not self.topology.live.keys().isdisjoint(self.network.nodes_of(ref))

    def nodes_of(self, ref: Ref) -> list[Ref]:
        return self.network.nodes_of(ref)

    @lazy
    def unserved(self) -> dict[Ref, float]:
        """The consumers on dead buses, in MW."""
        live, bus_of = self.topology.live, self.network.bus_of
        return {ref: mw for ref, mw in self.demand_mw.items() if mw and bus_of[ref] not in live}

    @lazy
    def bus_demand_mw(self) -> Floats:
        """`demand_mw`, summed by bus in the table's order."""
        network, origin = self.network, self.origin
        by_bus = (origin or network).bus_demand_mw
        cells = self.moved if origin else self.values
        if loads := {ref for ref, _ in cells if ref.element == "load"}:
            by_bus, earlier = by_bus.copy(), (origin or network).demand_mw
            for load in sorted(loads):
                by_bus[network.bus_row[network.bus_of[load]]] += self._drawn(load) - earlier[load]
        return by_bus

    @lazy
    def shed(self) -> dict[Ref, float]:
        """The MW that each load lacks, by being lowered, scaled down or switched off.

        One that lacks no active power and is not as its customer has it is listed with 0.
        """
        if self.origin and not any(ref.element == "load" for ref, _ in self.moved):
            return self.origin.shed
        cell, shed = self.network.cell, {}
        moved = {r for r, f in self.values if f in _SHEDDING and r.element == "load"}
        moved |= {ref for ref in self.profiled if ref.element == "load"}
        for load in sorted(moved.union(change.ref for change in self.status.demand)):
            if cell(load, "in_service") and self.restoring_changes(load):
                mw = self.full_demand(load, "p_mw") * self.normal_scaling(load) - self._drawn(load)
                shed[load] = max(mw, 0.0) if self._cell(load, "p_mw", 0) >= 0 else 0.0
        return shed

    @property
    def unserved_mw(self) -> float:
        """The demand that is cut off or shed, in MW."""
        flow, buses = self.flow, self.network.limits.blocks["bus", "vm_pu"]
        if flow.converged:
            cut_off = float(self.bus_demand_mw[np.isnan(flow.readings[buses])].sum())
        else:
            cut_off = sum(self.unserved.values())
        return round(cut_off + sum(self.shed.values()), 9)

    @property
    def asked_mw(self) -> float:
        """The MW that all the consumers would draw if none were cut off or shed."""
        return float(self.bus_demand_mw.sum()) + sum(self.shed.values())

    def _drawn(self, load: Ref) -> float:
        p_mw: float = self._cell(load, "p_mw", 0) * self._cell(load, "scaling", 1)
        return p_mw if self._cell(load, "in_service") else 0.0

    @lazy
    def paralleled(self) -> frozenset[Ref]:
        """The branches that are radial in the grid's file, and lie on a live loop."""
        topology, normal = self.topology, self.network.normal
        if normal.open <= topology.open or not topology.loops:
            return frozenset()
        looped = topology.live_looped - normal.looped
        # Transformers that a coupler joins are a substation's affair; by a line, they are not.
        if not any(node.element == "line" for node in looped):
            return frozenset()
        return frozenset(n for n in looped if n.element in TERMINALS and normal.is_radial(n))

    @lazy
    def tagged_nodes(self) -> frozenset[Ref]:
        """The zones that are tagged or earthed, which nothing may energise."""
        held = self.status.safeguarded
        return self.network.wiring.zone(r for r in held if r.element in ("bus", *TERMINALS))

    @lazy
    def locked(self) -> frozenset[Ref]:
        """The elements that cannot be operated: all that are tagged, earthed or known to stick."""
        return self.status.stuck | self.status.safeguarded

    @lazy
    def due_undo(self) -> tuple[Change, ...]:
        """The changes that undo planned outages whose work is over. Some may be made already."""
        held = self.status.safeguarded
        return tuple(
            undo.change
            for undo in self.status.outage_undo
            if held.isdisjoint([undo.change.ref, *undo.work_on])
            and self.tagged_nodes.isdisjoint(self.nodes_of(undo.change.ref))
        )

    @property
    def withdrawn_units(self) -> frozenset[Ref]:
        """The units and infeeds that are still off for a planned outage whose work is over."""
        units = (change.ref for change in self.due_undo if change.is_switching)
        return frozenset(unit for unit in units if not self.value(unit, "in_service"))

    @property
    def violations(self) -> list[Violation]:
        """Every limit that is broken now, worst first."""
        limits = self.network.limits
        return limits.outside(self.flow.readings, limits.lower, limits.upper)

    @property
    def margins(self) -> Margins:
        """The extreme voltages, the highest loading and the unserved demand."""
        limits, readings = self.network.limits, self.flow.readings
        vm_pu = readings[limits.blocks["bus", "vm_pu"]]
        return Margins(
            converged=self.flow.converged,
            unserved_mw=self.unserved_mw if self.flow.converged else self.unserved_mw or None,
            min_vm_pu=_extreme(np.fmin, vm_pu),
            max_vm_pu=_extreme(np.fmax, vm_pu),
            max_loading_percent=_extreme(np.fmax, readings[limits.rated_loading]),
        )


def _extreme(pick: np.ufunc, readings: Any) -> float | None:
    value = pick.reduce(readings, initial=np.nan)
    return None if math.isnan(value) else float(value)
