"""A unit's cost in the form that the solvers take: a square, plus the highest of some lines."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from eneros_llm.planning.assets.costs import Cost
from eneros_llm.planning.assets.units import Unit

_SAMPLES = 65
_NEGLIGIBLE = 1e-5


@dataclass(frozen=True)
class Curve:
    square: float
    lines: list[tuple[float, float]]
    """The slope and the intercept of each."""
    is_exact: bool = True


def curve_of(unit: Unit, assumed: Cost | None = None) -> Curve:
    """Converts a unit's cost. One with no such form becomes the highest convex curve below it."""
    cost = unit.cost or assumed or Cost()
    constant, slope, square = (*cost.terms, 0.0, 0.0, 0.0)[:3]
    lines = cost.lines or [(0.0, 0.0)]
    if len(cost.terms) <= 3 and square >= 0 and all(a[0] <= b[0] for a, b in pairwise(lines)):
        return Curve(square, [(slope + s, constant + c) for s, c in lines])
    known = [abs(at) for at, _ in cost.corners] + [abs(unit.p_mw), 1.0]
    low = unit.min_mw if math.isfinite(unit.min_mw) else -2 * max(known)
    high = max(unit.max_mw if math.isfinite(unit.max_mw) else 2 * max(known), low + 1e-3)
    even = np.linspace(low, high, _SAMPLES if len(cost.terms) > 2 else 2).tolist()
    outputs = sorted({*even, *(at for at, _ in cost.corners if low < at < high)})
    hull = Cost.convex_below((at, cost(at)) for at in outputs)
    is_close = all(math.isclose(hull(at), cost(at), rel_tol=_NEGLIGIBLE) for at in outputs)
    return Curve(0.0, hull.lines, is_close and len(cost.terms) <= 2)
