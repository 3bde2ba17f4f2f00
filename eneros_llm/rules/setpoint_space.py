"""A step's adjustable setpoints as a vector, and the limits on it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from eneros_llm.domain import Change, Ref, Violation
from eneros_llm.domain.actions import FIELD_NAMES
from eneros_llm.grid import Floats, Snapshot, reading_slopes, with_outage
from eneros_llm.grid.model.power_flow import Flow
from eneros_llm.i18n import Text
from eneros_llm.rules.devices import bounds, mva_limits, range_limit
from eneros_llm.rules.limits import allowed_band
from eneros_llm.rules.marks import Band
from eneros_llm.rules.rule_set import check_built_in
from eneros_llm.rules.security import after_loss_of, emergency_band, outage_bands
from eneros_llm.rules.transition import Transition

UNIT = {"p_mw": 1.0, "q_mvar": 1.0, "vm_pu": 0.01}
"""Distance is Euclidean in these units: 0.01 pu weighs as much as 1 MW."""
FARTHEST = 1e6
_NEW_OUTAGES_PER_CHECK = 10


def is_adjustable(change: Change) -> bool:
    return change.element in ("gen", "sgen", "storage") and change.field in UNIT


def _flow(grid: Snapshot, outage: Ref | None) -> Flow:
    """Returns the power flow, with reactive limits held after an outage, as the N-1 rule has it."""
    return grid.held if outage else grid.flow


class SetpointSpace:
    """The points that projection searches, in `UNIT`s.

    The limits after an outage join in once a point has broken one of them.
    """

    def __init__(self, move: Transition) -> None:
        self.move = move
        self.free = [change for change in move.step if is_adjustable(change)]
        self.unit = np.array([UNIT[change.field] for change in self.free])
        self.ranges = [bounds(move, change) for change in self.free]
        self.low = np.array([max(b.low for b in own) for own in self.ranges]) / self.unit
        self.high = np.array([min(b.high for b in own) for own in self.ranges]) / self.unit
        self.now = np.array([move.before.value(c.ref, c.field, 0) for c in self.free]) / self.unit
        asked = np.array([change.value for change in self.free], dtype=float) / self.unit
        self.asked = np.clip(asked, -FARTHEST, FARTHEST)
        places = {(change.ref, change.field): n for n, change in enumerate(self.free)}
        self.circles = [
            (ref, [n for n in axes if n is not None], abs(fixed), radius)
            for ref, axes, fixed, radius in mva_limits(move, places)
        ]
        self._bands: dict[Ref | None, Band] = {None: self._feasible_band(allowed_band(move), None)}
        self._moves: dict[bytes, Transition] = {}
        self._safe: dict[bytes, bool] = {}

    def at(self, x: Floats) -> Transition:
        if x.tobytes() not in self._moves:
            moved = {
                (change.ref, change.field): Change.of(change.ref, change.field, round(value, 9))
                for change, value in zip(self.free, (x * self.unit).tolist(), strict=True)
                if abs(value - change.value) > 1e-9
            }
            step = tuple(moved.get((c.ref, c.field), c) for c in self.move.step)
            self._moves = {x.tobytes(): replace(self.move, step=step)}
        return self._moves[x.tobytes()]

    def converges(self, x: Floats) -> bool:
        return all(_flow(grid, outage).converged for outage, grid in self._states(x))

    def is_safe(self, x: Floats) -> bool:
        if x.tobytes() not in self._safe:
            violations = check_built_in(self.at(x))
            self._safe[x.tobytes()] = not violations
            new = dict.fromkeys(v.outage for v in violations if v.outage not in self._bands)
            if outages := [outage for outage in new if outage][:_NEW_OUTAGES_PER_CHECK]:
                lower, upper = outage_bands(self.move, [(outage,) for outage in outages])
                for outage, low, high in zip(outages, lower, upper, strict=True):
                    self._bands[outage] = self._feasible_band((low, high), outage)
        return self._safe[x.tobytes()]

    def distance(self, x: Floats) -> float:
        return float(np.linalg.norm(x - self.asked))

    def linearised(self, x: Floats) -> tuple[Floats, Floats]:
        """Returns unit normals and room: near `x`, a shift is safe if `normals @ shift <= room`."""
        tolerance, normals, room = self.move.before.network.limits.tolerance, [], []
        for outage, grid in self._states(x):
            (lower, upper), here = self._bands[outage], _flow(grid, outage).readings
            slopes = self._slopes(grid, outage)
            steepness = np.linalg.norm(slopes, axis=1)
            for sign, gap in ((1, upper - here), (-1, here - lower)):
                rows = np.isfinite(gap) & (steepness > 1e-2 * tolerance)
                normals.append(sign * slopes[rows] / steepness[rows, None])
                room.append(gap[rows] / steepness[rows])
        return np.vstack(normals), np.concatenate(room)

    def binding(self, x: Floats) -> tuple[Violation, ...]:
        """Returns the limits at `x` that stand between it and what was asked."""
        found = []
        for c, own, value in zip(self.free, self.ranges, x * self.unit, strict=True):
            for low, high, kind in own:
                edge = min(max(c.value, low), high)
                if edge != c.value and abs(value - edge) < 1e-6:
                    name, limit = FIELD_NAMES[c.field], range_limit(kind, edge)
                    text = Text("{name} is held by {limit}", name=name, limit=limit)
                    found.append(Violation.at("devices", c.ref, text, value, edge))
        for ref, free, fixed, radius in self.circles:
            here, asked = (np.hypot(np.linalg.norm(p[free]), fixed) for p in (x, self.asked))
            if asked > radius and here > radius - 1e-3:
                text = Text("is held by its apparent-power limit of {radius:g}", radius=radius)
                found.append(Violation.at("devices", ref, text, here, radius))
        towards = np.clip(self.asked, self.low, self.high) - x
        if length := np.linalg.norm(towards):
            found += self._active_limits(x, towards / length)
        return tuple(found)

    def _active_limits(self, x: Floats, direction: Floats) -> Iterator[Violation]:
        limits = self.move.before.network.limits
        for outage, grid in self._states(x):
            (lower, upper), here = self._bands[outage], _flow(grid, outage).readings
            slope = self._slopes(grid, outage) @ direction / limits.tolerance
            near = 2 * limits.tolerance
            pressed = (here > upper - near) & (slope > 1e-2)
            pressed |= (here < lower + near) & (slope < -1e-2)
            band = emergency_band(grid, self.move.safety) if outage else None
            for row in np.flatnonzero(pressed).tolist():
                limit = limits.describe(row, here[row], band=band, broken=False)
                yield after_loss_of(outage, limit) if outage else limit

    def _states(self, x: Floats) -> Iterator[tuple[Ref | None, Snapshot]]:
        after = self.at(x).after
        for outage in self._bands:
            yield outage, with_outage(after, (outage,)) if outage else after

    def _slopes(self, grid: Snapshot, outage: Ref | None) -> Floats:
        cells = [(change.ref, change.field) for change in self.free]
        slopes: Floats = reading_slopes(grid, cells, held=bool(outage)).T * self.unit
        return slopes

    def _feasible_band(self, band: Band, outage: Ref | None) -> Band:
        """Widens the band to the present readings, which may lie inside a limit's tolerance."""
        before, (lower, upper) = self.move.before, band
        today = (with_outage(before, (outage,)).held if outage else before.flow).readings
        tolerance = before.network.limits.tolerance
        return (
            np.fmax(np.fmin(lower, today), lower - tolerance),
            np.fmin(np.fmax(upper, today), upper + tolerance),
        )
