"""Searches for a few options that give a solution to states that have none.

With no solution there are no readings to steer by. So load and generation are scaled down until
there is one, and each move is chosen by how far it lets them be scaled up again.
"""

import math
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from eneros_llm.domain import Change, Ref
from eneros_llm.grid import Snapshot
from eneros_llm.planning.remedies.menu import Choice
from eneros_llm.planning.remedies.states import NOW
from eneros_llm.planning.remedies.trials import Trials

_FULL = 2048
"""A level is a share of the present load, and this one is all of it."""
_HIGHEST = _FULL + _FULL // 32
"""A climb goes on past the first solution, which lies at the very edge of collapse."""
_STRIDE = _FULL // 16
_SCALED = ("load", "sgen", "gen", "storage")
_ROUNDS = 16
"""Each round may spend this part of the budget, on the options nearest to the weakest buses."""
_ENOUGH_TRIED = 200
_WEAKEST = 5
_LEAST_EASING = 0.01


def find_solution(trials: Trials) -> None:
    """Tries to give a solution to each state that has none, and leaves it in `trials`."""
    _Climb(trials).run()


class _Climb:
    """A greedy climb, which takes the option that raises the loadability most."""

    def __init__(self, trials: Trials) -> None:
        self._trials, self._menu, self._states = trials, trials.menu, trials.states
        starts = self._states.starts
        outages = [state for state in range(1, len(starts)) if not starts[state].held.converged]
        self._unsolved = [NOW] if trials.has_collapsed else outages
        self._barred: set[str] = set()
        """The actions that a climb may not begin with, since one that did has failed."""
        self._scaled = lru_cache(8 * len(self._unsolved))(self._scale)

    def run(self) -> None:
        """Climbs from no move, then from moves that ease the units, and then by other ways."""
        if self._try(first := [*self._climb(())]):
            return
        eased = [*self._ease_units()]
        if self._try(eased) or any(self._try([*self._climb(each)]) for each in eased[::2]):
            return
        while first:
            self._barred.add(self._menu.entries[first[0][0]].action)
            if self._try(first := [*self._climb(())]):
                return

    def _try(self, path: list[Choice]) -> bool:
        """Tries the sets from the last, and tells whether one gives a state a solution."""
        trials, at_first = self._trials, self._trials.best.rank.unsolved
        for choice in reversed(path):
            if self._solves(choice, _FULL):
                trials.attempt(choice)
                trials.confirm()
                if trials.best.rank.unsolved < at_first:
                    return True
        return False

    def _climb(self, choice: Choice) -> Iterator[Choice]:
        """Yields sets of ever higher loadability, until one has room to spare."""
        level = self._loadability(choice) if self._trials.budget.left else _HIGHEST
        while better := self._best_move(choice, level):
            choice, level = better
            yield choice

    def _ease_units(self) -> Iterator[Choice]:
        """Yields sets that leave the units ever less Mvar past their limits.

        Units whose voltages are set against each other collapse a grid at any load.
        """
        menu, budget, choice = self._menu, self._trials.budget, Choice()
        least, strained = self._strain(choice)
        while strained and budget.left > budget.total // 2:
            places = menu.nearest_first(self._states.grid, strained)[: budget.total // _ROUNDS]
            others = filter(menu.allows, (menu.with_entry(choice, at) for at in places))
            choice = min(others, key=lambda other: self._strain(other)[0], default=choice)
            mvar, strained = self._strain(choice)
            if not mvar < least * (1 - _LEAST_EASING):
                return
            least = mvar
            yield choice

    def _strain(self, choice: Choice) -> tuple[float, list[Ref]]:
        """Returns the Mvar past the units' limits in the plain power flow, and the worst units."""
        limits, changes = self._states.limits, self._menu.changes(choice)
        self._trials.budget.spend(len(self._unsolved))
        flows = [self._states.after(state, changes).flow for state in self._unsolved]
        if not all(flow.converged for flow in flows):
            return math.inf, []
        rows = limits.blocks["gen", "q_mvar"]
        excess = (limits.excess(flow.readings, limits.lower, limits.upper) for flow in flows)
        mvar = np.sum([np.fmax(each * limits.tolerance, 0)[rows] for each in excess], axis=0)
        worst = (at for at in np.argsort(-mvar)[:_WEAKEST] if mvar[at])
        return float(mvar.sum()), [limits.rows[rows.start + at][0] for at in worst]

    def _best_move(self, choice: Choice, level: int) -> tuple[Choice, int] | None:
        """Only a set that beats the best so far has its loadability worked out."""
        menu, budget, best = self._menu, self._trials.budget, None
        stop = max(budget.left - budget.total // _ROUNDS, 0)
        for count, other in enumerate(self._neighbours(choice, level) if budget.left else ()):
            if budget.left <= stop or level >= _HIGHEST or (best and count > _ENOUGH_TRIED):
                break
            if not choice and menu.entries[other[0]].action in self._barred:
                continue
            if self._solves(other, level + 1) and self._is_allowed(other):
                higher = self._highest(other, level + 1)
                # Which units reach a limit first may differ, and leave a gap at the present load.
                if higher < _FULL or self._solves(other, _FULL):
                    best, level = (other, higher), higher
        return best

    def _neighbours(self, choice: Choice, level: int) -> list[Choice]:
        """Lists the sets with one more option, and at the limit of moves those in which another
        takes the place of the least useful. Each action's extremes come first."""
        menu = self._menu
        places = menu.nearest_first(self._states.grid, self._weakest_buses(choice, level))
        ends = {at for each in menu.actions.values() for at in (each[0], each[-1])}
        places.sort(key=lambda at: at not in ends)
        found = [menu.with_entry(choice, at) for at in places if at not in choice]
        if choice and level < _FULL and not all(map(menu.allows, found)):
            rests = (tuple(other for other in choice if other != at) for at in choice)
            rest = max(rests, key=self._loadability)
            found = [*filter(menu.allows, found), *(menu.with_entry(rest, at) for at in places)]
        return [*filter(menu.allows, found)]

    def _weakest_buses(self, choice: Choice, level: int) -> list[Ref]:
        limits, changes = self._states.limits, self._menu.changes(choice)
        grids = (self._states.after(s, changes, self._scaled(s, level)) for s in self._unsolved)
        vm_pu = np.fmin.reduce(
            [grid.held.readings[limits.blocks["bus", "vm_pu"]] for grid in grids]
        )
        return [limits.rows[row][0] for row in np.argsort(vm_pu)[:_WEAKEST]]

    def _is_allowed(self, choice: Choice) -> bool:
        changes = self._menu.changes(choice)
        self._trials.budget.spend()
        return not self._trials.may_end_in(changes, self._states.after(NOW, changes))

    def _loadability(self, choice: Choice) -> int:
        levels = range(_FULL, 0, -_STRIDE)
        return self._highest(choice, next((at for at in levels if self._solves(choice, at)), 0))

    def _highest(self, choice: Choice, solved: int) -> int:
        """Returns the highest level with a solution, by widening steps up from one that has it."""
        step = 2
        while solved + step <= _HIGHEST and self._solves(choice, solved + step):
            solved, step = solved + step, step * 2
        while step := step // 2:
            if solved + step <= _HIGHEST and self._solves(choice, solved + step):
                solved += step
        return solved

    def _solves(self, choice: Choice, level: int) -> bool:
        changes = self._menu.changes(choice)
        for state in self._unsolved:
            self._trials.budget.spend()
            if not self._states.after(state, changes, self._scaled(state, level)).held.converged:
                return False
        return True

    def _scale(self, state: int, level: int) -> Snapshot:
        start = self._states.starts[state]
        units = (ref for ref in start.network.bus_of if ref.element in _SCALED)
        scaled = (
            Change.of(ref, "scaling", start.value(ref, "scaling", 1) * level / _FULL)
            for ref in units
        )
        return start.apply(scaled).with_warm_start()
