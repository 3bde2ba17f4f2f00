"""Searches for a few options that give a solution to states that have none.

With no solution there are no readings to steer by. So load and generation are scaled down until
there is one, and each move is chosen by how far it lets them be scaled up again.
"""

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
_WEAKEST_BUSES = 5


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
        self._scaled = lru_cache(8 * len(self._unsolved))(self._scale)

    def run(self) -> None:
        trials, barred = self._trials, set[str]()
        at_first, start = trials.best.rank.unsolved, self._loadability(())
        while trials.budget.left > trials.budget.total // _ROUNDS:
            if not (path := [*self._climb(start, barred)]):
                return
            for choice in (choice for choice, level in reversed(path) if level >= _FULL):
                trials.attempt(choice)
                trials.confirm()
                if trials.best.rank.unsolved < at_first:
                    return
            barred.add(self._menu.entries[path[0][0][0]].action)  # so the next begins elsewhere

    def _climb(self, level: int, barred: set[str]) -> Iterator[tuple[Choice, int]]:
        """Yields ever better sets, each with its loadability, until one has room to spare."""
        choice: Choice = ()
        while better := self._best_move(choice, level, barred):
            yield better
            choice, level = better

    def _best_move(self, choice: Choice, level: int, barred: set[str]) -> tuple[Choice, int] | None:
        """Only a set that beats the best so far has its loadability worked out."""
        menu, budget, best = self._menu, self._trials.budget, None
        stop = max(budget.left - budget.total // _ROUNDS, 0)
        for count, other in enumerate(self._neighbours(choice, level)):
            if budget.left <= stop or level >= _HIGHEST or (best and count > _ENOUGH_TRIED):
                break
            if not choice and menu.entries[other[0]].action in barred:
                continue
            if self._solves(other, level + 1) and self._is_allowed(other):
                best = other, (level := self._highest(other, level + 1))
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
        return [limits.rows[row][0] for row in np.argsort(vm_pu)[:_WEAKEST_BUSES]]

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
