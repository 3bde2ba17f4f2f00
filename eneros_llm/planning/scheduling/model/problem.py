"""A scheduling problem as arrays, and its answer. A row is a unit and a column is a period."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from eneros_llm.concurrency import lazy
from eneros_llm.domain import EnerosError, Ref
from eneros_llm.grid import Floats
from eneros_llm.i18n import Text
from eneros_llm.planning.assets.costs import Cost
from eneros_llm.planning.assets.units import Unit, assumed_costs
from eneros_llm.planning.scheduling.model.curves import Curve, curve_of
from eneros_llm.planning.scheduling.model.fleet import Cycling, Store

MAX_CELLS = 50_000

Miss = Literal["supply", "surplus", "up reserve", "down reserve", "low charge", "high charge"]
"""What a schedule may have to leave unmet."""


class NoScheduleError(EnerosError):
    """There is no schedule. The message says why."""


@dataclass(frozen=True, eq=False)
class Balance:
    """The power balance, with a row for each slack: `weights @ output` must equal `demand_mw`."""

    weights: Floats
    demand_mw: Floats


@dataclass(frozen=True, eq=False)
class Reserve:
    """The reserve in one direction. `members` and `required_mw` have a row for each island."""

    members: Floats
    required_mw: Floats
    most_mw: Floats
    """What each unit can give in `hours`, however much room it has."""
    hours: float


class Cut(NamedTuple):
    """A limit of the network in one period: `weights @ output` is at most `most`."""

    period: int
    weights: Floats
    most: float


@dataclass(frozen=True, eq=False)
class Problem:
    units: Sequence[Unit]
    """The units, whose ramps start from their `p_mw`."""
    hours: Floats
    low_mw: Floats
    high_mw: Floats
    resting_mw: Floats
    """Of schedules that cost the same, the one nearest to this is taken."""
    hold_hours: float
    """How long the gate wants a store to be able to hold its setpoint."""
    stores: Mapping[int, Store] = field(default_factory=dict)
    cycling: Mapping[int, Cycling] = field(default_factory=dict)
    balance: Balance | None = None
    up: Reserve | None = None
    down: Reserve | None = None
    prices: Floats | None = None
    cuts: Sequence[Cut] = ()

    @lazy
    def curves(self) -> list[Curve]:
        return [curve_of(unit, self.assumed.get(unit.ref)) for unit in self.units]

    @lazy
    def assumed(self) -> dict[Ref, Cost]:
        """The costs that stand in for those which the file lacks. No reported cost has them."""
        return assumed_costs(self.units)

    def running_costs(self, p_mw: Floats, on: Floats) -> Floats:
        """Gives the cost of an hour of each period, by the file's own curves."""
        costs = np.zeros(len(self.hours))
        for unit, outputs, running in zip(self.units, p_mw.tolist(), on, strict=True):
            if unit.cost:
                costs += running * [unit.cost(output) for output in outputs]
        return costs

    def starts(self, on: Floats) -> Floats:
        """Returns 1 where a unit starts, and -1 where it stops."""
        return np.diff(on, prepend=[[float(unit.running)] for unit in self.units])

    @lazy
    def start_costs(self) -> Floats:
        """Each unit's cost of a start, and of a stop."""
        return np.array(
            [(u.cost.startup, u.cost.shutdown) if u.cost else (0, 0) for u in self.units]
        )


@dataclass(frozen=True, eq=False)
class Schedule:
    p_mw: Floats
    on: Floats
    missed: Mapping[Miss, Floats]
    """What is left unmet, in MW by slack or by island and period, or in MWh by store."""
    balance_prices: Floats | None
    bound: float | None = None
    """The lower bound on the cost. It is None where there was nothing to search."""
    timed_out: bool = False


def require_small(units: int, periods: int, mend: Text) -> None:
    if units * periods > MAX_CELLS:
        raise NoScheduleError(
            "{units:,} units over {periods:,} periods are too many: their product may be at most "
            "{most:,}. {mend}",
            units=units,
            periods=periods,
            most=MAX_CELLS,
            mend=mend,
        )
