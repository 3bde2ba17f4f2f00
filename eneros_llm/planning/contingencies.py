"""Studies outages, and ranks them by what they would do."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from math import comb, isnan

import numpy as np

from eneros_llm.concurrency import preemption_point
from eneros_llm.config import SafetySettings
from eneros_llm.domain import InputError, Margins, Ref, Violation
from eneros_llm.grid import (
    Contingency,
    Floats,
    OutageResults,
    Snapshot,
    credible_outages,
    require_few_enough,
    require_losable,
    solve_outages,
)
from eneros_llm.grid.query.fields import COMBINED
from eneros_llm.i18n import Text, joined, listed
from eneros_llm.rules import emergency_band

_POINTS_PER_TOLERANCE = 0.05
"""A point of severity is a point of loading, or 0.002 pu."""


class OutageResult(Margins):
    """The grid after one outage, or after two at once."""

    element: str
    index: int
    also: Ref | None
    """The second element of a double outage."""
    converged: bool
    lost_mw: float
    """The part of `unserved_mw` that the outage cuts off."""
    most_loaded: Ref | None = None
    """The branch that carries `max_loading_percent`."""
    broken_limits: int
    """Emergency limits that it breaks, or breaks more deeply than the intact grid does."""
    worst: Violation | None
    severity: float | None
    """The percentage of the load that is lost, plus the points by which `worst` is broken."""

    @property
    def lost(self) -> Contingency:
        return Ref(self.element, self.index), *filter(None, [self.also])

    @property
    def name(self) -> str:
        return Text("{a} and {b}", a=self.lost[0], b=self.also) if self.also else joined(self.lost)

    @property
    def is_harmful(self) -> bool:
        return self.lost_mw > 0 or self.worst is not None

    @property
    def rank(self) -> tuple[bool, float, float]:
        """The sort key: outages without a solution first, then by severity, then by loading."""
        return self.converged, -(self.severity or 0), -round(self.max_loading_percent or 0, 4)


def list_contingencies(
    grid: Snapshot, elements: Sequence[Ref], order: int, tables: Sequence[str] = ()
) -> list[Contingency]:
    """Lists each element, and each live one of the tables, and at order 2 each pair.

    With neither elements nor tables it takes all that are credible.
    """
    require_losable(grid, elements)
    kinds = [kind for table in tables for kind in COMBINED.get(table, (table,))]
    of_tables = credible_outages(grid, kinds) if kinds else []
    if kinds and not of_tables:
        raise InputError("The grid has nothing live in {tables} to lose.", tables=listed(tables))
    singles = list(dict.fromkeys([*elements, *of_tables])) or credible_outages(grid)
    sizes = range(1, order + 1)
    require_few_enough(grid, sum(comb(len(singles), size) for size in sizes))
    return [lost for size in sizes for lost in combinations(singles, size)]


def assess_contingencies(
    grid: Snapshot,
    contingencies: Sequence[Contingency],
    safety: SafetySettings,
    *,
    q_limits: bool = True,
) -> Iterator[list[OutageResult]]:
    """Yields results in batches and in order, each against the intact grid solved alike."""
    assessor = _Assessor(grid, (grid.held if q_limits else grid.flow).readings, safety)
    return solve_outages(grid, contingencies, assessor.assess, q_limits=q_limits)


class _Assessor:
    def __init__(self, grid: Snapshot, intact: Floats, safety: SafetySettings) -> None:
        self._limits, self._band = grid.network.limits, emergency_band(grid, safety)
        self._reached = np.fmin(self._band[0], intact), np.fmax(self._band[1], intact)
        self._unserved_mw = grid.unserved_mw
        self._demand_mw = float(np.fmax(grid.bus_demand_mw, 0).sum()) or 1.0

    def assess(self, after: OutageResults) -> list[OutageResult]:
        limits, readings = self._limits, after.readings
        vm_pu = readings[:, limits.blocks["bus", "vm_pu"]]
        lowest, highest = _extremes(np.fmin, vm_pu), _extremes(np.fmax, vm_pu)
        loading = _extremes(np.fmax, readings[:, limits.rated_loading])
        carriers = limits.most_loaded_rows(readings).tolist()
        excess = np.fmax(limits.excess(readings, *self._reached), 0)
        broken, rows = (excess > 1).sum(axis=1).tolist(), excess.argmax(axis=1).tolist()
        lost = np.round(after.unserved_mw - self._unserved_mw, 9)
        points = np.where(broken, _POINTS_PER_TOLERANCE * excess[range(len(rows)), rows], 0)
        severity = np.round(100 * np.maximum(lost, 0) / self._demand_mw + points, 4).tolist()
        converged, unserved_mw, lost_mw = (
            each.tolist() for each in (after.converged, after.unserved_mw, lost)
        )
        preemption_point()
        results = []
        for n, (first, *second) in enumerate(after.contingencies):
            worst = None
            if broken[n]:
                worst = limits.describe(rows[n], readings[n, rows[n]], band=self._band)
            results.append(
                OutageResult(
                    element=first.element,
                    index=first.index,
                    also=second[0] if second else None,
                    converged=converged[n],
                    unserved_mw=unserved_mw[n],
                    lost_mw=lost_mw[n],
                    min_vm_pu=lowest[n],
                    max_vm_pu=highest[n],
                    max_loading_percent=loading[n],
                    most_loaded=None if loading[n] is None else limits.rows[carriers[n]][0],
                    broken_limits=broken[n],
                    worst=worst,
                    severity=severity[n] if converged[n] else None,
                )
            )
        return results


def _extremes(pick: np.ufunc, readings: Floats) -> list[float | None]:
    values = pick.reduce(readings, axis=1, initial=np.nan)
    return [None if isnan(value) else value for value in values.tolist()]
