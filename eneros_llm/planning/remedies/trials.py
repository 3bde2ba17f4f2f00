"""Solves sets of options within a budget, and keeps the best one that the gate would pass."""

import math
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from eneros_llm.config import SafetySettings
from eneros_llm.domain import Change, Violation
from eneros_llm.grid import Floats, Snapshot
from eneros_llm.planning.opf.goal import Advance
from eneros_llm.planning.remedies.menu import Choice, Menu
from eneros_llm.planning.remedies.ordering import find_order
from eneros_llm.planning.remedies.states import NOW, States
from eneros_llm.rules import (
    Transition,
    Walk,
    allowed_band,
    describe_outage,
    has_collapsed,
    lost_supply,
    supports_voltage,
)

_WORK, _OVERHEAD_BUSES = 20_000_000, 1000
"""A search may solve `_WORK / (_OVERHEAD_BUSES + buses)` states."""
_PLAIN_SLOWNESS = 30
_MOST_SECS = 120.0
"""The count of states is what ends a search, so that it repeats. This ends one that stalls."""


class Budget:
    """The number of states that a search may still solve."""

    def __init__(self, grid: Snapshot, effort: float, advance: Advance) -> None:
        states = _WORK / (_OVERHEAD_BUSES + len(grid.network.bus_row))
        self.total = math.ceil(effort * states / (1 if grid.case else _PLAIN_SLOWNESS))
        self.spent, self._advance = 0, advance
        self._deadline = time.monotonic() + max(effort, 1) * _MOST_SECS

    @property
    def left(self) -> int:
        return max(self.total - self.spent, 0) if time.monotonic() < self._deadline else 0

    def spend(self, states: int = 1) -> None:
        self.spent += states
        self._advance(states)


class Rank(NamedTuple):
    """How good a set is. The least is the best."""

    unsolved: int
    points: float
    cost: float
    options: int

    @property
    def is_clear(self) -> bool:
        return not (self.unsolved or self.points)


class Candidate(NamedTuple):
    """A set of options, with an order of its changes that the gate's rules pass."""

    choice: Choice
    rank: Rank
    walk: Walk


class Trials:
    """The sets that a search has solved, and the best of them."""

    def __init__(self, states: States, safety: SafetySettings, menu: Menu, budget: Budget) -> None:
        self.states, self.safety, self.menu, self.budget = states, safety, menu, budget
        grid = states.grid
        self.has_collapsed = has_collapsed(grid)
        self.tried: set[Choice] = {()}
        self.refusal: tuple[Rank, Violation] | None = None
        """The best set that the gate would refuse, with the reason."""
        self.undecided: Rank | None = None
        """The best set that was neither taken nor ruled out."""
        self._order = [*range(len(states))]
        self._widest = {
            mends: allowed_band(
                Transition(grid, grid, (), safety, mends_collapse=mends), going_back=True
            )
            for mends in {False, self.has_collapsed}
        }
        is_in_doubt = self.has_collapsed and grid.held.converged
        self.starts = [grid.with_pandapower() if is_in_doubt else grid, *states.starts[1:]]
        """The states before any change. If the solvers differ, the one with no solution counts."""
        self._improvements = [Candidate((), self._rank((), self.starts), Walk(grid, safety))]

    @property
    def best(self) -> Candidate:
        return self._improvements[-1]

    def readings(self, choice: Choice) -> Floats | None:
        """Solves a set in every state, and keeps it if it is the best so far.

        It returns None for a set that cuts load off.
        """
        changes = self.menu.changes(choice)
        grids = [self.states.after(state, changes) for state in range(len(self.states))]
        self.budget.spend(len(grids))
        if choice not in self.tried and self.menu.allows(choice):
            self._consider(choice, self._rank(choice, grids), grids[NOW])
        if self._cut_off(changes, grids[NOW]):
            return None
        return np.concatenate([self.states.readings(*each) for each in enumerate(grids)])

    def attempt(self, choice: Choice) -> None:
        """Solves a set only until it is known to be no better than the best, or keeps it."""
        changes, best = self.menu.changes(choice), self.best.rank
        rank = Rank(0, 0.0, round(self.menu.cost(choice), 9), len(choice))
        if choice in self.tried or rank >= best:
            return
        grids = {}
        for state in self._order:
            self.budget.spend()
            grids[state] = self.states.after(state, changes)
            if (rank := self._with_harm(rank, state, grids[state])) >= best:
                # The state that ruled out this set is the likeliest to rule out the next.
                self._order = [state, *(other for other in self._order if other != state)]
                self.tried.add(choice)
                return
        self._consider(choice, rank, grids[NOW])

    def may_end_in(self, changes: Sequence[Change], after: Snapshot) -> list[Violation]:
        """Returns what rules out a state, in whatever order the changes lead to it."""
        if cut_off := self._cut_off(changes, after):
            return cut_off
        band = self._widest[self.has_collapsed and all(map(supports_voltage, changes))]
        return self.states.limits.outside(after.flow.readings, *band)

    def confirm(self) -> list[Snapshot]:
        """Returns the best set's states as plain pandapower solves them.

        A set that pandapower finds worse than the kernel did gives way to the best before it.
        """
        while True:
            choice, rank, walk = self.best
            if not choice:
                return self.starts
            changes = self.menu.changes(choice)
            after = (self.states.after(state, changes) for state in range(len(self.states)))
            grids = [grid.with_pandapower() for grid in after]
            plain = self._rank(choice, grids)
            agrees = plain.unsolved <= rank.unsolved and plain.is_clear >= rank.is_clear
            if agrees and walk.is_confirmed():
                return grids
            self._leave_undecided(self._improvements.pop().rank)

    def _rank(self, choice: Choice, grids: Sequence[Snapshot]) -> Rank:
        rank = Rank(0, 0.0, round(self.menu.cost(choice), 9), len(choice))
        for state, grid in enumerate(grids):
            rank = self._with_harm(rank, state, grid)
        return rank

    def _with_harm(self, rank: Rank, state: int, grid: Snapshot) -> Rank:
        unsolved, points = self.states.harm(state, grid)
        return Rank(rank.unsolved + unsolved, round(rank.points + points, 12), *rank[2:])

    def _consider(self, choice: Choice, rank: Rank, after: Snapshot) -> None:
        self.tried.add(choice)
        if rank >= self.best.rank:
            return
        changes = self.menu.changes(choice)
        if not (objections := self.may_end_in(changes, after)):
            order = find_order(self.states.grid, self.safety, changes)
            self.budget.spend(order.checks * self._states_per_check)
            if order.walk:
                self._improvements.append(Candidate(choice, rank, order.walk))
                return
            if not order.is_exhaustive:
                self._leave_undecided(rank)
            objections = order.objections
        if not self.refusal or rank < self.refusal[0]:
            self.refusal = rank, objections[0]

    @property
    def _states_per_check(self) -> int:
        """About how many states it costs to judge one step. The N-1 rule solves in batches."""
        guarded = len(self.safety.outages) or len(self.states.limits.rows) // 2
        return 4 + self.safety.n_minus_1 * guarded

    def _leave_undecided(self, rank: Rank) -> None:
        self.undecided = min(rank, self.undecided or rank)

    def _cut_off(self, changes: Sequence[Change], after: Snapshot) -> list[Violation]:
        """Refuses the loss of load that switching brings about, which no option has priced."""
        if after.topology is self.states.starts[NOW].topology:
            return []
        priced = {change.ref for change in changes}
        lost = lost_supply(self.states.grid, after)
        unpriced = {load: mw for load, mw in lost.items() if load not in priced}
        return [Violation(rule="supply", message=describe_outage(unpriced))] if unpriced else []
