"""What output costs, from pandapower's tables of polynomial and piecewise linear costs."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np

from eneros_llm.domain import Ref
from eneros_llm.grid import Network, Snapshot
from eneros_llm.grid.tables.columns import MOST_COST_TERMS

_UNITS = {"p_mw": ("p", "mw"), "q_mvar": ("q", "mvar")}


@dataclass(frozen=True)
class Cost:
    """A unit's cost for each hour at an output: a polynomial, plus a curve through `corners`."""

    terms: tuple[float, ...] = ()
    """The polynomial's coefficients, the constant first."""
    corners: tuple[tuple[float, float], ...] = ()
    """Outputs, rising, with their costs. The outer segments go on beyond the ends."""
    startup: float = 0.0
    shutdown: float = 0.0

    @classmethod
    def convex_below(cls, corners: Iterable[tuple[float, float]]) -> "Cost":
        """Builds the highest convex curve that passes above none of these corners."""
        hull: list[tuple[float, float]] = []
        for at, cost in corners:
            while len(hull) > 1:
                (at0, cost0), (at1, cost1) = hull[-2:]
                if (cost1 - cost0) * (at - at0) < (cost - cost0) * (at1 - at0):
                    break
                hull.pop()
            hull.append((at, cost))
        return cls(corners=tuple(hull))

    def __call__(self, output: float) -> float:
        total = sum(term * output**degree for degree, term in enumerate(self.terms))
        if lines := self.lines:
            inner = [at for at, _ in self.corners[1:-1]]
            slope, intercept = lines[int(np.searchsorted(inner, output))]
            total += slope * output + intercept
        return float(total)

    @property
    def lines(self) -> list[tuple[float, float]]:
        """The slope and the intercept of each segment."""
        slopes = [(c1 - c0) / (p1 - p0) for (p0, c0), (p1, c1) in pairwise(self.corners)]
        return [(s, cost - s * at) for s, (at, cost) in zip(slopes, self.corners, strict=False)]

    def mirrored(self) -> "Cost":
        """Returns the same cost, of what a load or a store gives instead of what it takes."""
        terms = tuple(term * (-1) ** degree for degree, term in enumerate(self.terms))
        corners = tuple((-at, cost) for at, cost in reversed(self.corners))
        return Cost(terms, corners, self.startup, self.shutdown)


def cost_of(network: Network, element: Ref, field: str = "p_mw") -> Cost | None:
    """Gives the cost of an element's `p_mw` or `q_mvar`, in its own table's sign."""
    return _costs(network).get((element, field))


def cost_per_hour(grid: Snapshot) -> float | None:
    """Gives what the solved grid costs to run, or None without costs or without a solution."""
    costs = _costs(grid.network)
    if not (costs and grid.flow.converged):
        return None
    return sum(
        cost(grid.output(ref, field))
        for (ref, field), cost in costs.items()
        if grid.value(ref, "in_service") and all(map(grid.is_live, grid.nodes_of(ref)))
    )


@lru_cache(8)
def _costs(network: Network) -> dict[tuple[Ref, str], Cost]:
    costs: dict[tuple[Ref, str], Cost] = {}
    for row in network.filed.poly_cost.fillna(0).to_dict("records"):
        for field, (power, unit) in _UNITS.items():
            per = ["", f"_per_{unit}", *(f"_per_{unit}{n}" for n in range(2, MOST_COST_TERMS))]
            terms = [float(row.get(f"c{power}{n}_eur{end}", 0)) for n, end in enumerate(per)]
            if field == "p_mw" or any(terms):
                trimmed = tuple(np.trim_zeros(terms, "b"))
                costs[Ref(row["et"], int(row["element"])), field] = Cost(trimmed, (), *_starts(row))
    for row in network.filed.pwl_cost.fillna(0).to_dict("records"):
        segments = [each for each in row["points"] or () if each[1] > each[0]]
        if not segments:
            continue
        start, _, slope = segments[0]
        corners = [(float(start), float(start * slope + row.get("offset_eur", 0)))]
        for low, high, slope in segments:
            corners.append((float(high), corners[-1][1] + float(slope * (high - low))))
        field = "q_mvar" if row["power_type"] == "q" else "p_mw"
        costs[Ref(row["et"], int(row["element"])), field] = Cost((), tuple(corners), *_starts(row))
    known = {*network.bus_of, *(Ref("dcline", index) for index in network.filed.dcline.index)}
    return {key: cost for key, cost in costs.items() if key[0] in known}


def _starts(row: dict[str, float]) -> tuple[float, float]:
    return float(row.get("startup_eur", 0)), float(row.get("shutdown_eur", 0))
