"""Many outages at once, on the intact grid's Jacobian.

An outage alters the Jacobian by a matrix of low rank, which each step corrects for. With reactive
limits, an outage goes through the rounds of holding them beside the intact grid, on the Jacobian of
each round, so that only the units in which the two differ need a correction.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import count

import numpy as np

from eneros_llm.concurrency import preemptible, preemption_point
from eneros_llm.domain import Ref
from eneros_llm.grid.model.kernel.arrays import Complexes, Flags, Ints, UnmodelledError
from eneros_llm.grid.model.kernel.batch.chord import Linearised, Solutions, Term, move
from eneros_llm.grid.model.kernel.batch.outage_terms import Border, BranchLoss, ControlChange
from eneros_llm.grid.model.kernel.blas import one_blas_thread
from eneros_llm.grid.model.kernel.case import KernelCase
from eneros_llm.grid.model.kernel.circuit import Circuit
from eneros_llm.grid.model.kernel.regulation import Regulation
from eneros_llm.grid.tables.columns import Floats

_NEAR_PU, _Q_PER_MISMATCH = 1e-2, 10
"""Once the mismatch's norm is this small, no reactive output is off by so many times that norm."""


class Compensation:
    """Solves the outages of one case."""

    def __init__(self, rounds: Sequence[Linearised], q_limits: bool) -> None:
        self.case, self.q_limits = rounds[0].case, q_limits
        circuit = self.case.circuit
        self.stations, station = np.unique(circuit.machine_node, return_inverse=True)
        """The nodes that have machines."""
        self.regulation = replace(circuit.regulation, node=station, fed=circuit.fed[self.stations])
        """The intact grid's, by station."""
        self.rounds, self._branch = rounds, BranchLoss.places(self.case)
        self.border = cache(partial(Border, nodes=self.stations))
        self.bridges = circuit.layout.bridges(circuit.through, circuit.fed)

    @classmethod
    def of(cls, case: KernelCase, *, q_limits: bool = False) -> "Compensation | None":
        """The solver of a case's outages, or None if the case has no solution to start from.

        With `q_limits`, each outage is solved as `KernelCase.held` would solve it.
        """
        rounds: list[Linearised] = []
        with suppress(UnmodelledError, np.linalg.LinAlgError), one_blas_thread():
            for each in preemptible(case.q_limit_rounds() if q_limits else [case]):
                rounds.append(Linearised(each))
        return cls(rounds, q_limits) if rounds else None

    def solve(self, outages: Sequence[Sequence[Ref]]) -> Iterator[tuple[Ints, Floats]]:
        """The positions of the outages that it can solve, in groups, each with its readings."""
        alike = defaultdict(list)
        for row, elements in enumerate(outages):
            branches = [self._branch[ref] for ref in elements if ref in self._branch]
            machines = [at for at in map(self._machine_index, elements) if at is not None]
            if len(branches) + len(machines) == len(elements):
                alike[len(branches), len(machines)].append([row, *branches, *machines])
        for (lost, _), group in alike.items():
            rows, *places = np.array(group).T
            # A singular correction leaves its group to Newton's method proper.
            with suppress(np.linalg.LinAlgError):
                with np.errstate(all="ignore"), one_blas_thread():
                    readings, solved = _Batch(self, len(rows), places[:lost], places[lost:]).solve()
                yield (rows, readings) if solved.all() else (rows[solved], readings[solved])

    def _machine_index(self, element: Ref) -> int | None:
        """The place of a generator that runs, and is not a slack."""
        if element.element != "gen":
            return None
        circuit = self.case.circuit
        machine = circuit.model.place(element, "p_mw")[1]
        runs = circuit.running[machine] and not circuit.regulation.is_slack[machine]
        return machine if runs else None


class _Batch:
    """A batch of outages of equally many branches and machines. Its arrays have a row for each."""

    def __init__(
        self, intact: Compensation, size: int, branches: list[Ints], machines: list[Ints]
    ) -> None:
        self._intact, self._branches, self._machines = intact, branches, machines
        circuit, each = intact.case.circuit, np.arange(size)
        self._kept = np.ones((size, len(circuit.through)), bool)
        for branch in branches:
            self._kept[each, branch] = False
        self._live = np.tile(circuit.live, (size, 1))
        may_cut = intact.bridges[branches[0]] if len(branches) == 1 else [len(branches)] * size
        for row in preemptible(np.flatnonzero(may_cut).tolist()):
            self._live[row] = circuit.layout.reached(self._kept[row] & circuit.through, circuit.fed)
        self._lost = np.zeros((size, len(circuit.running)), bool)
        for machine in machines:
            self._lost[each, machine] = True
        self._fed_machines = self._live[:, circuit.machine_node]

    def solve(self) -> tuple[Floats, Flags]:
        """The readings, and which rows are solved."""
        case, circuit = self._intact.case, self._intact.case.circuit
        (voltage, surplus, solved), q_mvar = self._hold_limits()
        preemption_point()
        ends = circuit.model.devices.converters
        # An outage that blocks a DC line also alters its far end, and is left to Newton's method.
        blocks = ~self._fed_machines[:, ends[circuit.running[ends]]].all(axis=1)
        blank = np.where(self._lost, np.nan, 0)  # a machine that is lost has no output to read
        voltage[~self._live] = 0
        carrying = circuit.live_branches(self._live) & self._kept
        current, scheduled = case.currents(voltage), case.scheduled + blank
        readings = case.readings(voltage, current, surplus, scheduled, carrying, q_mvar + blank)
        return readings, solved & ~blocks

    def _hold_limits(self) -> tuple[Solutions, Floats]:
        """Solves again until no more machines pass a limit, and also returns each one's Mvar."""
        intact, left = self._intact, np.arange(len(self._lost))
        running, none = intact.regulation.regulating & ~self._lost, np.zeros(self._lost.shape)
        regulation = replace(intact.regulation, regulating=running, fixed_mvar=none)
        found = latest = self._converge(intact.rounds[0], left, regulation, None)
        q_mvar = outputs = self._outputs(regulation, latest.surplus[:, intact.stations])
        for number in count(1) if intact.q_limits else ():
            passing = (regulation.beyond_mvar(outputs) > 0) & self._fed_machines[left]
            if not len(again := np.flatnonzero(passing.any(axis=1) & latest.solved)):
                break
            regulation = _rows_of(regulation, again).at_limits(passing[again], outputs[again])
            left, start = left[again], latest.voltage[again]
            last, now = (intact.rounds[: n + 1][-1] for n in (number - 1, number))
            if now is not last:  # what the round does to the intact grid is a start
                shift = now.voltage / last.voltage
                moves = np.ones(start.shape, bool)
                moves[:, intact.stations] = ~regulation.holds
                start *= np.where(moves, shift, shift / abs(shift))
            latest = self._converge(now, left, regulation, start.T.copy())
            for whole, part in zip(found, latest, strict=True):
                whole[left] = part
            q_mvar[left] = outputs = self._outputs(regulation, latest.surplus[:, intact.stations])
        return found, q_mvar

    def _outputs(self, regulation: Regulation, surplus: Complexes) -> Floats:
        return regulation.outputs(surplus.imag * self._intact.case.circuit.model.base_mva)

    def _converge(
        self, near: Linearised, rows: Ints, regulation: Regulation, voltage: Complexes | None
    ) -> Solutions:
        """Solves some rows from their columns of voltages, or else from the intact grid's."""
        intact, live = self._intact, self._live[rows]
        stations, size = intact.stations, live.shape[1]
        held = near.held[:, None] | np.tile(~live.T, (2, 1))
        holds = regulation.holds | ~live[:, stations]
        held[size + stations] = holds.T
        terms: list[Term] = []
        if (changed := (holds != near.held[size + stations]) & live[:, stations]).any():
            terms.append(ControlChange(intact.border(near), changed))
        for branch in self._branches:
            terms.append(BranchLoss(near, branch[rows], held, terms))
        if voltage is None:
            voltage = np.repeat(near.voltage[:, None], len(rows), axis=1)
            if len(terms) == 1 and isinstance(terms[0], BranchLoss):
                move(voltage, terms[0].first_step())
        is_fed, circuit = self._fed_machines[rows], intact.case.circuit
        decided = _Verdicts(circuit, regulation, is_fed) if intact.q_limits else None
        return near.converge(voltage, self._power(rows, regulation), held, terms, decided)

    def _power(self, rows: Ints, regulation: Regulation) -> Complexes:
        """Returns the scheduled injections, in a column for each row or in one for all."""
        case, circuit = self._intact.case, self._intact.case.circuit
        if not (self._machines or regulation.fixed_mvar.any()):
            return case.power[:, None]
        power, base_mva = np.repeat(case.power[:, None], len(rows), axis=1), circuit.model.base_mva
        power[self._intact.stations] += 1j / base_mva * regulation.injected_mvar.T
        for machine in (lost[rows] for lost in self._machines):
            at = circuit.machine_node[machine], np.arange(len(rows))
            power[at] -= case.scheduled[machine] / base_mva
        return power


class _Verdicts:
    """Tells when some machines pass a limit, and no further step could change which.

    Such an outage is solved again with those held, so it need not be exact yet.
    """

    def __init__(self, circuit: Circuit, regulation: Regulation, is_fed: Flags) -> None:
        """`regulation` and `is_fed` have a row of machines for each outage."""
        self._nodes, base_mva = circuit.machine_node, circuit.model.base_mva
        lowest, highest = regulation.surplus_range_mvar()
        self._range = np.where(is_fed, [lowest, -highest], -np.inf).mT.copy() / base_mva

    def __call__(self, columns: Ints, surplus: Complexes, norm: Floats) -> Flags:
        if not (is_near := norm < _NEAR_PU).any():
            return is_near
        q_pu, (under, over) = surplus.imag[self._nodes], self._range.take(columns, axis=-1)
        beyond = np.maximum(under - q_pu, over + q_pu)
        is_clear = np.abs(beyond).min(axis=0) > _Q_PER_MISMATCH * norm
        return np.asarray(is_near & is_clear & (beyond.max(axis=0) > 0))


def _rows_of(regulation: Regulation, rows: Ints) -> Regulation:
    return replace(
        regulation, regulating=regulation.regulating[rows], fixed_mvar=regulation.fixed_mvar[rows]
    )
