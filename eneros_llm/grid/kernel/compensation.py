"""Many outages at once, on one factorisation of the intact grid's Jacobian.

An outage alters the Jacobian by a matrix of low rank, which each step corrects for.
Only the steps use that fixed Jacobian. The mismatch is exact, and is driven to Newton's tolerance.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, partial

import numpy as np

from eneros_llm.domain import Ref
from eneros_llm.grid.kernel.arrays import Complexes, Flags, Ints, UnmodelledError
from eneros_llm.grid.kernel.blas import one_blas_thread
from eneros_llm.grid.kernel.case import PLAUSIBLE_PU, Case
from eneros_llm.grid.kernel.jacobian import Jacobian, paired, stepped
from eneros_llm.grid.kernel.losses import BranchLoss, GeneratorLoss
from eneros_llm.grid.kernel.newton import TOLERANCE_PU
from eneros_llm.grid.tables import Floats
from eneros_llm.pacing import give_way, yielding

_MAX_STEPS = 25

Losses = Sequence[BranchLoss | GeneratorLoss]


class Compensation:
    def __init__(self, case: Case, voltage: Complexes, jacobian: Jacobian) -> None:
        self._case, self._circuit = case, case.circuit
        self._voltage, self._jacobian = voltage, jacobian
        self._branch = cache(partial(BranchLoss.place, case))
        self._machine = cache(partial(GeneratorLoss.place, case))

    @classmethod
    def of(cls, case: Case) -> "Compensation | None":
        """None if the intact grid has no solution to start from."""
        try:
            voltage = case.voltage
        except UnmodelledError:
            return None
        if voltage is None or not (jacobian := Jacobian(case.circuit, voltage)).is_regular:
            return None
        return cls(case, voltage, jacobian)

    def solve(self, outages: Sequence[Sequence[Ref]]) -> Iterator[tuple[Ints, Floats]]:
        """The positions of those that it can solve, in groups, with a row of readings for each."""
        alike = defaultdict(list)
        for row, elements in enumerate(yielding(outages)):
            branches = [at for at in map(self._branch, elements) if at is not None]
            machines = [at for at in map(self._machine, elements) if at is not None]
            if len(branches) + len(machines) == len(elements):
                alike[len(branches), len(machines)].append([row, *branches, *machines])
        for (count, _), group in alike.items():
            rows, *places = np.array(group).T
            with np.errstate(all="ignore"), one_blas_thread():
                readings, solved = self._solve(
                    [BranchLoss(self._case, at) for at in places[:count]],
                    [GeneratorLoss(self._case, at) for at in places[count:]],
                    np.arange(len(rows)),
                )
            yield rows[solved], readings[solved]

    def _solve(
        self, branches: list[BranchLoss], generators: list[GeneratorLoss], each: Ints
    ) -> tuple[Floats, Flags]:
        circuit = self._circuit
        losses: Losses = [*branches, *generators]
        through = np.tile(circuit.through, (len(each), 1))
        for branch in branches:
            through[each, branch.branches] = False
        live = np.array([circuit.layout.reached(row, circuit.fed) for row in yielding(through)])
        free = np.repeat(live, 2, axis=1) & circuit.free
        for done, loss in enumerate(losses):
            solve = partial(self._step, losses[:done], each)
            if isinstance(loss, BranchLoss):
                loss.prepare(solve, self._voltage, free)
            else:
                loss.prepare(solve, self._jacobian.whole, free, live)
        voltage, solved = self._iterate(losses, each, free)
        give_way()
        voltage *= live
        surplus, current = self._surplus(losses, each, voltage), self._case.currents(voltage)
        carrying = circuit.live_branches(live)
        for branch in branches:
            carrying[each, branch.branches] = False
        for generator in generators:
            surplus[each, generator.nodes] = complex(np.nan, np.nan)  # it has no output to read
        return self._case.readings(voltage, current, surplus, carrying=carrying), solved

    def _iterate(self, losses: Losses, left: Ints, free: Flags) -> tuple[Complexes, Flags]:
        voltage, solved = np.tile(self._voltage, (len(left), 1)), np.zeros(len(left), bool)
        now, last = voltage, np.full(len(left), np.inf)
        for _ in range(_MAX_STEPS):
            error = paired(self._surplus(losses, left, now)) * free
            worst = np.abs(error).max(axis=1)
            done = worst < TOLERANCE_PU
            voltage[left[done]], solved[left[done]] = now[done], True
            # One that stops closing in is left to Newton's method proper.
            if not (going := ~done & (worst < 2 * last)).all():
                left, now, error, free = left[going], now[going], error[going], free[going]
            if not len(left):
                break
            now, last = stepped(now, self._step(losses, left, error) * free), worst[going]
        return voltage, solved & (np.abs(voltage).min(axis=1) > PLAUSIBLE_PU)

    def _step(self, losses: Losses, left: Ints, error: Floats) -> Floats:
        give_way()
        step = self._jacobian.solve(error)
        for loss in losses:
            loss.correct(step, left)
        return step

    def _surplus(self, losses: Losses, left: Ints, voltage: Complexes) -> Complexes:
        """What each node injects beyond its schedule."""
        give_way()
        surplus: Complexes = voltage * (self._circuit.matrix @ voltage.T).T.conj()
        surplus -= self._case.power
        for loss in losses:
            loss.adjust(surplus, voltage, left)
        return surplus
