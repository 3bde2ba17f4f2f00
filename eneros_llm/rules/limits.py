"""Rules on the solved grid: it has a solution, and no limit is broken past its mark."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from eneros_llm.domain import Mark, Step, Violation
from eneros_llm.grid import Floats, Snapshot
from eneros_llm.rules.marks import Band, View, baseline_marks, by_row, drifted, no_worse
from eneros_llm.rules.transition import Transition

_HELD = "with reactive limits held"


def solvable(move: Transition) -> Iterator[Violation]:
    if (failure := move.after.flow.failure) and not _only_isolates(move):
        yield Violation(rule="solvable", message=failure)


def within_limits(move: Transition) -> list[Violation]:
    """Voltages, loadings, angles, and the output of generators and infeeds."""
    return _past_marks(move, as_it_is(move.before), move.after.flow.readings)


def within_limits_when_held(move: Transition) -> list[Violation]:
    """The same, where a unit would pass its reactive limit and a real one would stop there."""
    if not _is_judged_held(move):
        return []
    if failure := move.after.held.failure:
        found = [Violation(rule="solvable", message=failure)]
    else:
        found = _past_marks(move, when_held(move.before), move.after.held.readings)
    return [each.model_copy(update={"message": f"{_HELD}, {each}"}) for each in found]


def allowed_band(move: Transition, *, going_back: bool | None = None) -> Band:
    """The limits, widened to where they may be broken after the step."""
    return no_worse(move, as_it_is(move.before), going_back=going_back)


def baseline_band(grid: Snapshot) -> Band:
    """The limits, widened to where they may break again on the way back."""
    return baseline_marks(grid, as_it_is(grid))


def clears_baseline(states: Sequence[Snapshot], steps: Sequence[Step]) -> bool:
    """Whether setpoints end a breach that the baseline has too, so that it excuses none again."""
    start = states[0]
    if start.status.has_unrepaired_fault:
        return False

    def broken(grid: Snapshot) -> NDArray[np.bool_]:
        limits = grid.network.limits
        return limits.excess(grid.flow.readings, limits.lower, limits.upper) > 1

    for step, (before, after) in zip(steps, pairwise(states), strict=True):
        if not any(change.is_switching or change.element == "load" for change in step):
            cleared = broken(before) > broken(after)
            if cleared.any() and (cleared & broken(start.baseline or start)).any():
                return True
    return False


def marks_after(move: Transition) -> Iterator[Mark]:
    after, limits = move.after, move.before.network.limits
    band = limits.lower, limits.upper
    if (limits.excess(after.flow.readings, *band) > 1).any():
        yield from drifted(after, after.flow.readings, band, allowed_band(move))
    if _is_judged_held(move):
        allowed = no_worse(move, when_held(move.before))
        yield from drifted(after, after.held.readings, band, allowed, held=True)


def as_it_is(grid: Snapshot) -> View:
    limits = grid.network.limits
    return View((limits.lower, limits.upper), lambda state: state.flow.readings, _marked)


def when_held(grid: Snapshot) -> View:
    return View(
        as_it_is(grid).band,
        lambda state: state.held.readings,
        lambda state: _marked(state, held=state.held is not state.flow),
    )


def _marked(grid: Snapshot, *, held: bool = False) -> Floats:
    return by_row(grid, (m for m in grid.status.marks if m.held == held and not m.outage))


def _past_marks(move: Transition, view: View, readings: Floats) -> list[Violation]:
    limits = move.before.network.limits
    if not (limits.excess(readings, *view.band) > 1).any():
        return []  # and the earlier states need not be solved
    return limits.outside(readings, *no_worse(move, view))


def _is_judged_held(move: Transition) -> bool:
    """Having had no solution with the limits held counts as a limit that is already broken."""
    after, baseline = move.after, move.start.baseline
    if not after.flow.converged or after.held is after.flow or not move.before.held.converged:
        return False
    return not (baseline and move.goes_back and not baseline.held.converged)


def _only_isolates(move: Transition) -> bool:
    """Whether the step, on a grid with no solution, only opens devices on dead plant."""
    before = move.before
    return not before.flow.converged and all(
        change.is_switching and not change.value and not before.is_live(change.ref)
        for change in move.step
    )
