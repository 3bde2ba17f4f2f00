"""The AC solution at each of many steps of time, in which only loads' and units' powers differ."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from scipy import sparse

from eneros_llm.concurrency import preemptible
from eneros_llm.domain import Change, InputError, Ref
from eneros_llm.grid.analysis.batches import batch_size, on_every_core
from eneros_llm.grid.model.kernel import Dispatches
from eneros_llm.grid.model.kernel.arrays import Flags, Ints
from eneros_llm.grid.model.snapshot import Snapshot
from eneros_llm.grid.tables.columns import Floats, numbers

Digest = TypeVar("Digest")

MAX_PLAIN_STEPS = 3_000
"""On a grid that pandapower has to solve."""

_SAMPLED_STEPS = 211
_SINGLE_STEPS = 32
"""A batch's size where each step is solved by itself."""


@dataclass(frozen=True)
class StepResults:
    """The grid at some steps, a row for each. An unsolved one reads all NaN."""

    steps: Ints
    readings: Floats
    converged: Flags
    mw: dict[str, Floats]
    """The `losses`, the demand that is `served` and `cut_off`, and that of `sgen` and `storage`."""


class StepStudy:
    """Solves a grid at steps of time, as `load_flow` would with each step's powers."""

    def __init__(
        self,
        grid: Snapshot,
        cells: Sequence[tuple[Ref, str]],
        values_at: Callable[[Ints], Floats],
        steps: Ints,
    ) -> None:
        """`values_at` gives a row of the cells' values for each of some steps.

        Raises:
            InputError: There are too many steps for a grid that only pandapower solves.
        """
        if not grid.case and len(steps) > MAX_PLAIN_STEPS:
            raise InputError(
                "That is {count:,} steps, and a study of this grid holds at most {most:,}. Give a "
                "shorter span with `start` and `end`.",
                count=len(steps),
                most=MAX_PLAIN_STEPS,
            )
        self._cells, self._values_at, self._steps = cells, values_at, steps
        sample = np.random.default_rng(0).choice(steps, _SAMPLED_STEPS)
        self._mean = values_at(sample).mean(axis=0)
        self._grid = grid = self._with(grid, self._mean).with_warm_start()
        case = None if _may_change_slack(grid) else grid.case
        self._quick = Dispatches.of(case, cells) if case else None
        self._bus_mw = {table: self._by_bus(table) for table in ("load", "sgen", "storage")}

    def digests(self, digest: Callable[[StepResults], Digest]) -> Iterator[Digest]:
        """Solves in batches, on every core, and keeps only each batch's digest."""
        size = batch_size(self._grid) if self._quick else _SINGLE_STEPS
        batches = [self._steps[at : at + size] for at in range(0, len(self._steps), size)]
        each = on_every_core if self._quick and len(batches) > 1 else map
        yield from each(lambda steps: digest(self.solve(steps)), batches)

    def solve(self, steps: Ints) -> StepResults:
        values, limits = self._values_at(steps), self._grid.network.limits
        if self._quick:
            readings, losses_mw, solved = self._quick.solve(values)
        else:
            readings = np.empty((len(steps), len(limits.rows)))
            losses_mw, solved = np.empty(len(steps)), np.zeros(len(steps), bool)
        for row in preemptible(np.flatnonzero(~solved).tolist()):
            flow = self._with(self._grid, values[row]).flow
            readings[row], losses_mw[row] = flow.readings, flow.losses_mw
            solved[row] = flow.converged
        live, moves = ~np.isnan(readings[:, limits.blocks["bus", "vm_pu"]]), values - self._mean
        mw = {"losses": losses_mw}
        for table, (at_mean, by_cell) in self._bus_mw.items():
            bus_mw = moves @ by_cell + at_mean
            mw["served" if table == "load" else table] = (bus_mw * live).sum(axis=1)
            if table == "load":
                mw["cut_off"] = (bus_mw * ~live).sum(axis=1)
        return StepResults(steps, readings, solved, mw)

    def _with(self, grid: Snapshot, values: Floats) -> Snapshot:
        cells = zip(self._cells, values.tolist(), strict=True)
        return grid.apply(Change.of(*cell, value) for cell, value in cells)

    def _by_bus(self, name: str) -> tuple[Floats, sparse.csr_matrix]:
        """Returns a table's MW by bus at the mean powers, and what a unit of each cell adds."""
        grid, table = self._grid, self._grid.table(name)
        buses = grid.network.filed.bus.index
        bus = buses.get_indexer(table.bus)
        share = numbers(table, "scaling") * numbers(table, "in_service")
        own = [n for n, (ref, f) in enumerate(self._cells) if (ref.element, f) == (name, "p_mw")]
        rows = table.index.get_indexer([self._cells[n][0].index for n in own])
        by_cell = sparse.csr_matrix((share[rows], (own, bus[rows])), (len(self._cells), len(buses)))
        if name == "load":  # motors and wards are demand too
            return grid.bus_demand_mw, by_cell
        return np.bincount(bus, share * numbers(table, "p_mw"), len(buses)).astype(float), by_cell


def _may_change_slack(grid: Snapshot) -> bool:
    """Whether a generator is cut off from a slack unit, so that the powers decide who acts."""
    network = grid.network
    if not network.wiring.slack_units:
        return False
    gens = (ref for ref in network.bus_of if ref.element == "gen")
    return bool(grid.topology.acting_slacks) or not all(map(grid.is_live, gens))
