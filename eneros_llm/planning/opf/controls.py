"""The setpoints that a search may move, each within the range that the gate allows."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from eneros_llm.concurrency import lazy
from eneros_llm.config import SafetySettings
from eneros_llm.domain import Change, Proposal, Proposer, Ref
from eneros_llm.grid import Snapshot, tap_defect
from eneros_llm.grid.analysis.equations import Equations
from eneros_llm.grid.model.kernel.devices import link_outputs
from eneros_llm.planning.assets.costs import cost_of
from eneros_llm.planning.assets.units import Unit, units_of
from eneros_llm.planning.opf.control import Control, ControlKind, Injection, gang_taps, mva_limits
from eneros_llm.rules import Transition, bounds, check_authority
from eneros_llm.rules.devices import check_operable

_UNSTATED_Q_SHARE = math.tan(math.acos(0.95))
"""Of its rating, the reactive power that grid codes ask of a unit whose file states no range."""


class Controls:
    """A grid's controls, but for what is tagged, stuck, dead, or not the proposer's to move."""

    def __init__(self, grid: Snapshot, safety: SafetySettings, by: Proposer | None = None) -> None:
        self.grid, self.safety = grid, safety
        # One who may move nothing is making a study.
        self._by = by if by and by.authority != "observer" else None
        self._move = Transition(grid, grid, (), safety)

    @lazy
    def equations(self) -> Equations:
        return Equations(self.grid)

    @lazy
    def units(self) -> list[Unit]:
        return [unit for unit in units_of(self.grid) if unit.running]

    @lazy
    def active(self) -> list[Control]:
        return [
            self._power(unit.kind, unit, "p_mw", unit.min_mw, unit.max_mw)
            for unit in self.units
            if unit.kind != "slack" and unit.kind != "fixed" and self.may_move(unit.ref)
        ]

    @lazy
    def links(self) -> list[Control]:
        """The DC lines. The losses change ends with the flow, so each direction has its control."""
        found, grid = [], self.grid
        for ref in self._running("dcline"):
            now, (low, high) = grid.value(ref, "p_mw"), self._range(ref, "p_mw")
            if low < high and not any(check_operable(grid, Change.of(ref, "p_mw", now))):
                forward = self._link(ref, 1, max(low, 0), high)
                backward = self._link(ref, -1, low, min(high, 0))
                own, other = (forward, backward) if now > 0 else (backward, forward)
                found.append(replace(own, turned=other if other.low <= other.high else None))
        return found

    @lazy
    def reactive(self) -> list[Control]:
        found, value = [], self.grid.value
        for unit in self.units:
            if unit.ref.element in ("sgen", "storage") and unit.kind != "fixed":
                most = value(unit.ref, "sn_mva", 0) * _UNSTATED_Q_SHARE
                filed = (self.grid.network.cell(unit.ref, "q_mvar") or 0) * abs(unit.per_setpoint)
                low = value(unit.ref, "min_q_mvar", min(-most, filed))
                high = value(unit.ref, "max_q_mvar", max(most, filed))
                low, high = (low, high) if unit.per_setpoint > 0 else (-high, -low)
                if low < high and self.may_move(unit.ref):
                    found.append(self._power("reactive", unit, "q_mvar", low, high, 1j))
        return found

    @lazy
    def normal(self) -> dict[Control, float]:
        """The renewables' normal amounts: all the available power, and the file's Mvar."""
        normal = {control: control.high for control in self.active if control.kind == "renewable"}
        renewables = {control.ref for control in normal}
        for each in (control for control in self.reactive if control.ref in renewables):
            normal[each] = (self.grid.network.cell(each.ref, "q_mvar") or 0) * each.per_setpoint
        return normal

    @lazy
    def voltages(self) -> list[Control]:
        """The voltage controls, one for each node, since the machines on it must agree."""
        grid, sharing = self.grid, defaultdict(list)
        for unit in self.units:
            if unit.ref.element in ("gen", "ext_grid"):
                sharing[self.equations.node_of(unit.ref)].append(unit.ref)
        pinned = self._converter_nodes()
        found = []
        for node, (first, *rest) in sharing.items():
            if node not in pinned and all(map(self._can_set_voltage, (first, *rest))):
                lows, highs = zip(*(self._range(r, "vm_pu") for r in (first, *rest)), strict=True)
                now, along = grid.value(first, "vm_pu"), dict.fromkeys(rest, (0.0, 1.0))
                found.append(
                    Control("voltage", first, "vm_pu", now, max(lows), min(highs), along=along)
                )
        return found

    @lazy
    def shunts(self) -> list[Control]:
        found, value = [], self.grid.value
        for ref in self._running("shunt"):
            bus_kv = value(self.grid.network.bus_of[ref], "vn_kv")
            drawn = complex(value(ref, "p_mw", 0), value(ref, "q_mvar", 0))
            drawn *= (bus_kv / value(ref, "vn_kv", bus_kv)) ** 2
            # One that draws mostly active power stands for a load.
            if abs(drawn.imag) > abs(drawn.real):
                span = self._range(ref, "step")
                found.append(Control("shunt", ref, "step", value(ref, "step"), *span, gain=-drawn))
        return found

    @lazy
    def taps(self) -> list[Control]:
        """The tap controls. Parallel transformers share one, or they would circulate current."""
        grid, ends, parallel = self.grid, self.equations.ends, defaultdict(list)
        for name in ("trafo", "trafo3w"):
            table = grid.network.filed[name]
            for ref in (Ref(name, index) for index in table.index[table.tap_min < table.tap_max]):
                if (now := grid.value(ref, "tap_pos")) is not None and grid.is_live(ref):
                    low, high = self._range(ref, "tap_pos")
                    if tap_defect(grid.network.filed, ref):
                        continue
                    if effect := self.equations.tap_effect(ref, 1 if now < high else -1):
                        nodes = frozenset(ends.near[effect.ends]) & {*self.equations.bus_node}
                        tap = Control("tap", ref, "tap_pos", now, low, high, effect=effect)
                        parallel[nodes].append(tap)
        movable = (group for group in parallel.values() if all(self.may_move(t.ref) for t in group))
        return [gang_taps(group) for group in movable]

    @lazy
    def demand(self) -> list[Control]:
        """The loads that the file calls controllable, and puts a price on."""
        found, value = [], self.grid.value
        for ref in self._running("load"):
            scaling = value(ref, "scaling", 1)
            if value(ref, "controllable") and scaling > 0 and cost_of(self.grid.network, ref):
                now, (low, high) = self.grid.demand_mw[ref], self._range(ref, "p_mw")
                low = max(low * scaling, value(ref, "min_p_mw", 0))
                high = max(min(high * scaling, value(ref, "max_p_mw", now)), low)
                found.append(Control("demand", ref, "p_mw", -now, -high, -low, -scaling))
        return found

    @lazy
    def shedding(self) -> list[Control]:
        """The loads' `scaling` controls, which shed Mvar in step and which no profile resets."""
        demand_mw = self.grid.demand_mw
        loads = (ref for ref in self._running("load") if demand_mw[ref] > 0)
        return [self.scaling(ref, demand_mw[ref], 0) for ref in loads]

    @lazy
    def assured(self) -> list[Control]:
        """The active controls as far as they are sure: an unstated limit is the present output."""
        units, found = {unit.ref: unit for unit in self.units}, []
        for control in self.active:
            unit, now = units[control.ref], control.now
            low = min(control.low, now) if math.isfinite(unit.min_mw) else now
            high = max(control.high, now) if math.isfinite(unit.max_mw) else now
            for circle in mva_limits(self.grid, self.safety, [control]):
                most = math.sqrt(max(circle.radius_mva**2 - abs(circle.fixed_mva) ** 2, now**2))
                low, high = max(low, -most), min(high, most)
            if low < high:
                found.append(replace(control, low=low, high=high))
        return found

    def scaling(self, load: Ref, most_mw: float, least_mw: float) -> Control:
        """Builds the control that lets a load draw anything between these powers."""
        p_mw, now = self.grid.value(load, "p_mw"), -self.grid.demand_mw[load]
        gain = complex(1, self.grid.value(load, "q_mvar", 0) / p_mw)
        return Control("shedding", load, "scaling", now, -most_mw, -least_mw, -p_mw, gain)

    def _power(
        self, kind: ControlKind, unit: Unit, column: str, low: float, high: float, gain: complex = 1
    ) -> Control:
        now = self.grid.value(unit.ref, column, 0) * unit.per_setpoint
        least, most = sorted(edge * unit.per_setpoint for edge in self._range(unit.ref, column))
        low, high = (min(max(edge, least), most) for edge in (low, high))
        return Control(kind, unit.ref, column, now, low, high, unit.per_setpoint, gain)

    def _link(self, ref: Ref, direction: int, low: float, high: float) -> Control:
        now, *losses = (self.grid.value(ref, c) for c in ("p_mw", "loss_percent", "loss_mw"))
        today, one, two = (link_outputs(mw, *losses) for mw in (now, direction, 2 * direction))
        # In one direction, each end's output is a straight line, through those at 1 and 2 MW.
        gains, at_rest = (two - one) * direction, 2 * one - two
        ends = map(Injection, reversed(self.grid.nodes_of(ref)), gains, today - at_rest)
        return Control("link", ref, "p_mw", now, low, high, ends=tuple(ends))

    def _range(self, ref: Ref, column: str) -> tuple[float, float]:
        ranges = bounds(self._move, Change.of(ref, column, 0))
        return max(each.low for each in ranges), min(each.high for each in ranges)

    def _running(self, table: str) -> Iterator[Ref]:
        grid = self.grid
        refs = (Ref(table, index) for index in grid.network.filed[table].index)
        on = (ref for ref in refs if grid.value(ref, "in_service") and grid.is_live(ref))
        return filter(self.may_move, on)

    def may_move(self, ref: Ref) -> bool:
        if ref in self.grid.locked:
            return False
        if not self._by or (self._by.authority == "supervisor" and self._by.jurisdiction is None):
            return True
        touching = Proposal(changes=(Change.of(ref, "p_mw", 0),))
        return not any(check_authority(self.grid, touching, self._by))

    def _can_set_voltage(self, ref: Ref) -> bool:
        """Whether a unit's voltage may be set. An infeed's may only if it is a machine."""
        controllable = self.grid.value(ref, "controllable")
        if controllable is None and ref.element == "ext_grid":
            ranged = self.grid.value(ref, "max_q_mvar") is not None
            controllable = ranged and bool(cost_of(self.grid.network, ref))
        return controllable is not False and self.may_move(ref)

    def _converter_nodes(self) -> set[int]:
        """Finds the nodes whose voltage a DC line's converter holds at its own setpoint."""
        network = self.grid.network
        links = network.filed.dcline[network.filed.dcline.in_service]
        rows = [network.bus_row[Ref("bus", bus)] for bus in (*links.from_bus, *links.to_bus)]
        return set(self.equations.bus_node[rows].tolist())
