"""The profiles that a site's `[data]` files give: a table by element, and shared series."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from eneros_llm.domain import InputError, Ref
from eneros_llm.grid.model.network import Network
from eneros_llm.grid.tables.columns import Floats
from eneros_llm.grid.timeseries.element_names import PROFILED
from eneros_llm.grid.timeseries.history import History
from eneros_llm.grid.timeseries.profile_checks import (
    SeriesKey,
    fitting_factor,
    keyed,
    size_mw,
    source_of,
)
from eneros_llm.grid.timeseries.profile_file import Cell, ProfileTable
from eneros_llm.i18n import Text, listed

_NIGHT = pd.Timedelta(hours=3)
"""A solar series that is blank for so long gives nothing."""
_DAY = pd.Timedelta(days=1)
_UNTYPED = (None, "", "wye", "delta")
"""pandapower's own values of `type`, which tell the connection and not the source."""


class _Source(NamedTuple):
    key: str
    powers: pd.DataFrame
    calendar: pd.DataFrame
    step: pd.Timedelta
    shares: dict[Cell, tuple[int, float]]
    """For each cell, its column of `powers`, and what that is multiplied by."""


class SiteProfiles:
    """The power that flows in each load and unit that has a series, at even steps of time.

    Attributes:
        times: The start of each step. Times that the files give no zone are taken as UTC.
        refs: The elements that follow a series. With none, there are only `notes`.
        notes: What was assumed, and what has no series.
        digest: A key that changes whenever a time or a value does.
    """

    def __init__(
        self, network: Network, table: ProfileTable | None, series: Mapping[SeriesKey, History]
    ) -> None:
        self.notes = [*table.notes] if table else []
        sources = [*_sources(network, table, series, self.notes)]
        self.refs = frozenset(ref for source in sources for ref, _ in source.shares)
        self._lifted = sorted(ref for ref in self.refs if not network.cell(ref, "scaling"))
        if not sources:
            return
        times = _common_times(sources)
        self.step: pd.Timedelta = min(source.step for source in sources)
        self.times = times if times.tz else times.tz_localize("UTC")
        shares: dict[Cell, tuple[int, float]] = {}
        blocks: list[Floats] = []
        gaps: list[np.ndarray] = []
        self._calendars: dict[Ref, pd.DataFrame] = {}
        for source in sources:
            before = sum(block.shape[1] for block in blocks)
            shares |= {cell: (before + n, by) for cell, (n, by) in source.shares.items()}
            block, is_gap = _filled(network, source, times, self.notes)
            blocks.append(block)
            gaps.append(is_gap)
            self._calendars |= dict.fromkeys((ref for ref, _ in source.shares), source.calendar)
        self._values, self._is_gap = np.hstack(blocks), np.hstack(gaps)
        self._shares = dict(sorted((_reactive_shares(network, shares) | shares).items()))
        self._columns = np.array([n for n, _ in self._shares.values()])
        self._factors = np.array(
            [by / (network.cell(ref, "scaling") or 1) for (ref, _), (_, by) in self._shares.items()]
        )
        self.notes += _coverage_notes(network, self.refs)
        digest = hashlib.sha256(repr((self.times[0], self.step, self._shares)).encode())
        digest.update(np.ascontiguousarray(self._values).data)
        self.digest = digest.hexdigest()[:16]

    def at(self, step: int) -> dict[Cell, float]:
        """The cells at `times[step]`, such that each power flows under the file's `scaling`.

        A scaling of 0 lets no power flow, so those elements are given a scaling of 1.
        """
        values = np.round(self._values[step, self._columns] * self._factors, 12) + 0.0
        cells = dict(zip(self._shares, values.tolist(), strict=True))
        return cells | {(ref, "scaling"): 1.0 for ref in self._lifted}

    def over(self, steps: np.ndarray) -> Floats:
        """The values that `at` gives, in its order, with a row for each of the steps."""
        values = self._values[steps][:, self._columns] * self._factors
        return np.hstack([values, np.ones((len(steps), len(self._lifted)))])

    def powers(self, steps: np.ndarray) -> Floats:
        """The MW or Mvar of each of the files' series, with a row for each of the steps."""
        columns, by = zip(*self._shares.values(), strict=True)
        weights = np.sqrt(np.bincount(columns, np.square(by), self._values.shape[1]))
        return np.asarray(self._values[steps] * weights)

    def gives_power(self, ref: Ref) -> bool:
        return ref in self.refs and (ref, "p_mw") in self._shares

    def history(self, refs: list[Ref], steady_mw: float = 0) -> History:
        """The summed MW of the elements and `steady_mw`, with a gap where most have no value."""
        columns, by = zip(*(self._shares[ref, "p_mw"] for ref in refs), strict=True)
        values = self._values @ np.bincount(columns, by, self._values.shape[1]) + steady_mw
        values[self._is_gap[:, [*set(columns)]].mean(axis=1) > 0.5] = np.nan
        calendar, times = self._calendars[refs[0]], self.times.rename("time")
        rows = calendar.reindex(times if calendar.index.tz else times.tz_localize(None))
        rows["clock"] = rows.clock.fillna(times.tz_localize(None).to_series(rows.index))
        rows.insert(0, "value", values)
        past = rows.loc[rows.value.first_valid_index() : rows.value.last_valid_index()]
        return History(past, rows.iloc[:0], self.step, "MW", {}, tuple(self.notes))


def _sources(
    network: Network,
    table: ProfileTable | None,
    series: Mapping[SeriesKey, History],
    notes: list[str],
) -> Iterator[_Source]:
    named = {ref for ref, _ in table.cells} if table else set()
    if table:
        shares = {cell: (n, 1.0) for n, cell in enumerate(table.cells)}
        yield _Source("profiles", table.powers, table.calendar, table.step, shares)
    for key, history in series.items():
        sizes = {ref: size_mw(network, ref) for ref in _members(network, key, [*series])}
        if named & sizes.keys():
            said = Text("[data] {key} is not replayed, as [data] profiles has its kind.", key=key)
            notes.append(said)
        elif (size := sum(sizes.values())) <= 0:
            said = Text(
                "[data] {key} is not replayed, as the grid has none with a size to share it by.",
                key=key,
            )
            notes.append(said)
        else:
            notes += (keyed(key, note) for note in history.notes)
            factor = fitting_factor(key, history, size, notes)
            shares = {(ref, "p_mw"): (0, factor * mw / size) for ref, mw in sizes.items() if mw}
            rows = history.past
            yield _Source(key, rows[["value"]], rows.drop(columns="value"), history.step, shares)


def _members(network: Network, key: SeriesKey, keys: list[SeriesKey]) -> list[Ref]:
    """Finds the elements that share a series. Units of no stated type may share a lone one."""
    cell = network.cell
    running = [r for r in network.bus_of if r.element in PROFILED and cell(r, "in_service")]
    if key == "load":
        return [ref for ref in running if ref.element == "load"]
    if own := [r for r in running if source_of(network, r) == key and not cell(r, "slack")]:
        return own
    untyped = [
        ref
        for ref in running
        if ref.element == "sgen" and cell(ref, "type") in _UNTYPED
        if not (cell(ref, "controllable") or source_of(network, ref))
    ]
    kinds = {source_of(network, ref) for ref in running}
    if untyped and {"solar", "wind"} <= {*keys} - kinds:
        raise InputError(
            "[data] has solar and wind, and the grid does not say which of {refs} is which. Set "
            "each one's type to PV or WP.",
            refs=listed(untyped, 4),
        )
    return untyped


def _common_times(sources: list[_Source]) -> pd.DatetimeIndex:
    """Returns the first file's steps, made as short as any file's, as far as all files reach."""
    first, *others = (source.powers.index for source in sources)
    keys = listed(source.key for source in sources)
    if any((index.tz is None) != (first.tz is None) for index in others):
        raise InputError(
            "Of [data] {keys}, only some have times with a zone. Set [data] timezone.", keys=keys
        )
    step = min(source.step for source in sources)
    count = len(first) * sources[0].step // step
    times = pd.date_range(first[0], periods=count, freq=step)
    for source in sources[1:]:
        start, end = source.powers.index[0], source.powers.index[-1] + source.step
        # A series may leave out the nights before its first value and after its last.
        is_near = (times > start - _DAY) & (times < end + _DAY)
        if not ((times >= start) & (times < end)).any():
            raise InputError(
                "[data] {keys} have no time in common, so they cannot be replayed together. Give "
                "them the same days.",
                keys=keys,
            )
        times = times[is_near]
    return times


def _filled(
    network: Network, source: _Source, times: pd.DatetimeIndex, notes: list[str]
) -> tuple[Floats, np.ndarray]:
    """Returns a file's values at those times with the gaps filled, and where the gaps were."""
    rows = source.powers
    if not rows.index.equals(times):
        rows = rows.reindex(times, method="ffill", tolerance=source.step - pd.Timedelta(seconds=1))
    values = rows.to_numpy(float, copy=True)
    is_gap = np.isnan(values)
    ref_of = {n: ref for (ref, _), (n, _) in source.shares.items()}
    for n in np.flatnonzero(is_gap.any(axis=0)).tolist():
        column, blank = pd.Series(values[:, n]), pd.Series(is_gap[:, n])
        if source.key == "solar" or source_of(network, ref_of[n]) == "solar":
            steps = blank.groupby((~blank).cumsum()).transform("sum")
            is_night = blank & (steps * (times[1] - times[0]) >= _NIGHT)
            column, is_gap[:, n] = column.mask(is_night, 0), blank & ~is_night
        values[:, n] = column.ffill().bfill().fillna(0)
    if is_gap.any():
        step, n = np.argwhere(is_gap)[0]
        said = Text(
            "[data] {key} lacks {count:,} of its values, the first for {ref} at "
            "{time:%Y-%m-%d %H:%M}. The value before each gap is held.",
            key=source.key,
            count=int(is_gap.sum()),
            ref=ref_of[n],
            time=times[step],
        )
        notes.append(said)
    return values, is_gap


def _reactive_shares(
    network: Network, shares: dict[Cell, tuple[int, float]]
) -> dict[Cell, tuple[int, float]]:
    """Gives each load the power factor that it has in the grid's file."""
    return {
        (ref, "q_mvar"): (n, by * (network.cell(ref, "q_mvar") or 0) / p_mw)
        for (ref, field), (n, by) in shares.items()
        if ref.element == "load" and field == "p_mw" and (p_mw := network.cell(ref, "p_mw"))
    }


def _coverage_notes(network: Network, refs: frozenset[Ref]) -> Iterator[str]:
    cell = network.cell
    running = [r for r in network.bus_of if r.element in PROFILED and cell(r, "in_service")]
    left = Counter(r.element == "load" for r in running if r not in refs and not cell(r, "slack"))
    if left:
        yield Text(
            "{loads:,} loads and {units:,} units have no series, and keep their power.",
            loads=left[True],
            units=left[False],
        )
    if out := sorted(refs.difference(running)):
        yield Text("Out of service as filed, whatever their series: {refs}.", refs=listed(out))
    firm = (r for r in sorted(refs) if r.element in ("gen", "storage") and cell(r, "controllable"))
    if dispatchable := [*firm]:
        yield Text(
            "What follows a series is not dispatched by the agents: {refs}.",
            refs=listed(dispatchable),
        )
