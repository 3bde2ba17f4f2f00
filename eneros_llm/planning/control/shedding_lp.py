"""Moves loads and units, by successive linear programmes, to the best state inside the limits."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from eneros_llm.concurrency import give_way
from eneros_llm.domain import Change, InputError, Ref
from eneros_llm.grid import Floats, Snapshot, reading_slopes
from eneros_llm.rules import Band

_MAX_SLOPES = 40_000_000
_RELUCTANCE = (0.005, 0.01, 0.03, 0.1, 0.3, *[1.0] * 8)
"""By round, what a move of 1 MW costs against 1 MW of the least important load.

At 1, a round only mends what linearising has left beyond the limits.
"""
_PRIORITY_RATIO, _WIDEST_RATIO = 10, 1e4
"""What a class of loads is worth against the next, and at most against the last."""
_BROKEN_COST, _SHORT_COST = 100, 0.2
"""For each tolerance beyond `allowed` and beyond `wanted`, against the most important load."""
_UNTOUCHED = 1.05
"""A correction goes to what has moved already, so that the plan stays short."""
_PATIENCE = 3
_HALVINGS = 8
_ROWS_ADDED = 40


@dataclass(frozen=True)
class Lever:
    """One field of some elements that move together."""

    elements: tuple[Ref, ...]
    field: str
    low: float
    high: float
    mw: float
    """What one unit of the field counts as."""
    priority: float | None = None
    """For a load, which is wanted at `high`."""


class Balancing:
    """In this order: hold `allowed`, reach `wanted`, serve the loads by priority, move little."""

    def __init__(
        self, grid: Snapshot, levers: Sequence[Lever], allowed: Band, wanted: Band
    ) -> None:
        if len(levers) * len(allowed[0]) > _MAX_SLOPES:
            raise InputError(
                "With {count:,} loads and units, the grid is too large to plan shedding on: about "
                "3,000 buses is the most. Set the loads' scaling with `eneros act`.",
                count=len(levers),
            )
        self._grid, self._levers, self._bands = grid.simulating(), levers, (allowed, wanted)
        self._mw, self._low, self._high = (
            np.array([getattr(lever, name) for lever in levers], float)
            for name in ("mw", "low", "high")
        )
        own = [lever.priority for lever in levers]
        ranks = sorted({rank for rank in own if rank is not None}, reverse=True)
        self._classes = [np.array([rank == other for other in own], float) for rank in ranks]
        ratio = min(_PRIORITY_RATIO, _WIDEST_RATIO ** (1 / max(len(ranks) - 1, 1)))
        self._worth = np.zeros(len(levers))
        for power, members in enumerate(reversed(self._classes)):
            self._worth += members * ratio**power
        self._now = np.array([grid.value(each.elements[0], each.field, 0) for each in levers])

    def changes(self, x: Floats) -> tuple[Change, ...]:
        return tuple(
            Change.of(ref, lever.field, value)
            for lever, value in zip(self._levers, x.tolist(), strict=True)
            for ref in lever.elements
            if abs(value - self._grid.value(ref, lever.field, 0)) * lever.mw > 1e-7
        )

    def at(self, x: Floats) -> Snapshot:
        return self._grid.apply(self.changes(x))

    def solve(self, x: Floats, *, same_total: bool = False) -> list[Floats]:
        """The points on the way from `x`, whose power flow must converge, best first.

        With `same_total`, the loads add up to what they do at `x`.
        """
        slopes, state = None, self.at(x)
        points = [(self._rank(x, state), x)]
        for reluctance in _RELUCTANCE:
            if slopes is None or state.case:  # without the kernel, each slope takes a power flow
                slopes = self._slopes(state)
            step_mw = self._step_mw(x, self._room(state), slopes, reluctance, same_total)
            if np.abs(step_mw).max(initial=0) < 1e-6:
                break
            tries = (x + step_mw / self._mw / 2**n for n in range(_HALVINGS))
            inside = (np.clip(np.round(to, 9), self._low, self._high) for to in tries)
            solved = ((to, at) for to in inside if (at := self.at(to)).flow.converged)
            x, state = next(solved, (x, state))
            points.insert(0, (self._rank(x, state), x))
            if reluctance == 1 and self._has_stalled([rank for rank, _ in points]):
                break
        # Of equals, the latest is the nearest to the limits themselves.
        return [x for _, x in sorted(points, key=lambda point: point[0])]

    def _has_stalled(self, ranks: list[tuple[float, ...]]) -> bool:
        latest = [sum(rank[:2]) for rank in ranks[:_PATIENCE]]
        return not latest[0] or min(latest) > 0.9 * max(latest)

    def _room(self, state: Snapshot) -> Floats:
        """In tolerances: to the top and to the bottom of `allowed`, and then of `wanted`."""
        readings, tolerance = state.flow.readings, state.network.limits.tolerance
        sides = [side for low, high in self._bands for side in (high - readings, readings - low)]
        room: Floats = (np.array(sides) / tolerance).ravel()
        return np.where(np.isnan(room), np.inf, room)

    def _rank(self, x: Floats, state: Snapshot) -> tuple[float, ...]:
        beyond = (float(-room[room < -0.1].sum()) for room in np.split(self._room(state), 2))
        return (*beyond, *(-round(float(row @ (x * self._mw)), 4) for row in self._classes))

    def _slopes(self, state: Snapshot) -> Floats:
        """A column for each lever: each reading's change, in tolerances, for 1 MW on it."""
        firsts = [lever.elements[0] for lever in self._levers]
        cells = [
            (ref, "p_mw" if lever.field == "scaling" else lever.field)
            for ref, lever in zip(firsts, self._levers, strict=True)
        ]
        loads = [n for n, lever in enumerate(self._levers) if lever.field == "scaling"]
        cells += [(firsts[n], "q_mvar") for n in loads]
        # A load that is scaled to nothing has no slope, so its scaling goes into its powers.
        unscaled = [change for n in loads for change in _unscaled(state, firsts[n])]
        found = np.nan_to_num(reading_slopes(state.apply(unscaled), cells))
        slopes, reactive = np.split(found, [len(firsts)])
        for n, by_q in zip(loads, reactive, strict=True):
            p_mw, q_mvar = (state.value(firsts[n], field, 0) for field in ("p_mw", "q_mvar"))
            slopes[n] = p_mw * slopes[n] + q_mvar * by_q
        return np.asarray((slopes / self._mw[:, None] / state.network.limits.tolerance).T)

    def _step_mw(
        self, x: Floats, room: Floats, slopes: Floats, reluctance: float, same_total: bool
    ) -> Floats:
        """Starts from the nearest limits, and takes in any other that the step would cross."""
        watched, crossed = np.zeros(len(room), bool), 1 - room
        while True:
            worst = np.argsort(-crossed)[: max(_ROWS_ADDED, watched.sum())]
            watched[worst[crossed[worst] > 0.01]] = True
            side, reading = np.divmod(np.flatnonzero(watched), len(slopes))
            normals = slopes[reading] * np.where(side % 2, -1, 1)[:, None]
            fines = np.where(side < 2, _BROKEN_COST, _SHORT_COST) * self._worth.max(initial=1)
            step = self._programme(x, normals, room[watched], fines, reluctance, same_total)
            moved = slopes @ step
            crossed = np.where(watched, 0, np.tile(np.append(moved, -moved), 2) - room)
            if not (crossed > 0.01).any():
                return step

    def _programme(
        self,
        x: Floats,
        normals: Floats,
        room: Floats,
        fines: Floats,
        reluctance: float,
        same_total: bool,
    ) -> Floats:
        """The unknowns are each lever's MW up, its MW down, and each limit's excess."""
        from scipy.optimize import linprog

        give_way()
        count, rows, is_load = len(x), len(room), (self._worth > 0).astype(float)
        up, down = (self._high - x) * self._mw, (x - self._low) * self._mw
        up *= 1 - is_load * (reluctance == 1)
        dearer = np.where(x == self._now, _UNTOUCHED, 1)
        costs = [reluctance * dearer - self._worth / dearer, (reluctance + self._worth) * dearer]
        total = np.concatenate([is_load, -is_load, np.zeros(rows)])
        result = linprog(
            np.concatenate([*costs, fines]),
            np.hstack([normals, -normals, -np.eye(rows)]),
            room,
            [total * same_total],
            [0],
            [(0, most) for most in (*up, *down, *[None] * rows)],
            options={"presolve": False},
        )
        found = result.x if result.success else np.zeros(2 * count)
        return np.asarray(found[:count] - found[count : 2 * count])


def _unscaled(state: Snapshot, load: Ref) -> list[Change]:
    if (scaling := state.value(load, "scaling", 1)) == 1:
        return []
    powers = (Change.of(load, f, state.value(load, f, 0) * scaling) for f in ("p_mw", "q_mvar"))
    return [*powers, Change.of(load, "scaling", 1)]
