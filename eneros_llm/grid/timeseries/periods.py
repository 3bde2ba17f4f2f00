"""Times of day that are given as numbers: hours, shorter periods, and periods within an hour."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from eneros_llm.domain import InputError
from eneros_llm.grid.io.formats.cells import CellError, folded
from eneros_llm.grid.timeseries.timestamps import DAY
from eneros_llm.grid.timeseries.zones import HOUR, clock_after, goes_forward_somewhere, offsets
from eneros_llm.i18n import Text

PER_DAY = (24, 48, 96, 144, 288)

_PER_HOUR = tuple(count // 24 for count in PER_DAY[1:])
# A day's last period: counted from 0, counted from 1, or on a day of 23 or 25 hours.
_COUNT_OF = {
    last: count
    for count in PER_DAY
    for last in (count - 1, count, count * 23 // 24, count * 25 // 24)
}
# HE01 and 第3; 02X, 2* and 3B for the hour that repeats; 00 - 01 for the first hour.
_DECORATED = re.compile(
    r"(?:hour|he?|[pqt第])? ?(\d{1,4})(?:[.,]0*)? ?(?:[abx*h时点]|[-–] ?\d\d?)?"
)
_HOUR_AND_QUARTER = re.compile(r"h(\d\d?)q([1-4])")


class Periods(NamedTuple):
    cells: Sequence[Any]
    numbers: np.ndarray
    """Counted from 0 or from 1 in each day."""
    are_hours: bool
    """Whether their heading calls them hours."""
    within: np.ndarray | int = 0
    """The seconds to add to the start of each."""


def read_whole_numbers(cells: Sequence[Any]) -> np.ndarray:
    """Reads a column of whole numbers that are part of the rows' times."""
    known = {cell: _number(folded(cell)) for cell in set(cells)}
    values = np.array([known[cell] for cell in cells])
    for at in np.flatnonzero(values < 0).tolist():
        raise CellError(at, cells[at] or "", "Give a whole number, as part of the row's time")
    return values


def _number(text: str) -> int:
    """The number in a period's name, or -1 if it has none."""
    if found := _HOUR_AND_QUARTER.fullmatch(text):
        return 4 * (int(found[1]) - 1) + int(found[2])
    return int(found[1]) if (found := _DECORATED.fullmatch(text)) else -1


def as_times_of_day(numbers: np.ndarray, cells: Sequence[Any]) -> np.ndarray | None:
    """The seconds after midnight, if the numbers are times such as 2345."""
    if np.quantile(numbers, 0.98) < 2200:
        return None
    for at in np.flatnonzero((numbers % 100 > 59) | (numbers > 2400)).tolist():
        raise CellError(at, cells[at], "That is no time of day. Write it as 2024-01-31 23:45")
    return np.asarray(numbers // 100 * HOUR + numbers % 100 * 60)


def within_the_hour(numbers: np.ndarray, are_minutes: bool) -> np.ndarray | None:
    """The seconds after the hour at which periods start. None if they are the day's periods."""
    first, last = int(numbers.min()), int(numbers.max())
    if are_minutes or (last <= 60 and not (numbers % 5).any()):
        return np.asarray(60 * (numbers - (first if last == 60 else 0)))
    count = last + (first == 0)
    if count in _PER_HOUR:
        return np.asarray((numbers - (first > 0)) * (HOUR // count))
    if last in _COUNT_OF:
        return None
    raise InputError(
        "its hours have {count} periods, which is no usual number. Write it as 2024-01-31 23:45",
        count=count,
    )


def period_starts(
    midnight: np.ndarray, periods: Periods, valued: np.ndarray, zone: str | None
) -> tuple[np.ndarray, np.ndarray]:
    """The clock at each period's start, and whether the clocks have gone back earlier that day."""
    cells, numbers, are_hours, within = periods
    is_hourly = are_hours and numbers.min() <= 1 and numbers.max() <= 25
    count = np.full(len(numbers), 24) if is_hourly else _per_day(midnight, numbers)
    from_one = numbers.min() == 1 or (numbers.min() > 1 and (numbers >= count).any())
    in_place, is_extra = _with_extra_hour_in_place(midnight, numbers, count)
    since = (in_place - from_one) * (DAY // count) + within
    # An empty row may only pad its day to the usual length.
    ends = _highest_of_day(np.where(valued, since + DAY // count - within, 0), midnight)
    length = np.full(len(since), DAY)
    if zone:
        length = 2 * DAY + midnight - clock_after(midnight, length, zone)[0]
    for at in np.flatnonzero(valued & (since >= np.maximum(length, DAY))).tolist():
        unset = Text("If the clocks changed, set timezone")
        mend = Text("Correct it, or timezone") if zone else unset
        raise CellError(at, cells[at], "That day has no such period. {mend}", mend=mend)
    clock = midnight + since
    if not zone:
        _refuse_a_short_day(midnight, since, ends, cells)
        return clock, is_extra
    # Where the clocks change, numbers either count the day's periods or keep to the clock, and
    # then one is left out or comes twice.
    has_skipped = _highest_of_day(valued & np.isnan(offsets(clock, zone)), midnight)
    is_repeat = pd.Index(np.where(valued, clock, -1)).duplicated()
    has_twice = _highest_of_day(valued & is_repeat, midnight)
    is_counted = np.where(length < DAY, has_skipped & (ends < DAY), (ends != DAY) & ~has_twice)
    if ((length < DAY) & (ends == DAY)).any():
        for at in np.flatnonzero(valued & (since >= DAY)).tolist():
            raise CellError(
                at,
                cells[at],
                "It is ambiguous whether that is the day's last hour or the one that repeats, "
                "as the file's hours keep to the clock in spring. Move it behind the hour it "
                "repeats",
            )
    counted, gone_back = clock_after(midnight, since, zone)
    return np.where(is_counted, counted, clock), np.where(is_counted, gone_back, is_extra)


def _highest_of_day(values: np.ndarray, midnight: np.ndarray) -> np.ndarray:
    """Returns, for each row, the highest of its day's values."""
    return np.asarray(pd.Series(values).groupby(midnight).transform("max"))


def _per_day(midnight: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """Returns each row's periods in a day of 24 hours. A market may shorten them on some date."""
    days = pd.Series(numbers).groupby(midnight).agg(["max", "size"])
    own = days["max"].map(_COUNT_OF)
    if 2 * own.count() < len(own):
        last = days["max"][own.isna()].mode().max()
        raise InputError(
            "its days have {last} periods, which is no usual number. Write it as 2024-01-31 23:45",
            last=last,
        )
    usual = own.mode().max()
    # A lone day with fewer periods has been cut short, unless it comes first.
    is_shared = (own == own.shift(1)) | (own == own.shift(-1)) | (own.index == own.index[0])
    is_own = (is_shared & (own < usual)) | ((own > usual) & (days["size"] > 1.5 * usual))
    return np.asarray(own.where(is_own, usual).loc[midnight], int)


def _with_extra_hour_in_place(
    midnight: np.ndarray, numbers: np.ndarray, count: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Treats an hour 25 between two of the night's hours as a repeat of the one before it."""
    is_extra = (numbers == 25) & (count == 24)
    others = pd.Series(numbers).mask(is_extra).groupby(midnight)
    before, after = others.ffill().to_numpy(), others.bfill().to_numpy()
    is_extra &= (np.abs(after - before) == 1) & (np.maximum(before, after) <= 5)
    return np.where(is_extra, np.fmin(before, after), numbers).astype(int), is_extra


def _refuse_a_short_day(
    midnight: np.ndarray, since: np.ndarray, ends: np.ndarray, cells: Sequence[Any]
) -> None:
    """Refuses a day of 23 hours, which would be read an hour early from the clocks' change on."""
    for day in np.unique(midnight[ends == DAY - HOUR]).tolist():
        if goes_forward_somewhere(day):
            at = int(np.where((midnight == day) & (since < DAY - HOUR), since, -1).argmax())
            raise CellError(
                at,
                cells[at],
                "Its day ends there, an hour short, as when the clocks go forward. Set "
                "timezone, such as Europe/Madrid, or UTC if the file keeps one time all year",
            )
