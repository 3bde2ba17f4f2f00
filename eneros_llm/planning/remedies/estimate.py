"""An estimate of what any set of options does, as the sum of what each does by itself.

It only chooses which sets to solve. It never accepts one, and never rules one out.
"""

from collections.abc import Iterable, Sequence
from itertools import compress

import numpy as np
from scipy import sparse

from eneros_llm.grid import Floats
from eneros_llm.planning.remedies.binary_program import minimise
from eneros_llm.planning.remedies.menu import NO_ACTION, Choice
from eneros_llm.planning.remedies.trials import Trials
from eneros_llm.rules import Transition, allowed_band, allowed_band_when_held, outage_bands

_GATE_WEIGHT = 30.0
"""How much more a limit weighs if the gate would refuse a set that passes it."""
_FIRST_LIMITS, _MORE_LIMITS = 24, 24
_BEAM_WORK = 12_000_000


class Estimate:
    """The readings' excess over each limit, in tolerances, as a linear function of the options."""

    def __init__(self, trials: Trials, centre: Choice, places: Sequence[int]) -> None:
        """Measures the entries at `places`, each as a change to the set `centre`."""
        self._trials, self._menu = trials, trials.menu
        self._lay_out_limits()
        now = trials.readings(centre)
        self._solved = _is_solved(now)
        at_centre = self._excess(now)
        effects: dict[int, Floats] = {}
        without: dict[Choice, Floats | None] = {centre: at_centre}
        for at in dict.fromkeys([*centre, *places]):
            if (rest := self._menu.without(centre, self._menu.entries[at].action)) not in without:
                without[rest] = self._measure(rest)
            there = at_centre if at in centre else self._measure(self._menu.with_entry(centre, at))
            if there is not None:
                start = without[rest]
                effects[at] = there - (at_centre if start is None else start)
            if not trials.budget.left:
                break
        self._places = sorted(effects)
        self._column = {at: column for column, at in enumerate(self._places)}
        self._effects = np.array([effects[at] for at in self._places]).reshape(-1, len(at_centre))
        self._base = at_centre - self._effect_of(centre)
        spread = np.abs(self._effects).max(axis=0, initial=1e-9)
        nearness = np.where(at_centre > 1, at_centre * self._weight, (at_centre - 1) / spread)
        self._watched = np.argsort(-nearness, kind="stable")[:_FIRST_LIMITS]

    def learn(self, choice: Choice) -> None:
        """Solves a set, and shifts the estimate so that it is exact there."""
        if (excess := self._measure(choice)) is not None:
            self._base = excess - self._effect_of(choice)
            self._watch(excess)

    def cheapest(self, but: Iterable[Choice]) -> Choice | None:
        """Returns the set with the least estimated harm and then the least cost."""
        menu, places, rows = self._menu, self._places, self._watched
        if not places:
            return None
        costs = np.array([menu.entries[at].cost for at in places])
        actions = np.unique([menu.entries[at].action for at in places], return_inverse=True)[1]
        one_each = sparse.coo_matrix((np.ones(len(places)), (actions, range(len(places)))))
        barred = np.array([np.where(np.isin(places, choice), 1, -1) for choice in but])
        barred = barred.reshape(-1, len(places))
        moves = [[menu.entries[at].moves for at in places]]
        scale = np.abs(self._effects[:, rows]).max(axis=0, initial=1)
        on_options = sparse.vstack([(self._effects[:, rows] / scale).T, one_each, barred, moves])
        most = np.concatenate(
            [
                (1 - self._base[rows]) / scale,
                np.ones(one_each.shape[0]),
                (barred > 0).sum(axis=1) - 1,
                [np.inf if menu.max_moves is None else menu.max_moves],
            ]
        )
        matrix = sparse.hstack([on_options, -sparse.eye(len(most), len(rows))])
        # A point of harm weighs as much as a hundred of the dearest option.
        prices = costs / (costs.max() or 1) + 1e-6, 100 * self._weight[rows] * scale
        taken = minimise(np.concatenate(prices), matrix, most, len(places))
        return None if taken is None else tuple(compress(places, taken))

    def promising(self, below: float, count: int) -> list[Choice]:
        """Returns sets that cost less than `below`, those with the least estimated harm first.

        It is a beam search, in which a part of a set is credited with the most that the remaining
        actions could do for each limit.
        """
        menu, rows = self._menu, self._watched
        effects = np.zeros((len(menu.entries) + 1, len(rows)), np.float32)
        effects[self._places] = self._effects[:, rows]
        costs = np.array([max(entry.cost, 1e-12) for entry in menu.entries])
        actions = [[at for at in each if at in self._column] for each in menu.actions.values()]
        actions = sorted(filter(None, actions), key=lambda each: -np.abs(effects[each]).sum())
        gains = np.array([np.fmin(effects[each], 0).min(axis=0) for each in actions])
        rates = np.array([(effects[each] / costs[each, None]).min(axis=0) for each in actions])
        width = max(_BEAM_WORK // max(effects.size, 1), 1)
        sets, excess = NO_ACTION, self._base[None, rows].astype(np.float32)
        for later, places in enumerate(actions, 1):
            sets, parents = menu.extend(sets, places, below)
            excess = excess[parents] + effects[sets.taken[:, -1]]
            if len(parents) > width or later == len(actions):
                to_spend = np.fmin(below - sets.cost, costs.sum())[:, None]
                affordable = to_spend * rates[later:].min(axis=0, initial=0)
                hope = excess + np.fmax(gains[later:].sum(axis=0), affordable)
                harm = np.fmax(hope - 1, 0) @ self._weight[rows]
                kept = np.lexsort((sets.cost, harm))[:width]
                sets, excess = sets.at(kept), excess[kept]
        return sets.at(np.arange(min(count, len(sets.cost)))).choices()

    def _lay_out_limits(self) -> None:
        """Lists each side of each limit: the states' own, and then the gate's where they differ."""
        trials, states = self._trials, self._trials.states
        grid, limits = states.grid, states.limits
        move = Transition(grid, grid, (), trials.safety, mends_collapse=trials.has_collapsed)
        gate = np.full((2, *states.lower.shape), [[[-np.inf]], [[np.inf]]])
        gate[:, 0] = allowed_band(move)
        if not trials.has_collapsed:
            gate[:, 1] = allowed_band_when_held(move)
        if trials.safety.n_minus_1 and states.outages:
            gate[:, 2:] = outage_bands(move, states.outages)
        own, sign = np.array([states.lower, states.upper]), np.array([-1, 1])
        bounds = np.array([own, np.where(gate == own, np.inf, gate)])
        kind, side, view, row = np.nonzero(np.isfinite(bounds))
        self._reading, self._limit = (view, row), bounds[kind, side, view, row]
        self._per_unit = sign[side] / limits.tolerance[row]
        is_gates = self._limit == gate[side, view, row]
        self._weight = states.points[row] * np.where(is_gates, _GATE_WEIGHT, 1)
        idle = np.zeros(len(limits.rows))
        idle[limits.blocks["bus", "vm_pu"]] = 1
        self._idle = np.clip(idle, limits.lower, limits.upper)[row]

    def _measure(self, choice: Choice) -> Floats | None:
        """Returns a set's excess, or None if it cuts load off or loses a state its solution."""
        readings = self._trials.readings(choice)
        return None if (self._solved & ~_is_solved(readings)).any() else self._excess(readings)

    def _excess(self, readings: Floats | None) -> Floats:
        """What is dead, or has no solution at the centre, reads as if it were idle."""
        values = self._idle
        if readings is not None:
            values = np.where(self._solved[:, None], readings, np.nan)[self._reading]
            values = np.where(np.isnan(values), self._idle, values)
        return np.asarray((values - self._limit) * self._per_unit)

    def _effect_of(self, choice: Choice) -> Floats:
        columns = [self._column[at] for at in choice if at in self._column]
        return np.asarray(self._effects[columns].sum(axis=0))

    def _watch(self, excess: Floats) -> None:
        """Adds the limits that a set breaks the most to those that the estimate heeds."""
        broken = np.setdiff1d(np.flatnonzero(excess > 1), self._watched)
        worst = broken[np.argsort(-(excess * self._weight)[broken], kind="stable")]
        self._watched = np.concatenate([self._watched, worst[:_MORE_LIMITS]])


def _is_solved(readings: Floats | None) -> np.ndarray:
    """Returns whether each view has a solution."""
    return np.asarray(readings is not None and ~np.isnan(readings).all(axis=1))
