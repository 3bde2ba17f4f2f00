"""Which controls and injections move one reading of a solved grid, and by how much."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Literal, NamedTuple, TypeVar

import numpy as np

from eneros_llm.concurrency import lazy, preemption_point
from eneros_llm.config import SafetySettings
from eneros_llm.domain import Ref, Value
from eneros_llm.grid import Snapshot, reading_slopes
from eneros_llm.grid.analysis.supply import nearest_first
from eneros_llm.grid.model.kernel import UnmodelledError
from eneros_llm.planning.opf.control import Control
from eneros_llm.planning.opf.controls import Controls

MOST_SETPOINTS, MOST_NOTCHED = 600, 40
"""The nearest that are tried. A grid that pandapower has to solve gets a tenth of the first."""
_BATCH = 100
_STEP_PU, _PROBE_PU = 0.01, 1e-4
_LOW_VOLTAGE_STEP = 0.01
"""The MW or Mvar of one step below 1 kV, where a whole one would be far beyond any rating."""
_INJECTING = ("load", "storage", "sgen", "gen")

Cell = tuple[Ref, str]


class Influence(Value):
    """One step of a control, in the direction that moves the reading as wanted."""

    element: Ref
    along: tuple[Ref, ...] = ()
    """Those that move with it, such as parallel transformers."""
    field: Literal["tap_pos", "step", "vm_pu", "p_mw", "q_mvar"]
    now: float
    """A unit's or a store's power counts into the grid, and a load's is what it draws."""
    step: float
    effect: float
    """What that step adds to the reading."""
    room: float | None
    """How far it can go in that direction, in the field's unit. None if no limit is stated."""

    @property
    def reach(self) -> float:
        """The size of the effect of all its room. With no stated limit, it is taken to double."""
        room = max(abs(self.now), abs(self.step)) if self.room is None else self.room
        return abs(self.effect / self.step) * room


class Driver(Value):
    """A load, unit or store, and its share of a reading."""

    element: Ref
    p_mw: float
    """What it gives or, if it is a load, draws."""
    effect: float
    """Its sensitivities times its present powers. The slack is taken to balance it."""


class _Injection(NamedTuple):
    ref: Ref
    p_mw: float


_Placed = TypeVar("_Placed", Control, _Injection)


class Influences:
    """The AC sensitivities of the reading in one row of a grid's limits, times `scale`."""

    def __init__(
        self, grid: Snapshot, row: int, advance: Callable[[int], None], scale: float = 1
    ) -> None:
        self._grid, self._row, self._scale = grid.with_warm_start(), row, scale
        self._advance, self._rank = advance, nearest_first(grid, grid.network.limits.rows[row][0])
        self._most = MOST_SETPOINTS if grid.case else MOST_SETPOINTS // 10
        self.is_partial = False
        """Whether some controls or injections were too far away to be tried."""

    def of_controls(self, safety: SafetySettings, sign: int) -> list[Influence]:
        """Returns the controls that raise (1) or lower (-1) the reading, the furthest first.

        Loads come last, since lowering one is an outage.
        """
        controls, notched, voltages = Controls(self._grid, safety), [], []
        try:
            notched, voltages = [*controls.taps, *controls.shunts], controls.voltages
        except UnmodelledError:
            self.is_partial = True
        smooth = self._nearest([*voltages, *controls.active, *controls.reactive], self._most)
        slopes = self._slopes([(each.ref, each.column) for each in smooth if not each.along])
        found = [self._notch(each, sign) for each in self._nearest(notched, MOST_NOTCHED)]
        for each in smooth:
            if each.along:
                slope = self._difference(each, _PROBE_PU) / _PROBE_PU
            else:
                slope = slopes[each.ref, each.column] / each.per_setpoint
            step = _STEP_PU if each.kind == "voltage" else self._power_step(each.ref)
            step = math.copysign(step, slope * sign)
            found.append(_influence(each, step, slope * step))
        for load in self.drivers:
            if load.element.element == "load" and load.element not in self._grid.locked:
                step, mw = -self._power_step(load.element), load.p_mw
                if mw > 0:
                    effect = load.effect / mw * step
                    shed = {"now": mw, "step": step, "effect": effect, "room": mw}
                    found.append(Influence(element=load.element, field="p_mw", **shed))
        helpful = (each for each in found if each.effect * sign > 0)
        return sorted(helpful, key=lambda each: (each.element.element == "load", -each.reach))

    @lazy
    def drivers(self) -> list[Driver]:
        """The loads, units and stores that run, those that add most to the reading first."""
        grid, running = self._grid, []
        for ref in (ref for ref in grid.network.bus_of if ref.element in _INJECTING):
            is_on = grid.value(ref, "in_service") and not grid.topology.is_slack(ref)
            if is_on and grid.value(ref, "scaling", 1) and any(self._powers(ref).values()):
                p_mw = grid.output(ref) * (-1 if ref.element == "storage" else 1)
                running.append(_Injection(ref, p_mw))
        powers = {each: self._powers(each.ref) for each in self._nearest(running, self._most)}
        slopes = self._slopes([cell for own in powers.values() for cell in own if own[cell]])
        found = [
            Driver(element=ref, p_mw=mw, effect=sum(slopes.get(c, 0) * own[c] for c in own))
            for (ref, mw), own in powers.items()
        ]
        return sorted(found, key=lambda each: -each.effect)

    def _powers(self, ref: Ref) -> dict[Cell, float]:
        columns = ("p_mw",) if ref.element == "gen" else ("p_mw", "q_mvar")
        return {(ref, column): self._grid.value(ref, column, 0) for column in columns}

    def _nearest(self, candidates: Iterable[_Placed], most: int) -> list[_Placed]:
        near = [each for each in candidates if each.ref in self._rank]
        self.is_partial |= len(near) > most
        return sorted(near, key=lambda each: self._rank[each.ref])[:most]

    def _slopes(self, cells: Sequence[Cell]) -> dict[Cell, float]:
        found: dict[Cell, float] = {}
        for at in range(0, len(cells), size := _BATCH if self._grid.case else 1):
            preemption_point()
            slopes = reading_slopes(self._grid, batch := cells[at : at + size])[:, self._row]
            found |= zip(batch, np.nan_to_num(slopes * self._scale).tolist(), strict=True)
            self._advance(len(batch))
        return found

    def _notch(self, control: Control, sign: int) -> Influence:
        """Solves a notch each way. Past the end of the range, it mirrors the notch back."""
        steps = (step for step in (1, -1) if control.low <= control.now + step <= control.high)
        effects = {step: self._difference(control, step) for step in steps}
        effects = {-step: -effect for step, effect in effects.items()} | effects
        step = max(effects, key=lambda each: effects[each] * sign, default=1)
        return _influence(control, step, effects.get(step, 0))

    def _difference(self, control: Control, step: float) -> float:
        """The change of the reading in a full power flow, or 0 if that has no solution."""
        grid, after = self._grid, self._grid.apply(control.changes(control.now + step))
        self._advance(1)
        change = after.flow.readings[self._row] - grid.flow.readings[self._row]
        return float(np.nan_to_num(change * self._scale))

    def _power_step(self, ref: Ref) -> float:
        is_low = self._grid.value(self._grid.network.bus_of[ref], "vn_kv") < 1
        return _LOW_VOLTAGE_STEP if is_low else 1.0


def _influence(control: Control, step: float, effect: float) -> Influence:
    room = max(control.high - control.now if step > 0 else control.now - control.low, 0)
    return Influence(
        element=control.ref,
        along=tuple(control.along),
        field=control.column,
        now=control.now + 0.0,
        step=step,
        effect=effect,
        room=room if math.isfinite(room) else None,
    )
