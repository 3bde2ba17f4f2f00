"""Every solved quantity that has a limit, as rows of parallel arrays."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandapower as pp
import pandas as pd

from eneros_llm.domain import Ref, Rule, Violation
from eneros_llm.grid.tables.columns import Floats, numbers
from eneros_llm.i18n import Text, term

DEFAULT_BAND_PU = (0.95, 1.05)
UNSET_BAND_PU = (0.0, 2.0)
"""What pandapower writes for a bus that has no limits. Neither end, nor more, is a real one."""
DEFAULT_LOADING_PERCENT = 100.0
PLACEHOLDER_MVA = 9899.0
"""MATPOWER's cases write 9900 MVA, or more, for a branch that has no rating."""
PAST_Q_LIMIT_MVAR = 1e-6
"""How far a unit must pass a reactive limit to be held at it. Less is the solver's residue."""
ANGLED = ("line", "trafo")
"""The branches that may have limits on the angle of their first end less that of their second."""
_WHOLE_TURN_DEGREE = 360
_SAME_LOADING_PERCENT = 1e-5
_REMEMBERED_WORDINGS = 10_000
_SIDES = {
    "above": term("limit", "above"),
    "below": term("limit", "below"),
    "at": term("limit", "held by"),
    "stays above": term("limit", "and may get no further above"),
    "stays below": term("limit", "and may get no further below"),
}


class ReadingKind(NamedTuple):
    rule: Rule
    name: str
    unit: str
    tolerance: float
    decimals: int


QUANTITIES = {
    "vm_pu": ReadingKind("voltage", term("reading", "voltage"), "pu", 1e-4, 4),
    "loading_percent": ReadingKind("loading", term("reading", "loading"), "%", 0.05, 1),
    "p_mw": ReadingKind("devices", term("reading", "output"), "MW", 0.01, 2),
    "q_mvar": ReadingKind("devices", term("reading", "reactive output"), "Mvar", 0.01, 2),
    "angle_degree": ReadingKind("angle", term("reading", "angle"), "°", 0.01, 2),
}


class Limits:
    """A grid's limits: a row for each reading, with the lowest and the highest that it may be."""

    def __init__(self, net: pp.pandapowerNet) -> None:
        self.rows: list[tuple[Ref, str]] = []
        self.blocks: dict[tuple[str, str], slice] = {}
        """The rows of each (table, result column), in the table's order. Of angles, only the
        branches that have a limit have rows, and a table with no such branch has no block."""
        self.lower: Floats = np.empty(0)
        self.upper: Floats = np.empty(0)
        self._add("bus", net.bus, "vm_pu", *DEFAULT_BAND_PU)
        for limit, default in zip((self.lower, self.upper), DEFAULT_BAND_PU, strict=True):
            limit[(limit <= UNSET_BAND_PU[0]) | (limit >= UNSET_BAND_PU[1])] = default
        for table in ("line", "trafo", "trafo3w", "switch"):
            self._add(table, net[table], "loading_percent", -np.inf, DEFAULT_LOADING_PERCENT)
        for table in ("gen", "ext_grid"):
            self._add(table, net[table], "p_mw", -np.inf, np.inf)
            self._add(table, net[table], "q_mvar", -np.inf, np.inf)
        for table in ANGLED:
            if len(limited := angle_limits(net[table])):
                self._add(table, limited, "angle_degree", -np.inf, np.inf)
        self.row_of = {reading: row for row, reading in enumerate(self.rows)}
        self.tolerance = np.array([QUANTITIES[column].tolerance for _, column in self.rows])
        self.unrated = _unrated(net)
        self.rated_loading = np.array(
            [column == "loading_percent" and ref not in self.unrated for ref, column in self.rows]
        )

    def _add(self, name: str, table: pd.DataFrame, column: str, low: float, high: float) -> None:
        start = len(self.rows)
        self.rows += [(Ref(name, index), column) for index in table.index]
        self.blocks[name, column] = slice(start, len(self.rows))
        self.lower = np.append(self.lower, numbers(table, f"min_{column}", low))
        self.upper = np.append(self.upper, numbers(table, f"max_{column}", high))

    def describe(
        self,
        row: int,
        value: float,
        *,
        band: tuple[Floats, Floats] | None = None,
        broken: bool = True,
    ) -> Violation:
        """Returns the violation of a row's nearer limit: its own, or that in `band`."""
        lower, upper = band or (self.lower, self.upper)
        value, low, high = float(value), lower.item(row), upper.item(row)
        limit, side = (high, "above") if value - high >= low - value else (low, "below")
        if not broken:
            is_past = max(value - high, low - value) > self.tolerance.item(row)
            side = f"stays {side}" if is_past else "at"
        wording, fields = _template(self.rows[row], side, limit)
        message = Text.pair(wording % value, wording.zh % value)
        return Violation(message=message, value=value, **fields)

    def excess(self, readings: Floats, lower: Floats, upper: Floats) -> Floats:
        """How far each reading lies beyond the band, in tolerances: above 1, it is broken."""
        beyond: Floats = np.fmax(lower - readings, readings - upper) / self.tolerance
        return beyond

    def most_loaded(self, readings: Floats) -> Ref | None:
        """The most loaded branch. Of those that only rounding tells apart, it is the first."""
        row = self.most_loaded_rows(readings)
        return self.rows[row][0] if self.rated_loading[row] else None

    def most_loaded_rows(self, readings: Floats) -> Any:
        """The row of the most loaded branch in each set of readings, or with none a bus's."""
        loading = np.where(self.rated_loading, readings, np.nan)
        highest = np.fmax.reduce(loading, axis=-1, keepdims=True)
        return (loading >= highest - _SAME_LOADING_PERCENT).argmax(axis=-1)

    def worst_first(self, excess: Floats) -> list[int]:
        """Returns the rows whose limits are broken, worst first."""
        (rows,) = (excess > 1).nonzero()
        return list(rows[(-excess[rows]).argsort()].tolist())

    def outside(self, readings: Floats, lower: Floats, upper: Floats) -> list[Violation]:
        """The readings beyond the given band by more than their tolerance, worst first."""
        rows = self.worst_first(self.excess(readings, lower, upper))
        return [self.describe(row, readings.item(row)) for row in rows]


def angle_limits(branches: pd.DataFrame) -> pd.DataFrame:
    """The limits of the branches that have any. As in MATPOWER, a whole turn is no limit, and
    neither are two zeros."""
    limits = pd.DataFrame(
        {name: numbers(branches, name) for name in ("min_angle_degree", "max_angle_degree")},
        branches.index,
    )
    real = limits.where(limits.abs() < _WHOLE_TURN_DEGREE)
    return real[real.notna().any(axis=1) & (limits != 0).any(axis=1)]


@lru_cache(_REMEMBERED_WORDINGS)
def _template(reading: tuple[Ref, str], side: str, limit: float) -> tuple[Text, dict[str, Any]]:
    """Returns all of a violation but its value. A large grid has hundreds in every simulation."""
    ref, column = reading
    rule, name, unit, _, decimals = QUANTITIES[column]
    wording = Text(
        "{ref} {name} is {value} {unit}, {side} its limit of {limit:g} {unit}",
        ref=ref,
        name=name,
        value=f"%.{decimals}f",
        unit=unit.replace("%", "%%"),
        side=_SIDES[side],
        limit=limit,
    )
    return wording, {"rule": rule, **ref._asdict(), "limit": limit}


def _unrated(net: pp.pandapowerNet) -> frozenset[Ref]:
    line_kv = net.bus.vn_kv.loc[net.line.from_bus].to_numpy(dtype=float)
    ratings = {
        "line": np.sqrt(3) * line_kv * numbers(net.line, "max_i_ka"),
        "trafo": numbers(net.trafo, "sn_mva"),
        "trafo3w": numbers(net.trafo3w, "sn_hv_mva"),
        "impedance": np.zeros(len(net.impedance)),
    }
    ratings |= {name: numbers(net[name], "rating_mva", ratings[name]) for name in ("line", "trafo")}
    return frozenset(
        Ref(table, index)
        for table, mva in ratings.items()
        for index in net[table].index[~((mva > 0) & (mva < PLACEHOLDER_MVA))]
    )
