"""Solves many states with the Jacobian of one state near them.

Only the steps use that fixed Jacobian. The mismatch is exact, and is driven to Newton's tolerance.
A real array has the nodes' P and then their Q, or their angles and then their relative magnitudes.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy import sparse

from eneros_llm.concurrency import preemption_point
from eneros_llm.grid.model.kernel.arrays import Complexes, Flags, Ints
from eneros_llm.grid.model.kernel.batch.inverse import Inverse, Steps
from eneros_llm.grid.model.kernel.case import PLAUSIBLE_PU, KernelCase
from eneros_llm.grid.model.kernel.jacobian import derivatives
from eneros_llm.grid.model.kernel.newton import TOLERANCE_PU
from eneros_llm.grid.tables.columns import Floats

_MAX_STEPS = 30
_PLAIN_STEPS = 2
"""After so many steps, each is mixed with the one before by Anderson's method."""
_MOST_GROWTH = 4
"""A state whose mismatch grows by this factor in a step is given up."""
_WORTH_DROPPING = 0.35
"""Finished states are stepped along with the rest until they are this share of them."""
_SMALL_BATCH, _REUSED_BYTES = 10_000, 30_000_000

Settled = Callable[[Ints, Complexes, Floats], Flags]
"""From some states' columns, surpluses and mismatches to whether each needs no more steps."""


class Term(Protocol):
    """A way in which each state differs from the one that was linearised."""

    def adjust(self, surplus: Complexes, voltage: Complexes) -> None:
        """Turns the powers that the linearised circuit would take into the states' own."""

    def correct(self, step: Steps, error: Steps) -> None:
        """Turns the steps that the linearised circuit would make into the states' own."""

    def keep(self, columns: Ints) -> None:
        """Forgets all other states."""


class Solutions(NamedTuple):
    """The states' voltages and surpluses, in a row for each. Only the `solved` rows count."""

    voltage: Complexes
    surplus: Complexes
    solved: Flags


class Linearised:
    """A solved case with its inverted Jacobian."""

    def __init__(self, case: KernelCase) -> None:
        """Raises a LinAlgError if the case has no regular solution."""
        if case.voltage is None:
            raise np.linalg.LinAlgError
        self.case, self.voltage, size = case, case.voltage, len(case.voltage)
        self.held: Flags = ~case.circuit.free.reshape(size, 2).T.ravel()
        pairs = derivatives(case.circuit.matrix, case.voltage)
        rows, columns = (at % 2 * size + at // 2 for at in (pairs.row, pairs.col))
        self.jacobian = sparse.coo_matrix((pairs.data, (rows, columns)), pairs.shape)
        self.inverse = Inverse(self.jacobian, ~self.held)
        self._matrix = case.circuit.matrix.tocsr()

    def converge(
        self,
        voltage: Complexes,
        power: Complexes,
        held: Flags,
        terms: Sequence[Term] = (),
        is_settled: Settled | None = None,
    ) -> Solutions:
        """Solves on from `voltage`, which it overwrites. `held` marks what is not unknown.

        `power` and `held` may have one column for all the states.
        """
        size, count = voltage.shape
        if voltage.size > _SMALL_BATCH:
            _reuse_freed_memory()
        blank = np.zeros((2, count, size), complex)
        found = Solutions(blank[0], blank[1], np.zeros(count, bool))
        left, last, failed = np.arange(count), np.full(count, np.inf), np.zeros(count, bool)
        before: list[Steps] = []
        for steps in range(_MAX_STEPS + 1):
            preemption_point()
            surplus = self._surplus(voltage, power, terms)
            error: Any = np.concatenate([surplus.real, surplus.imag], dtype=self.inverse.dtype)
            np.copyto(error, 0, where=held)
            norm = np.sqrt(_dot(error, error))
            done = norm < TOLERANCE_PU
            if is_settled:
                done |= is_settled(left, surplus, norm)
            failed |= ~(norm < _MOST_GROWTH * last) & ~done | (steps == _MAX_STEPS)
            last, going = norm, np.flatnonzero(~(done | failed))
            if len(going) <= (1 - _WORTH_DROPPING) * len(left):
                rows = left[done]
                found.voltage[rows], found.surplus[rows] = voltage.T[done], surplus.T[done]
                found.solved[rows] = True
                if not len(going):
                    break
                left, last, failed, voltage, power, held, error, *before = (
                    _kept(a, going)
                    for a in (left, last, failed, voltage, power, held, error, *before)
                )
                for term in terms:
                    term.keep(going)
            step = self.inverse.solve(error)
            for term in terms:
                term.correct(step, error)
            if steps >= _PLAIN_STEPS - 1:
                step, before = _mixed(step, *before) if before else (step, [step, step])
            np.copyto(step, 0, where=held)
            move(voltage, step)
        found.solved[np.abs(found.voltage).min(axis=1) <= PLAUSIBLE_PU] = False
        return found

    def _surplus(self, voltage: Complexes, power: Complexes, terms: Sequence[Term]) -> Complexes:
        surplus: Complexes = self._matrix @ voltage
        np.conjugate(surplus, out=surplus)
        surplus *= voltage
        surplus -= power
        for term in terms:
            term.adjust(surplus, voltage)
        return surplus


def move(voltage: Complexes, step: Steps) -> None:
    """Takes a step off the voltages. It turns them by Cayley's map, which costs less than `exp`."""
    angle, scale = step.astype(float).reshape(2, *voltage.shape)
    square, factor = angle * angle, np.empty_like(voltage)
    scale -= 1
    square *= 0.25
    square += 1
    scale /= square
    square -= 2
    np.multiply(scale, square, out=factor.real)
    np.multiply(scale, angle, out=factor.imag)
    voltage *= factor


@cache
def _reuse_freed_memory() -> None:
    """Frees one large block, as glibc from then on keeps smaller ones for reuse (see mallopt).

    Otherwise each step's arrays are mapped afresh, and page faults take a third of the time.
    """
    np.empty(_REUSED_BYTES, np.uint8)


def _mixed(step: Steps, last: Steps, taken: Steps) -> tuple[Steps, list[Steps]]:
    """Mixes a step with the `last` one, in place of which `taken` was made."""
    mixed = step - last
    weight = _dot(mixed, step) / (_dot(mixed, mixed) + np.finfo(step.dtype).tiny)
    mixed += taken
    mixed *= -weight
    mixed += step
    return mixed, [step, mixed]


def _dot(one: Steps, other: Steps) -> Floats:
    return np.asarray(np.einsum("ij,ij->j", one, other))


def _kept(values: Any, columns: Ints) -> Any:
    return values if values.shape[-1] == 1 else values.take(columns, axis=-1)
