"""Whether the grid can deliver some units' outputs in a period, and the limits if it cannot."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from eneros_llm.config import SafetySettings
from eneros_llm.domain import Ref, Violation
from eneros_llm.grid import Floats, Snapshot, reading_slopes, with_outage
from eneros_llm.grid.model.power_flow import Flow
from eneros_llm.i18n import Text
from eneros_llm.planning.assets.units import Unit
from eneros_llm.rules import Band, Transition, after_loss_of, outage_bands
from eneros_llm.rules.security import n_minus_1_secure

_HALVINGS = 6
_WORST_ROWS = 20
_WORST_VIEWS = 5


class LinearLimit(NamedTuple):
    """A network limit, linearised where it was met: `weights @ output` is at most `most`."""

    weights: Floats
    most: float
    cause: Violation


class _View(NamedTuple):
    """One way in which the gate judges a state, with the band that its readings must keep."""

    band: Band
    held: bool = False
    outage: Ref | None = None

    def state(self, grid: Snapshot) -> Snapshot:
        return with_outage(grid, (self.outage,)) if self.outage else grid

    def flow(self, state: Snapshot) -> Flow:
        return state.held if self.held else state.flow

    def with_outage(self, cause: Violation) -> Violation:
        return after_loss_of(self.outage, cause) if self.outage else cause


class Delivery:
    """A check of units' outputs. A limit broken at `idle_mw`, with no trade, may not worsen."""

    def __init__(
        self, grid: Snapshot, units: Sequence[Unit], idle_mw: Floats, safety: SafetySettings
    ) -> None:
        self._units, self.idle_mw, self._limits = units, idle_mw, grid.network.limits
        self._idle = idle = grid.apply(map(Unit.setting, units, idle_mw)).with_warm_start()
        self._safety, self.has_solution = safety, idle.flow.converged
        self._intact = [_View(self._no_worse_than(idle.flow))]
        if idle.held.converged:
            self._intact.append(_View(self._no_worse_than(idle.held), held=True))
        self._safe = {idle_mw.tobytes(): True}

    def is_safe(self, p_mw: Floats) -> bool:
        if (key := p_mw.tobytes()) not in self._safe:
            self._safe[key] = not any(self._breached_views(self._move(p_mw)))
        return self._safe[key]

    def toward(self, p_mw: Floats, share: float) -> Floats:
        return self.idle_mw + share * (p_mw - self.idle_mw)

    def bracket_safe_share(self, p_mw: Floats, halvings: int = _HALVINGS) -> tuple[float, float]:
        """Bisects the way from idle to `p_mw` for a safe share, and an unsafe one beyond it."""
        safe, unsafe = 0.0, 1.0
        for _ in range(halvings):
            middle = (safe + unsafe) / 2
            is_safe = self.is_safe(self.toward(p_mw, middle))
            safe, unsafe = (middle, unsafe) if is_safe else (safe, middle)
        return safe, unsafe

    def limits(self, p_mw: Floats) -> Iterator[LinearLimit]:
        """Yields the limits that unsafe outputs break, linearised where they begin to break."""
        safe, unsafe = self.bracket_safe_share(p_mw)
        move = self._move(point := self.toward(p_mw, unsafe))
        for view in islice(self._breached_views(move), _WORST_VIEWS):
            if view.flow(near := view.state(move.after)).converged:
                yield from self._linearise(view, near, point, p_mw)
            else:
                way = p_mw - self.idle_mw
                text = Text("the power flow would have no solution")
                cause = Violation(rule="solvable", message=text)
                yield LinearLimit(
                    way, float(way @ self.toward(p_mw, safe)), view.with_outage(cause)
                )
                return

    def _linearise(
        self, view: _View, near: Snapshot, point: Floats, p_mw: Floats
    ) -> Iterator[LinearLimit]:
        """Yields the limits that are broken at `point`, and those that would be at `p_mw`."""
        limits, (lower, upper) = self._limits, view.band
        slopes = reading_slopes(near, [(u.ref, "p_mw") for u in self._units], held=view.held).T
        slopes = np.nan_to_num(slopes) / [unit.per_setpoint for unit in self._units]
        there = (here := view.flow(near).readings) + slopes @ (p_mw - point)
        broken = (limits.worst_first(limits.excess(at, lower, upper)) for at in (here, there))
        for row in dict.fromkeys(row for rows in broken for row in rows[:_WORST_ROWS]):
            above = max(here[row], there[row]) > upper[row]
            sign, edge = (1, upper[row]) if above else (-1, lower[row])
            if size := np.abs(slopes[row]).max():
                weights = sign * slopes[row] / size
                most = weights @ point + sign * (edge - here[row]) / size
                cause = view.with_outage(limits.describe(row, edge, broken=False))
                yield LinearLimit(weights, float(max(most, weights @ self.idle_mw)), cause)

    def _move(self, p_mw: Floats) -> Transition:
        step = tuple(map(Unit.setting, self._units, p_mw))
        return Transition(self._idle, self._idle, step, self._safety)

    def _breached_views(self, move: Transition) -> Iterator[_View]:
        """Yields the views in which a limit is broken, those after an outage last."""
        for view in self._intact:
            flow = view.flow(move.after)
            if not flow.converged or (self._limits.excess(flow.readings, *view.band) > 1).any():
                yield view
                break
        for outage in dict.fromkeys(each.outage for each in n_minus_1_secure(move) if each.outage):
            (lower,), (upper,) = outage_bands(move, [(outage,)])
            yield _View((lower, upper), held=True, outage=outage)

    def _no_worse_than(self, flow: Flow) -> Band:
        readings, limits = flow.readings, self._limits
        return (
            np.where(readings < limits.lower - limits.tolerance, readings, limits.lower),
            np.where(readings > limits.upper + limits.tolerance, readings, limits.upper),
        )
