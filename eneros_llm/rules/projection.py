"""Moves unsafe setpoints to the nearest safe point, by successive AC linearisation."""

from dataclasses import dataclass

import numpy as np

from eneros_llm.domain import Step, Violation
from eneros_llm.grid import Floats
from eneros_llm.rules.rule_set import check_site_rules
from eneros_llm.rules.setpoint_space import FARTHEST, SetpointSpace, is_adjustable
from eneros_llm.rules.transition import Transition

_SETTLED = 1e-3
_SETTLED_SHARE = 1e-2
"""Linearisation errs by about the square of a step, so a safe point this near the last is final."""
_ROUNDS = 20
_HALVINGS = 30
_NEAREST_LIMITS = 40


@dataclass(frozen=True)
class Projection:
    """A safe step and the limits that bind it. The step is empty if a site's rule forbids it."""

    step: Step
    binding: tuple[Violation, ...]


def project(move: Transition) -> Projection | None:
    """Returns the nearest step that passes every rule, or None if the search finds none.

    Only the setpoints that the step names are moved. A site's rule has no slope to follow, so it
    is only asked about the point that is found.
    """
    if not any(map(is_adjustable, move.step)):
        return None
    space = SetpointSpace(move)
    x = np.clip(space.asked, space.low, space.high)
    if not space.is_safe(x):
        x = _nearest_safe(space, x)
    if not space.is_safe(x):
        return None
    if forbidden := check_site_rules(space.at(x)):
        return Projection((), tuple(forbidden))
    return Projection(space.at(x).step, space.binding(x))


def _nearest_safe(space: SetpointSpace, x: Floats) -> Floats:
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
        if space.is_safe(following):
            settled = np.clip(_SETTLED_SHARE * space.distance(following), _SETTLED, 1)
            if nearest is not None and np.linalg.norm(following - x) < settled:
                return following
            if space.distance(following) < space.distance(best) or not space.is_safe(best):
                best = following
        x = following
    return _last_safe_between(space, best, x)


def _solve_linearised(space: SetpointSpace, x: Floats) -> Floats | None:
    """Solves within the nearest linearised limits, and adds any that the answer would cross."""
    normals, room = space.linearised(x)
    held = np.zeros(len(room), bool)
    held[np.argsort(room)[:_NEAREST_LIMITS]] = True
    while (shift := _least_shift(space, x, normals[held], room[held])) is not None:
        overshoot = np.where(held, 0, normals @ shift - room)
        if not (overshoot > 1e-6).any():
            nearest: Floats = np.clip(np.round(x + shift, 6), space.low, space.high)
            as_asked = np.clip(space.asked, space.low, space.high)
            return np.where(np.abs(nearest - space.asked) < 1e-4, as_asked, nearest)
        held |= overshoot >= max(np.sort(overshoot)[-held.sum()], 1e-6)
    return None


def _least_shift(space: SetpointSpace, x: Floats, normals: Floats, room: Floats) -> Floats | None:
    import cvxpy as cp

    shift, pull = cp.Variable(len(x)), space.asked - x
    distance = (cp.sum_squares(shift) - 2 * pull @ shift) / max(np.linalg.norm(pull), 1)
    # cvxpy's time goes by the number of constraints that it compiles, so they go in as one.
    rows = np.vstack([normals, np.eye(len(x)), -np.eye(len(x))])
    most = np.concatenate(
        [room, np.fmin(space.high - x, FARTHEST), np.fmin(x - space.low, FARTHEST)]
    )
    constraints = [rows @ shift <= most]
    constraints += [
        cp.norm(x[free] + shift[free]) <= np.sqrt(max(radius**2 - fixed**2, 0))
        for _, free, fixed, radius in space.circles
    ]
    try:
        cp.Problem(cp.Minimize(distance), constraints).solve(solver=cp.CLARABEL)
    except cp.SolverError:
        return None
    return None if shift.value is None else np.asarray(shift.value)


def _last_safe_between(space: SetpointSpace, safe: Floats, unsafe: Floats) -> Floats:
    for _ in range(_HALVINGS):
        if np.abs(unsafe - safe).max() < _SETTLED / 10:
            break
        middle = (safe + unsafe) / 2
        safe, unsafe = (middle, unsafe) if space.is_safe(middle) else (safe, middle)
    return safe
