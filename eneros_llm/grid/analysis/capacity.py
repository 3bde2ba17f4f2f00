"""How much power can be added to a grid before a limit stops it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

import numpy as np
import pandapower as pp

from eneros_llm.concurrency import preemption_point
from eneros_llm.domain import InputError, Ref
from eneros_llm.grid.model.kernel import KernelCase, UnmodelledError
from eneros_llm.grid.model.power_flow import Solver
from eneros_llm.grid.model.snapshot import Snapshot
from eneros_llm.grid.tables.columns import Floats

MAX_BUS_PAIRS = 10_000_000
"""The most that the buses of one study, times those of the grid, may come to."""
MAX_PLAIN_BUSES = 300
"""On a grid that pandapower has to solve."""
UNLIMITED_MW = 1e6

_PRECISION, _COLLAPSE_PRECISION, _LEAST_MW = 1e-4, 2e-3, 1e-7
_PROBE_PU = 1e-4
_MOST_GROWTH = 1000
_SECANT_STEPS = 12

Cause = Literal["limit", "broken", "collapse", "none", "dead"]
"""What stops an addition: a limit, one that is broken already, no solution, nothing, no supply."""
Reader = Callable[[float], Floats | None]
"""From the MW that are added to the readings, or to None where there is no solution."""


class Capacity(NamedTuple):
    p_mw: float | None
    """None if nothing limits it."""
    cause: Cause
    row: int | None = None
    """The reading that binds."""
    limit: float | None = None


class CapacitySearch:
    """Finds capacities of a solved grid. Every trial is a full AC power flow.

    As at the gate, a limit that is broken already may get worse by one tolerance and no more.
    """

    def __init__(self, grid: Snapshot, *, unit_limits: bool = True) -> None:
        self._grid, self._limits = grid, grid.network.limits
        limits, now = self._limits, grid.flow.readings
        counted = ~np.isnan(now)
        for (_, column), rows in limits.blocks.items():
            if column == "loading_percent":
                counted[rows] &= limits.rated_loading[rows]
            elif column in ("p_mw", "q_mvar"):
                counted[rows] &= unit_limits
        # Each limit is a row and a sign, so that a lower one reads as an upper one.
        bounds = np.array([limits.upper, -limits.lower])
        side, self._rows = np.nonzero(np.isfinite(bounds) & counted)
        self._signs, self._bounds = 1 - 2 * side, bounds[side, self._rows]
        tolerance = limits.tolerance[self._rows]
        beyond = self._signs * now[self._rows] - self._bounds
        self._broken = beyond > tolerance
        # A reading that is held on its limit must not bind through the solver's residue.
        self._leeway = beyond * self._broken + tolerance * (beyond > -tolerance / 100)

    @property
    def broken_rows(self) -> list[int]:
        """The readings whose limits count, and are broken before anything is added."""
        return list(self._rows[self._broken].tolist())

    def at_buses(self, buses: Sequence[Ref], mva_per_mw: complex) -> Iterator[Capacity]:
        """Yields the MW that each bus can take alone, if each MW injects `mva_per_mw`."""
        grid, found = self._grid, dict[int, Capacity]()
        _require_few_enough(grid, len(buses))
        for bus in buses:
            if not grid.is_live(bus):
                yield Capacity(0.0, "dead")
                continue
            row = grid.network.bus_row[bus]
            node = int(grid.case.circuit.layout.node[row]) if grid.case else row
            if node not in found:
                found[node] = self.along(_Injection(grid, bus, mva_per_mw).read)
            yield found[node]

    def along(self, read: Reader) -> Capacity:
        """Returns the most MW that `read` can be given, by a secant search on every limit at once.

        The first trial is small, and gives the sensitivities. The search halves its bracket where
        the secant leaves it or is slow, as near a voltage collapse.
        """
        low, high, binding = 0.0, np.inf, None
        last_mw, last = 0.0, self._excess(self._grid.flow.readings)
        mw, trials = _PROBE_PU * float(self._grid.network.filed.sn_mva), 0
        while True:
            preemption_point()
            readings, aim, trials = read(mw), np.nan, trials + 1
            if readings is None:
                high, binding = mw, None
            else:
                excess = self._excess(readings)
                aim, nearest = _first_crossing(last_mw, last, mw, excess)
                last_mw, last = mw, excess
                if (excess > 0).any():
                    high, binding = mw, nearest if excess[nearest] > 0 else int(excess.argmax())
                elif mw >= UNLIMITED_MW:
                    return Capacity(None, "none")
                elif 0 <= aim - (low := mw) <= _PRECISION * mw:
                    return self._bound_by(low, nearest)
            precision = _COLLAPSE_PRECISION if binding is None else _PRECISION
            if high - low <= max(precision * low, _LEAST_MW):
                return self._bound_by(low, binding)
            mw = aim * (1 - _PRECISION / 2)  # just short, so that the last trial is a safe one
            if high == np.inf:
                least = low * (2 if trials > _SECANT_STEPS else 1)
                mw = min(mw if mw > least else 2 * low, _MOST_GROWTH * low, UNLIMITED_MW)
            elif trials > _SECANT_STEPS or not low < mw < high:
                mw = float(np.sqrt(low * high)) if low else high / 10

    def _excess(self, readings: Floats) -> Floats:
        """How far each reading is past what it is allowed. Above zero, it stops the addition."""
        excess = self._signs * readings[self._rows] - self._bounds - self._leeway
        return np.asarray(np.nan_to_num(excess, nan=-1.0))

    def _bound_by(self, mw: float, at: int | None) -> Capacity:
        if at is None:
            return Capacity(mw, "collapse")
        limit = float(self._signs[at] * self._bounds[at])
        return Capacity(mw, "broken" if self._broken[at] else "limit", int(self._rows[at]), limit)


def _first_crossing(mw_a: float, a: Floats, mw_b: float, b: Floats) -> tuple[float, int]:
    """Returns where the first limit is reached on straight lines through two trials, and which."""
    slope = (b - a) / (mw_b - mw_a)
    reached = mw_b - np.divide(b, slope, np.full(len(b), -np.inf), where=slope > 0)
    return float(reached[first := int(reached.argmin())]), first


def _require_few_enough(grid: Snapshot, count: int) -> None:
    most = MAX_BUS_PAIRS // len(grid.network.bus_row)
    if count > (most := most if grid.case else min(most, MAX_PLAIN_BUSES)):
        raise InputError(
            "That is {count:,} buses, and a study of this grid holds at most {most:,}. List the "
            "buses to study.",
            count=count,
            most=most,
        )


class _Injection:
    """A new injection at one bus. The kernel solves each size from the one before."""

    def __init__(self, grid: Snapshot, bus: Ref, mva_per_mw: complex) -> None:
        self._grid, self._bus, self._mva_per_mw = grid, bus, mva_per_mw
        self._last = grid.case

    def read(self, mw: float) -> Floats | None:
        if (case := self._grid.case) and self._last and not self._grid.plain:
            with suppress(UnmodelledError):
                return self._on_kernel(case, self._last, mw * self._mva_per_mw)
        return self._plainly(mw * self._mva_per_mw)

    def _on_kernel(self, case: KernelCase, last: KernelCase, mva: complex) -> Floats | None:
        trial = case.with_injection(self._grid.network.bus_row[self._bus], mva, last.latest)
        if not (solution := trial.solution()):
            return None
        self._last = trial
        return solution[0]

    def _plainly(self, mva: complex) -> Floats | None:
        network = self._grid.network
        net = pp.pandapowerNet({**network.filed, "sgen": network.filed.sgen.copy()})
        pp.create_sgen(net, self._bus.index, mva.real, mva.imag)
        flow = Solver(net, network.limits).solve(self._grid.solved_values)
        return flow.readings if flow.converged else None
