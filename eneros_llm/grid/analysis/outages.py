"""The AC solution after each of many outages."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from eneros_llm.concurrency.lazy import lazy
from eneros_llm.domain import Change, InputError, Ref
from eneros_llm.grid.analysis.batches import batch_size, on_every_core
from eneros_llm.grid.model.kernel import Compensation
from eneros_llm.grid.model.snapshot import Snapshot
from eneros_llm.grid.model.wiring import switching
from eneros_llm.grid.tables.columns import Floats
from eneros_llm.i18n import listed

Contingency = tuple[Ref, ...]
"""Elements that are lost together."""
Digest = TypeVar("Digest")

CREDIBLE = ("line", "trafo", "trafo3w", "gen")
LOSABLE = (*CREDIBLE, "impedance", "sgen", "storage", "ext_grid", "shunt")
MAX_CONTINGENCIES = 50_000
MAX_PLAIN_CONTINGENCIES = 2_000
"""On a grid that pandapower has to solve."""

_FEWEST_IN_A_BATCH = 4
"""Newton's method solves fewer outages than this before a batch is set up."""


@dataclass(frozen=True)
class OutageResults:
    """The grid after each contingency, a row for each. An unsolved one reads all NaN."""

    contingencies: Sequence[Contingency]
    readings: Floats
    converged: np.ndarray
    unserved_mw: Floats


def credible_outages(grid: Snapshot, tables: Sequence[str] = CREDIBLE) -> list[Ref]:
    """Every live element of the tables. A slack that is a generator counts as a `gen`."""
    found, changed = [], grid.values
    for name in tables:
        filed = grid.network.filed[name]
        refs = [Ref(name, index) for index in filed.index.tolist()]
        cells = zip(refs, filed.in_service.tolist(), strict=True)
        found += [ref for ref, is_in in cells if changed.get((ref, "in_service"), is_in)]
    units = grid.network.wiring.slack_units - grid.topology.open
    found += sorted(unit for unit in units if unit.element == "ext_grid" and "gen" in tables)
    live, bus_of = grid.topology.live, grid.network.bus_of
    return [element for element in found if bus_of.get(element, element) in live]


def require_losable(grid: Snapshot, elements: Sequence[Ref]) -> None:
    for ref in elements:
        grid.network.require(ref)
        if ref.element not in LOSABLE:
            kinds = listed(LOSABLE, 9)
            raise InputError(
                "{ref} cannot be an outage. Name one of: {kinds}.", ref=ref, kinds=kinds
            )


def require_few_enough(grid: Snapshot, count: int) -> None:
    most = MAX_CONTINGENCIES if grid.case else MAX_PLAIN_CONTINGENCIES
    if count > most:
        raise InputError(
            "That is {count:,} outages, and a study of this grid holds at most {most:,}. List the "
            "elements to study.",
            count=count,
            most=most,
        )


def outage_change(grid: Snapshot, element: Ref) -> Change:
    """Returns the change that takes an element out. Of parallel circuits in a row, one is lost."""
    if (circuits := grid.value(element, "parallel", 1)) > 1:
        return Change.of(element, "parallel", circuits - 1)
    return switching(element, False)


def with_outage(grid: Snapshot, contingency: Contingency) -> Snapshot:
    """The grid with the elements out."""
    return grid.apply(outage_change(grid, element) for element in contingency)


def solve_outages(
    grid: Snapshot,
    contingencies: Sequence[Contingency],
    digest: Callable[[OutageResults], Digest],
    *,
    q_limits: bool = True,
) -> Iterator[Digest]:
    """Solves in batches, on every core, and keeps only each batch's digest."""
    study, size = OutageStudy(grid, q_limits=q_limits), batch_size(grid)
    batches = [contingencies[at : at + size] for at in range(0, len(contingencies), size)]

    def work(batch: Sequence[Contingency]) -> Digest:
        return digest(study.solve(batch))

    is_shared = len(batches) > 1 and study.compensation
    yield from (on_every_core if is_shared else map)(work, batches)


class OutageStudy:
    """Solves outages with the units' reactive limits held, unless `q_limits` is false."""

    def __init__(self, grid: Snapshot, *, q_limits: bool = True) -> None:
        self._grid, self._q_limits = grid.with_warm_start(), q_limits

    @lazy
    def compensation(self) -> Compensation | None:
        """The solver of whole batches, where the kernel has a solution of the intact grid."""
        case = self._grid.case
        return Compensation.of(case, q_limits=self._q_limits) if case else None

    def solve(self, contingencies: Sequence[Contingency]) -> OutageResults:
        grid, count = self._grid, len(contingencies)
        limits = grid.network.limits
        readings, solved = np.empty((count, len(limits.rows))), np.zeros(count, bool)
        quick = self.compensation if count >= _FEWEST_IN_A_BATCH else None
        for rows, found in quick.solve(contingencies) if quick else ():
            readings[rows], solved[rows] = found, True
        dead = np.isnan(readings[:, limits.blocks["bus", "vm_pu"]])
        for row in np.flatnonzero(solved & self._may_change_slack(dead)).tolist():
            acting = with_outage(grid, contingencies[row]).topology.acting_slacks
            solved[row] = acting == grid.topology.acting_slacks
        unserved_mw = np.round(dead @ grid.bus_demand_mw + sum(grid.shed.values()), 9)
        for row in np.flatnonzero(~solved).tolist():
            after = with_outage(grid, contingencies[row])
            flow = after.held if self._q_limits else after.flow
            readings[row], solved[row] = flow.readings, flow.converged
            unserved_mw[row] = after.unserved_mw
        return OutageResults(contingencies, readings, solved, unserved_mw)

    def _may_change_slack(self, dead: np.ndarray) -> np.ndarray:
        """Which outages may change the slacks, where a batch keeps those of the intact grid."""
        grid = self._grid
        could_follow = grid.network.wiring.takeover.may_move_slack(dead, grid.bus_demand_mw)
        return could_follow | bool(grid.topology.acting_slacks)
