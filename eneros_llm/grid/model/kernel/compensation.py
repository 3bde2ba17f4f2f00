"""Many outages at once, on one factorisation of the intact grid's Jacobian.

An outage alters the Jacobian by a matrix of low rank, which each step corrects for, and so does a
unit that reaches a reactive limit.
Only the steps use that fixed Jacobian. The mismatch is exact, and is driven to Newton's tolerance.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import chain, pairwise, repeat

import numpy as np

from eneros_llm.concurrency import preemptible, preemption_point
from eneros_llm.domain import Ref
from eneros_llm.grid.model.kernel.arrays import Complexes, Flags, Ints, UnmodelledError
from eneros_llm.grid.model.kernel.blas import one_blas_thread
from eneros_llm.grid.model.kernel.case import PLAUSIBLE_PU, KernelCase
from eneros_llm.grid.model.kernel.jacobian import Jacobian, interleave_pq, step_voltages
from eneros_llm.grid.model.kernel.newton import TOLERANCE_PU
from eneros_llm.grid.model.kernel.outage_terms import Border, BranchLoss, ControlLoss, Loss
from eneros_llm.grid.model.kernel.regulation import Regulation
from eneros_llm.grid.tables.columns import Floats

_MAX_STEPS = 25
_NEAR_PU, _Q_PER_MISMATCH = 1e-4, 10
"""Once the mismatch is this small, no reactive output is off by so many times its sum."""


class Compensation:
    def __init__(
        self, case: KernelCase, voltage: Complexes, jacobian: Jacobian, q_limits: bool
    ) -> None:
        self.case, self.voltage, self.jacobian = case, voltage, jacobian
        self.border, self.q_limits = Border(jacobian, case.circuit.free), q_limits
        self._branch = cache(partial(BranchLoss.place, case))
        rounds = case.q_limit_rounds() if q_limits else ()
        solved = [each.voltage for each in rounds if each.voltage is not None]
        self.shifts = [later / earlier for earlier, later in pairwise(solved)]
        """What each round of holding limits does to the intact grid: a start for the outages."""

    @classmethod
    def of(cls, case: KernelCase, *, q_limits: bool = False) -> "Compensation | None":
        """The solver of a case's outages, or None if the case has no solution to start from.

        With `q_limits`, each outage is solved as `KernelCase.held` would solve it.
        """
        try:
            case = case.clipped() if q_limits else case
            voltage = case.voltage
        except UnmodelledError:
            return None
        if voltage is None or not (jacobian := Jacobian(case.circuit, voltage)).is_regular:
            return None
        return cls(case, voltage, jacobian, q_limits)

    def solve(self, outages: Sequence[Sequence[Ref]]) -> Iterator[tuple[Ints, Floats]]:
        """The positions of the outages that it can solve, in groups, each with its readings."""
        alike = defaultdict(list)
        for row, elements in enumerate(preemptible(outages)):
            branches = [at for at in map(self._branch, elements) if at is not None]
            machines = [at for at in map(self._machine_index, elements) if at is not None]
            if len(branches) + len(machines) == len(elements):
                alike[len(branches), len(machines)].append([row, *branches, *machines])
        for (count, _), group in alike.items():
            rows, *places = np.array(group).T
            # A singular correction leaves its group to Newton's method proper.
            with suppress(np.linalg.LinAlgError):
                with np.errstate(all="ignore"), one_blas_thread():
                    batch = _Batch(self, len(rows), places[:count], places[count:])
                    readings, solved = batch.solve()
                yield rows[solved], readings[solved]

    def _machine_index(self, element: Ref) -> int | None:
        """The place of a generator that runs, and is not a slack."""
        if element.element != "gen":
            return None
        circuit = self.case.circuit
        machine = circuit.model.place(element, "p_mw")[1]
        runs = circuit.running[machine] and not circuit.regulation.is_slack[machine]
        return machine if runs else None


class _Batch:
    """A batch of outages of equally many branches and machines. Arrays have a row for each."""

    def __init__(
        self, intact: Compensation, count: int, branches: list[Ints], machines: list[Ints]
    ) -> None:
        self._intact, self._branches = intact, branches
        case, circuit, each = intact.case, intact.case.circuit, np.arange(count)
        self._kept = np.ones((count, len(circuit.through)), bool)
        for branch in branches:
            self._kept[each, branch] = False
        through = preemptible(self._kept & circuit.through)
        self._live = np.array([circuit.layout.reached(row, circuit.fed) for row in through])
        self._lost = np.zeros((count, len(circuit.running)), bool)
        self._power = np.tile(case.power, (count, 1))
        for machine in machines:
            self._lost[each, machine] = True
            p_pu = case.scheduled[machine] / circuit.model.base_mva
            self._power[each, circuit.machine_node[machine]] -= p_pu
        self._responses = [BranchLoss.respond(case, at, intact.jacobian) for at in branches]
        self._voltage = np.tile(intact.voltage, (count, 1))
        self._surplus = np.zeros_like(self._voltage)

    def solve(self) -> tuple[Floats, Flags]:
        """The readings, and which rows are solved."""
        case, circuit = self._intact.case, self._intact.case.circuit
        running, none = circuit.running & ~self._lost, np.zeros(self._lost.shape)
        regulation = replace(circuit.regulation, regulating=running, fixed_mvar=none)
        left, solved = np.arange(len(self._lost)), np.zeros(len(self._lost), bool)
        ends = circuit.model.devices.converters
        # An outage that blocks a DC line also alters its far end, and is left to Newton's method.
        blocks = ~self._live[:, circuit.machine_node[ends[circuit.running[ends]]]].all(axis=1)
        for shift in chain([None], self._intact.shifts, repeat(None)):
            if shift is not None:
                self._voltage[left] *= np.where(regulation.holds[left], shift / abs(shift), shift)
            solved[left] = self._converge(left, regulation)
            if not self._intact.q_limits:
                break
            q_mvar, beyond = self._reactive(regulation)
            passing = (beyond > 0) & solved[:, None]
            if not len(left := np.flatnonzero(passing.any(axis=1))):
                break
            regulation = regulation.at_limits(passing, q_mvar)
        preemption_point()
        blank = np.where(self._lost, np.nan, 0)  # a machine that is lost has no output to read
        regulation = replace(regulation, fixed_mvar=regulation.fixed_mvar + blank)
        voltage = self._voltage * self._live
        carrying = circuit.live_branches(self._live) & self._kept
        current, scheduled = case.currents(voltage), case.scheduled + blank
        readings = case.readings(voltage, current, self._surplus, scheduled, carrying, regulation)
        return readings, solved & ~blocks

    def _reactive(self, regulation: Regulation) -> tuple[Floats, Floats]:
        """Each machine's Mvar at the latest voltages, and how far a live one is past a limit."""
        circuit = self._intact.case.circuit
        q_mvar = regulation.outputs(self._surplus.imag * circuit.model.base_mva)
        live = self._live[:, circuit.machine_node]
        return q_mvar, np.where(live, regulation.beyond_mvar(q_mvar), -np.inf)

    def _is_decided(self, rows: Ints, regulation: Regulation, error: Floats) -> Flags:
        """Whether some machines pass a limit, and no further step could change which.

        Such a row is solved again with those held, so it need not be exact yet.
        """
        beyond = self._reactive(regulation)[1][rows] / self._intact.case.circuit.model.base_mva
        doubt = _Q_PER_MISMATCH * np.abs(error).sum(axis=1, keepdims=True)
        return np.asarray((beyond > 0).any(axis=1) & (np.abs(beyond) > doubt).all(axis=1))

    def _converge(self, rows: Ints, regulation: Regulation) -> Flags:
        """Solves some rows on from their last voltages, and says which of them converged."""
        intact, circuit, live = self._intact, self._intact.case.circuit, self._live[rows]
        released = circuit.regulation.holds & ~regulation.holds[rows] & live
        unknown = np.tile(circuit.free, (len(rows), 1))
        unknown[:, 1::2] |= released
        free = unknown & np.repeat(live, 2, axis=1)
        losses: list[Loss] = [ControlLoss(intact.border, released)] if released.any() else []
        for branch, responses in zip(self._branches, self._responses, strict=True):
            loss = BranchLoss(intact.case, branch[rows], responses[rows])
            loss.prepare(losses, intact.voltage, unknown, free)
            losses.append(loss)
        power = self._power[rows] + 1j * regulation.injected_mvar[rows] / circuit.model.base_mva
        return self._iterate(rows, regulation, losses, power, free)

    def _iterate(
        self, rows: Ints, regulation: Regulation, losses: list[Loss], power: Complexes, free: Flags
    ) -> Flags:
        matrix, left = self._intact.case.circuit.matrix, np.arange(len(rows))
        now, last = self._voltage[rows], np.full(len(rows), np.inf)
        solved = np.zeros(len(rows), bool)
        for _ in range(_MAX_STEPS):
            preemption_point()
            surplus = now * (matrix @ now.T).T.conj() - power
            for loss in losses:
                if isinstance(loss, BranchLoss):
                    loss.adjust(surplus, now, left)
            error = interleave_pq(surplus) * free
            worst = np.abs(error).max(axis=1)
            done = worst < TOLERANCE_PU
            near = worst < _NEAR_PU if self._intact.q_limits else done
            self._surplus[rows[left[near]]] = surplus[near]
            if (unsure := near & ~done).any():
                done[unsure] = self._is_decided(rows[left[unsure]], regulation, error[unsure])
            self._voltage[rows[left[done]]] = now[done]
            solved[left[done]] = np.abs(now[done]).min(axis=1) > PLAUSIBLE_PU
            # One that stops closing in is left to Newton's method proper.
            if not (going := ~done & (worst < 2 * last)).all():
                left, now, error, free, power = (a[going] for a in (left, now, error, free, power))
            if not len(left):
                break
            preemption_point()
            step = self._intact.jacobian.solve(error)
            for loss in losses:
                loss.correct(step, left)
            now, last = step_voltages(now, step * free), worst[going]
        return solved
