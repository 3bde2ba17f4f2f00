"""A file's time series, at even steps and in known units."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Literal, get_args
from zoneinfo import available_timezones

import numpy as np
import pandas as pd

from eneros_llm.domain import InputError, suggest
from eneros_llm.grid.io.files import read_bytes, reading
from eneros_llm.grid.io.formats.cells import CellError
from eneros_llm.grid.io.formats.sheets import Sheet, read_csv, read_xlsx
from eneros_llm.grid.timeseries.headings import QUANTITY_NAMES, Quantity
from eneros_llm.grid.timeseries.labels import label_columns, require_one_series, select
from eneros_llm.grid.timeseries.resampling import resample_evenly
from eneros_llm.grid.timeseries.table_finder import Table, find_table
from eneros_llm.grid.timeseries.timing import find_timing, read_times
from eneros_llm.grid.timeseries.values import (
    choose_columns,
    column_reader,
    mean_power,
    read_unit,
    with_unit,
)
from eneros_llm.i18n import Text, listed

MAX_HISTORY_BYTES = 128 << 20

DECIMAL_MARKS = {"point": ".", "comma": ","}
_TEXTS, _WORKBOOKS = (".csv", ".tsv", ".txt"), (".xlsx", ".xlsm")


@dataclass(frozen=True, eq=False)
class History:
    """A time series, with a row for every `step`, timed by its start, and NaN in the gaps.

    The columns are `value`, `clock` (the local time of day, for calendar effects) and those of
    `temperature_c`, `holiday`, `irradiance_w_m2` and `wind_speed_m_s` that the file has.
    """

    past: pd.DataFrame
    """From the first value to the last."""
    ahead: pd.DataFrame
    """The rows after that, which carry the weather to come."""
    step: pd.Timedelta
    unit: str
    headings: dict[str, str]
    """The file's heading for each column."""
    notes: tuple[str, ...]
    """What had to be assumed, for the user to see."""

    def future_rows(self, steps: int) -> pd.DataFrame:
        """The rows after the last value, as far as asked. NaN where the file does not reach."""
        index = pd.date_range(self.past.index[-1], periods=steps + 1, freq=self.step, name="time")
        rows = self.ahead.iloc[:steps].reindex(index[1:])
        if not rows.clock.hasnans:
            return rows
        on_the_wall = rows.index.tz_localize(None).to_series(rows.index)
        return rows.assign(clock=rows.clock.fillna(on_the_wall))

    def until(self, time: datetime) -> "History":
        """Returns what was known at `time`: of later rows, only holidays. It may have no past."""
        index, end = self.past.index, pd.Timestamp(time)
        if not (index.tz and end.tz):
            index, end = index.tz_localize(None), end.tz_localize(None)
        known = np.flatnonzero((index <= end) & self.past.value.notna().to_numpy())
        if (count := known[-1] + 1 if len(known) else 0) == len(index):
            return self
        later = self.past.iloc[count:]
        later = pd.concat([later, self.ahead]) if len(self.ahead) else later
        measured = {name: np.nan for name in later if name not in ("clock", "holiday")}
        return replace(self, past=self.past.iloc[:count], ahead=later.assign(**measured))


def read_history(
    path: str | os.PathLike[str],
    quantity: Quantity = "load",
    *,
    column: str | None = None,
    sheet: str | None = None,
    day_first: bool | None = None,
    timezone: str | None = None,
    decimal: Literal["point", "comma"] | None = None,
) -> History:
    """One series from a CSV file or a workbook. An error says which option it needs, if any.

    `column` is a heading or, where the rows hold several series, the label of one, such as a zone.
    Commas part a heading and labels that are needed together.
    """
    if quantity not in QUANTITY_NAMES:
        hint = suggest(quantity, get_args(Quantity))
        raise InputError("A history holds no {name!r:.40}. {hint}", name=quantity, hint=hint)
    require_zone(timezone)
    if decimal is not None and decimal not in DECIMAL_MARKS:
        raise InputError(
            "No decimal mark is called {name!r:.40}. Use point or comma.", name=decimal
        )
    mark = DECIMAL_MARKS.get(decimal or "")
    with reading(Text("the history {path!s:.300}", path=path), Text("Save it again as CSV")):
        found, refusals = {}, []
        for each in read_sheets(Path(path).expanduser(), sheet):
            try:
                found[each.name] = _read(each, quantity, column, day_first, timezone, mark)
            except InputError as error:
                why = Text("on the sheet {name!r:.40}, {error}", name=each.name, error=error)
                refusals.append((len(each.rows), why if each.name else str(error)))
        # A sheet that is refused may be a page of notes, but not if it is the longest.
        longest, refusal = max(refusals, default=(0, ""))
        if not found or longest > max(len(history.past) for history in found.values()):
            raise InputError(refusal)
        if len(found) > 1:
            what, names = QUANTITY_NAMES[quantity], listed(found)
            raise InputError(
                "several sheets hold {what}. Set sheet to one of {names}", what=what, names=names
            )
        (history,) = found.values()
        passed_over = (Text("Passed over: {refusal}.", refusal=refusal) for _, refusal in refusals)
        return replace(history, notes=(*history.notes, *passed_over))


def require_zone(timezone: str | None) -> None:
    if timezone is not None and timezone not in (zones := available_timezones()):
        example = Text("Write one such as Asia/Shanghai or Europe/Berlin.")
        hint = suggest(timezone, zones) if timezone.isascii() else example
        raise InputError("No time zone is called {name!r:.60}. {hint}", name=timezone, hint=hint)


def read_sheets(path: Path, named: str | None) -> list[Sheet]:
    """Reads the sheet of that name, or else all that are visible. A CSV file is one sheet."""
    if (suffix := path.suffix.lower()) not in (*_TEXTS, *_WORKBOOKS):
        raise InputError("its kind is not known. Save it as .csv or .xlsx")
    data = read_bytes(path, MAX_HISTORY_BYTES)
    if suffix in _TEXTS:
        return [read_csv(data)]
    sheets = read_xlsx(data)
    if chosen := [s for s in sheets if (not s.hidden if named is None else s.name == named)]:
        return chosen
    names = listed(s.name for s in sheets)
    raise InputError("it has no such sheet. Set sheet to one of {names}", names=names)


def _read(
    sheet: Sheet,
    quantity: str,
    column: str | None,
    day_first: bool | None,
    zone: str | None,
    mark: str | None,
) -> History:
    table = find_table(sheet)
    if not table.rows:
        raise InputError("it has no rows below its header. Add them")
    timing = find_timing(table)
    labels = label_columns(table, timing.columns)
    chosen = select(table, labels, column)
    table = chosen.table
    columns = choose_columns(table, timing.columns, labels, quantity, chosen.heading)
    names = {name: table.headings[position] for name, position in columns.items()}
    values = pd.DataFrame(index=[row.number for row in table.rows])
    read_column = column_reader(table, sheet.separator, mark)
    for name, position in columns.items():
        with locate_errors(table, f"{names[name]:.40}"):
            values[name] = read_column(position, name)
    if not (valued := values.value.notna().to_numpy()).any():
        raise InputError(
            "its column {name!r:.40} has no values. Fill it, or set column", name=names["value"]
        )
    names["value"] = with_unit(table, columns["value"])
    unit = read_unit(table, names["value"], quantity)
    names["value"] = ", ".join([*chosen.labels, names["value"]])
    over_intervals = quantity == "price" or unit.is_energy
    with locate_errors(table, Text("the time")):
        times = read_times(
            table, timing, valued, day_first=day_first, zone=zone, over_intervals=over_intervals
        )
    labels = [n for n in labels if n != columns["value"]]
    require_one_series(chosen, labels, times.clock, values.value)
    even = resample_evenly(values, times, zone)
    rows, notes = even.table, [*times.notes, *even.notes, *unit.notes]
    rows["value"] = unit.factor * (mean_power(rows.value, even) if unit.is_energy else rows.value)
    rows = with_whole_holidays(rows)
    first, last = rows.value.first_valid_index(), rows.value.last_valid_index()
    past, ahead = rows.loc[first:last], rows[rows.index > last]
    if (gaps := past.index[past.value.isna()]).size:
        m, n, at = len(gaps), len(past), gaps[0]
        notes.append(Text("{m} of {n} steps have no value, the first at {at}.", m=m, n=n, at=at))
    return History(past, ahead, even.step, unit.name, names, tuple(notes))


def with_whole_holidays(rows: pd.DataFrame) -> pd.DataFrame:
    """Marks each row of a holiday as one, where the file marks only some."""
    if "holiday" in rows:
        of_the_day = rows.holiday.groupby(rows.clock.dt.date).transform("max")
        rows["holiday"] = (rows.holiday.fillna(of_the_day) > 0).astype(float)
    return rows


@contextmanager
def locate_errors(table: Table, what: str) -> Iterator[None]:
    """Gives the error of a cell that cannot be read its row and its column."""
    try:
        yield
    except CellError as error:
        row = table.rows[error.position].number
        raise error.located(Text("in row {row}", row=row), what) from None
