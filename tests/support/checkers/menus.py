"""Brute force over a priced menu, on plain pandapower. It imports nothing of ours."""

import copy
import itertools

import pandapower as pp

from checkers.steps import SLACK, WATCHED, losing


class Enumerator:
    """A set is a number for each action: 0 for none of its options, or else the option from 1."""

    def __init__(self, net, actions, outages=()):
        self.net, self.actions = copy.deepcopy(net), actions
        pairs = (outage.split(":") for outage in outages)
        self.outages = [[*losing(net, (table, int(index)))] for table, index in pairs]

    def least_cost(self, max_moves=None):
        """The cost of the cheapest set that clears every limit, or None if none does."""
        every = itertools.product(*(range(len(each["options"]) + 1) for each in self.actions))
        allowed = (s for s in every if max_moves is None or len(self.options(s)) <= max_moves)
        return next((self.cost(s) for s in sorted(allowed, key=self.cost) if self.clears(s)), None)

    def options(self, numbers):
        return [a["options"][n - 1] for a, n in zip(self.actions, numbers, strict=True) if n]

    def cost(self, numbers):
        return sum(option["cost"] for option in self.options(numbers))

    def clears(self, numbers):
        """It stops at the first state that breaks a limit, and copies nothing."""
        changes = [change for option in self.options(numbers) for change in option["changes"]]
        return self._keeps_limits(changes, after_outage=False) and all(
            self._keeps_limits([*changes, *lost], after_outage=True) for lost in self.outages
        )

    def _keeps_limits(self, changes, *, after_outage):
        net, cells = self.net, [(c["element"], c["index"], c["field"], c["value"]) for c in changes]
        were = [(table, row, field, net[table].at[row, field]) for table, row, field, _ in cells]
        self._write(cells)
        try:
            pp.runpp(net, enforce_q_lims=after_outage, numba=False, lightsim2grid=False)
            return not any(self._breaks(*each) for each in WATCHED[: 3 if after_outage else None])
        except pp.LoadflowNotConverged:
            return False
        finally:
            self._write(were)

    def _write(self, cells):
        for table, row, field, value in cells:
            self.net[table].at[row, field] = value

    def _breaks(self, name, column, low, high):
        table, values = self.net[name], self.net[f"res_{name}"][column]
        if table.empty:
            return False
        lower, upper = (
            table[limit].astype(float).fillna(default) if limit in table else default
            for limit, default in ((f"min_{column}", low), (f"max_{column}", high))
        )
        return ((values < lower - SLACK[column]) | (values > upper + SLACK[column])).any()
