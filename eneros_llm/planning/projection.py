"""Moves unsafe setpoints to the nearest safe point, by successive AC linearisation."""

from dataclasses import dataclass, replace

import numpy as np

from eneros_llm.domain import Change, Step, Violation
from eneros_llm.grid import Floats
from eneros_llm.rules import Transition, allowed_band, bounds, check_step

_UNIT = {"p_mw": 1.0, "q_mvar": 1.0, "vm_pu": 0.01}
"""Distance is Euclidean in these units: 0.01 pu weighs as much as 1 MW."""
_FARTHEST = 1e6
_PROBE = 1e-3
_SETTLED = 1e-3
_ROUNDS = 12
_HALVINGS = 30


@dataclass(frozen=True)
class Projection:
    step: Step
    binding: tuple[Violation, ...]


def is_adjustable(change: Change) -> bool:
    return change.element in ("gen", "sgen", "storage") and change.field in _UNIT


def project(move: Transition) -> Projection | None:
    """The nearest step that passes every rule, or None if the search finds none.

    Only the setpoints that the step names are moved.
    """
    if not any(map(is_adjustable, move.step)):
        return None
    space = _Space(move)
    x = np.clip(space.asked, space.low, space.high)
    if not space.is_safe(x):
        x = _nearest_safe(space, x)
    return Projection(space.at(x).step, space.binding(x)) if space.is_safe(x) else None


class _Space:
    """A step's adjustable setpoints as a vector, in `_UNIT`s."""

    def __init__(self, move: Transition) -> None:
        self.move = move
        self.free = [change for change in move.step if is_adjustable(change)]
        self.unit = np.array([_UNIT[change.field] for change in self.free])
        self.ranges = [bounds(move, change) for change in self.free]
        self.low = np.array([max(b.low for b in own) for own in self.ranges]) / self.unit
        self.high = np.array([min(b.high for b in own) for own in self.ranges]) / self.unit
        self.now = np.array([move.before.value(c.ref, c.field, 0) for c in self.free]) / self.unit
        asked = np.array([change.value for change in self.free], dtype=float) / self.unit
        self.asked = np.clip(asked, -_FARTHEST, _FARTHEST)
        self.lower, self.upper = allowed_band(move)

    def at(self, x: Floats) -> Transition:
        moved = {
            change: Change.of(change.ref, change.field, round(float(value), 9))
            for change, value in zip(self.free, x * self.unit, strict=True)
            if abs(value - change.value) > 1e-9
        }
        return replace(self.move, step=tuple(moved.get(c, c) for c in self.move.step))

    def readings(self, x: Floats) -> Floats:
        return self.at(x).after.flow.readings

    def converges(self, x: Floats) -> bool:
        return self.at(x).after.flow.converged

    def is_safe(self, x: Floats) -> bool:
        return not check_step(self.at(x))

    def distance(self, x: Floats) -> float:
        return float(np.linalg.norm(x - self.asked))

    def binding(self, x: Floats) -> tuple[Violation, ...]:
        """The limits at `x` that stand between it and what was asked."""
        found = [
            Violation.at(
                "devices", c.ref, f"{c.field} is held by its {name} limit of {edge:g}", value, edge
            )
            for c, own, value in zip(self.free, self.ranges, x * self.unit, strict=True)
            for low, high, name in own
            for edge, pressed in ((low, c.value < low), (high, c.value > high))
            if pressed and abs(value - edge) < 1e-6
        ]
        limits, here = self.move.before.network.limits, self.readings(x)
        towards = np.clip(self.asked, self.low, self.high) - x
        if length := np.linalg.norm(towards):
            slope = (self.readings(x + towards * (10 * _PROBE / length)) - here) / limits.tolerance
            near = 2 * limits.tolerance
            pressed = (here > self.upper - near) & (slope > 1e-4)
            pressed |= (here < self.lower + near) & (slope < -1e-4)
            found += [
                limits.describe(r, here[r], broken=False) for r in np.flatnonzero(pressed).tolist()
            ]
        return tuple(found)


def _nearest_safe(space: _Space, x: Floats) -> Floats:
    best: Floats = space.now
    for _ in range(_ROUNDS):
        for _ in range(_HALVINGS):
            if space.converges(x):
                break
            x = (x + best) / 2
        else:
            return best
        nearest = _solve_linearised(space, x)
        # Far from the safe set, a linearisation can miss it altogether.
        following = (x + best) / 2 if nearest is None else nearest
        safe = space.is_safe(following)
        if safe and (space.distance(following) < space.distance(best) or not space.is_safe(best)):
            best = following
        if safe and nearest is not None and np.abs(following - x).max() < _SETTLED:
            return following
        x = following
    return _last_safe_between(space, best, x)


def _solve_linearised(space: _Space, x: Floats) -> Floats | None:
    import cvxpy as cp

    tolerance = space.move.before.network.limits.tolerance
    here = space.readings(x)
    probes = [space.readings(x + _PROBE * direction) for direction in np.eye(len(x))]
    slopes = (np.array(probes) - here).T / (_PROBE * tolerance[:, None])
    # Today's readings may lie inside a limit's tolerance, and must stay feasible.
    today = space.move.before.flow.readings
    upper = np.fmin(np.fmax(space.upper, today), space.upper + tolerance)
    lower = np.fmax(np.fmin(space.lower, today), space.lower - tolerance)
    rows = np.vstack([slopes, -slopes])
    room = np.concatenate([(upper - here) / tolerance, (here - lower) / tolerance])
    steepness = np.linalg.norm(rows, axis=1)
    moves = np.isfinite(room) & (steepness > 1e-2)

    shift = cp.Variable(len(x))
    pull = space.asked - x
    distance = (cp.sum_squares(shift) - 2 * pull @ shift) / max(np.linalg.norm(pull), 1)
    constraints = [
        shift >= np.fmax(space.low - x, -_FARTHEST),
        shift <= np.fmin(space.high - x, _FARTHEST),
    ]
    if moves.any():
        constraints.append(
            rows[moves] / steepness[moves, None] @ shift <= (room / np.fmax(steepness, 1e-2))[moves]
        )
    problem = cp.Problem(cp.Minimize(distance), constraints)
    try:
        problem.solve(solver=cp.CLARABEL)
    except cp.SolverError:
        return None
    if shift.value is None:
        return None
    nearest: Floats = np.clip(np.round(x + shift.value, 6), space.low, space.high)
    return np.where(
        np.abs(nearest - space.asked) < 1e-4, np.clip(space.asked, space.low, space.high), nearest
    )


def _last_safe_between(space: _Space, safe: Floats, unsafe: Floats) -> Floats:
    for _ in range(_HALVINGS):
        if np.abs(unsafe - safe).max() < _SETTLED / 10:
            break
        middle = (safe + unsafe) / 2
        safe, unsafe = (middle, unsafe) if space.is_safe(middle) else (safe, middle)
    return safe
