"""When each row of a table is, from one column or from several."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from eneros_llm.domain import InputError
from eneros_llm.grid.io.formats.cells import CellError, is_number
from eneros_llm.grid.timeseries import headings, periods
from eneros_llm.grid.timeseries.headings import DATE_PARTS, TIMING, role
from eneros_llm.grid.timeseries.periods import Periods
from eneros_llm.grid.timeseries.table_finder import Table
from eneros_llm.grid.timeseries.timestamps import DAY, Stamp, numeric_stamp, read_stamp, to_days
from eneros_llm.grid.timeseries.zones import HOUR
from eneros_llm.i18n import Text

_SAMPLE = 25
_MOST_OFFSET = 14 * HOUR


class Timing(NamedTuple):
    """The positions of the columns that tell the time."""

    date: list[int]
    """One of dates, which may have times of day, or those of the year, the month and the day."""
    clock: int | None
    numbered: int | None
    """Hours or shorter periods."""
    parts: dict[str, int]
    """The others that have a role in the time, by role."""
    columns: list[int]
    """All that are about time, used or not."""


class Times(NamedTuple):
    clock: np.ndarray
    """Seconds since 1970, by the clock on the wall."""
    offset: np.ndarray | None
    """Seconds ahead of UTC, if the file tells."""
    second: np.ndarray
    """Whether a time that the clocks showed twice is known to be their second showing."""
    marks: Literal["start", "end", "period"]
    """What a row's time is of its interval. That of a numbered period is its start."""
    notes: tuple[str, ...] = ()


def find_timing(table: Table) -> Timing:
    names = table.headings
    roles = [role(heading) for heading in names]
    samples = _samples(table, roles)
    parts = {r: n for n, r in reversed([*enumerate(roles)]) if r in TIMING and n not in samples}
    ranked = sorted(samples, key=lambda n: (*headings.rank_as_time(names[n]), roles[n] != "time"))
    clock = next((n for n in ranked if samples[n].day is None), None)
    numbered = parts.get("hour", parts.get("period"))
    if numbered is None and roles.count("time") == 2:
        numbered = parts.get("time")
    dated = [n for n in ranked if samples[n].day is not None]
    if clock is None and numbered is None:
        dated.sort(key=lambda n: headings.is_publication_time(names[n]) or not samples[n].seconds)
    has_parts = {"year", "month", "day"} <= parts.keys()
    if has_parts and (not dated or headings.is_publication_time(names[dated[0]])):
        date = [parts[part] for part in DATE_PARTS[:3]]
    elif not (date := dated[:1]):
        raise InputError("it has no column of dates. Head one time. Write it as 2024-01-31 23:45")
    used = [*samples, *(n for n, each in enumerate(roles) if each in TIMING)]
    return Timing(date, clock, numbered, parts, used)


def read_times(
    table: Table,
    timing: Timing,
    valued: np.ndarray,
    *,
    day_first: bool | None,
    zone: str | None,
    over_intervals: bool,
) -> Times:
    """Reads the rows' times. `over_intervals` is for prices or energy, which no instant has."""
    cells = table.column(source := timing.date[0])
    if len(timing.date) > 1:
        ymd = (periods.read_whole_numbers(table.column(n)).tolist() for n in timing.date)
        cells = ["{}-{}-{}".format(*day) for day in zip(*ymd, strict=True)]
    beside = timing.numbered if timing.clock is None else timing.clock
    stamps = _stamps(cells, "day", fill=beside is not None)
    midnight = DAY * np.array(to_days([each.day or 0 for each in stamps], cells, day_first))
    # Beside a row for each day, an hour is that of the peak or the like.
    is_daily = timing.clock is None and pd.Index(midnight).is_unique
    if beside is not None and not is_daily and not any(each.seconds for each in stamps):
        cells = table.column(source := beside)
        if isinstance(of_day := _times_of_day(table, timing, source, midnight), Periods):
            is_utc = _is_utc(table, timing.date[0], source)
            zone, offset = ("UTC", np.zeros(len(cells), int)) if is_utc else (zone, None)
            clock, second = periods.period_starts(midnight, of_day, valued, zone)
            return Times(clock, offset, second | _clock_change_rows(table, timing, clock), "period")
        stamps = of_day
    offset = _offsets(stamps, cells)
    if offset is None and _is_utc(table, timing.date[0], source):
        offset = np.zeros(len(stamps), int)
    seconds = _with_day_ends(midnight, np.array([each.seconds or 0 for each in stamps]))
    clock = midnight + seconds
    times = Times(clock, offset, _clock_change_rows(table, timing, clock), "start")
    if not (why := _end_reason(table, table.headings[source], clock, seconds, over_intervals)):
        return times
    clock = clock + 60 * bool((seconds % 300 == 240).all())  # 00:59 is the first hour's last minute
    note = Text(
        "{why}, so each time was taken as an interval's end, and moved to its start.", why=why
    )
    return times._replace(clock=clock, marks="end", notes=(note,))


def _times_of_day(
    table: Table, timing: Timing, column: int, midnight: np.ndarray
) -> list[Stamp] | Periods:
    """Reads a column beside the dates, which holds times of day or numbers the day's periods."""
    cells, heading = table.column(column), table.headings[column]
    if column == timing.clock:
        stamps = _stamps(cells, "seconds")
        hours, rest = np.divmod([each.seconds or 0 for each in stamps], HOUR)
        finer = None if rest.any() else _sub_hour_periods(table, timing, column, midnight, hours)
        return finer or stamps
    numbers = periods.read_whole_numbers(cells)
    if (seconds := periods.as_times_of_day(numbers, cells)) is None:
        if finer := _sub_hour_periods(table, timing, column, midnight, numbers):
            return finer
        # An hour that ends at 0 is on the clock, and is not counted.
        if headings.interval_side(heading) != "end" or (numbers.min(), numbers.max()) != (0, 23):
            return Periods(cells, numbers, role(heading) == "hour")
        seconds = numbers * HOUR
    return [Stamp(None, each) for each in seconds.tolist()]


def _sub_hour_periods(
    table: Table, timing: Timing, column: int, midnight: np.ndarray, hours: np.ndarray
) -> Periods | None:
    """The periods of a column that parts the hours further, if there is one."""
    for part in ("minute", "period", "quarter"):
        if (position := timing.parts.get(part, column)) == column:
            continue
        cells = table.column(position)
        # A tariff's period, or a quarter of the year, is the same all through an hour.
        varies = pd.Series(cells).groupby([midnight, hours]).nunique().max() > 1
        if varies or (part == "minute" and column != timing.clock and is_number(cells[0])):
            numbers = periods.read_whole_numbers(cells)
            if (within := periods.within_the_hour(numbers, part == "minute")) is None:
                return Periods(cells, numbers, are_hours=False)
            return Periods(table.column(column), hours, True, within)
    return None


def _is_utc(table: Table, *columns: int) -> bool:
    return any(headings.is_utc(table.headings[n]) for n in columns)


def _end_reason(
    table: Table, heading: str, clock: np.ndarray, seconds: np.ndarray, over_intervals: bool
) -> str | None:
    """Says what shows that the times are the ends of their intervals, if anything does."""
    if (said := headings.interval_side(heading)) == "start" or not seconds.any():
        return None
    if said == "end":
        return Text("Its times are headed {heading!r:.40}", heading=heading)
    if any(map(headings.says_intervals_end, table.titles)):
        return Text("Its title says that its times are ends")
    if not over_intervals or len(distinct := np.unique(clock)) < 2:
        return None
    if seconds.max() == DAY and seconds.min() > 0:
        return Text("Its days run to 24:00")
    # Whole hours from 01:00 may as well be the starts of a neighbouring zone's day.
    first, step = distinct[0] % DAY, distinct[1] - distinct[0]
    is_whole_days = first == step < HOUR and distinct[-1] % DAY == 0
    return Text("It runs from one step after midnight to midnight") if is_whole_days else None


def _clock_change_rows(table: Table, timing: Timing, clock: np.ndarray) -> np.ndarray:
    """The rows whose flag, such as Y or EST, is not that of an hour earlier on the clock."""
    if (position := timing.parts.get("clock change")) is None:
        return np.zeros(len(clock), bool)
    flags, order = np.array([str(cell) for cell in table.column(position)]), np.argsort(clock)
    earlier = np.maximum(np.searchsorted(clock[order], clock - HOUR, "right") - 1, 0)
    return np.asarray(flags != flags[order[earlier]])


def _with_day_ends(midnight: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """Restores 24:00, which a spreadsheet shows as 0:00 after the evening of its own date."""
    zeros = np.flatnonzero(seconds == 0)
    if not len(zeros) or zeros[0] < 2:
        return seconds
    follows = (midnight[zeros] == midnight[zeros - 1]) & (seconds[zeros - 1] > seconds[zeros - 2])
    return np.where(seconds == 0, DAY, seconds) if follows.all() else seconds


def _samples(table: Table, roles: list[str | None]) -> dict[int, Stamp]:
    """Returns, for each column of dates or times, the one that is latest in its day."""
    rows = table.rows[:: len(table.rows) // _SAMPLE + 1] + table.rows[:_SAMPLE]
    samples = {}
    for n, kind in enumerate(roles):
        cells = [cell for row in rows if (cell := row.cell(n)) is not None]
        may_count = kind in ("time", "day") or (n == 0 and not kind and "time" not in roles)
        found = [
            s for cell in cells if (s := read_stamp(cell) or (may_count and numeric_stamp(cell)))
        ]
        if 2 * len(found) > len(cells):
            is_dated = found[len(found) // 2].day is not None
            alike = (each for each in found if (each.day is not None) == is_dated)
            samples[n] = max(alike, key=lambda each: each.seconds or 0)
    return samples


def _stamps(cells: Sequence[Any], needed: str, fill: bool = False) -> list[Stamp]:
    """Reads a column's stamps. `fill` is for a date written once, above its day's other times."""
    known: dict[Any, Stamp | None] = {}
    found: list[Stamp] = []
    for position, cell in enumerate(cells):
        if cell not in known:
            known[cell] = read_stamp(cell) or numeric_stamp(cell)
        each = found[-1] if cell is None and fill and found else known[cell]
        if each is None or getattr(each, needed) is None:
            raise CellError(
                position,
                cell or "",
                "That is not a time. Write it as 2024-01-31 23:45, or delete the row",
            )
        found.append(each)
    return found


def _offsets(times: list[Stamp], cells: Sequence[Any]) -> np.ndarray | None:
    for at, each in enumerate(times):
        if (each.offset is None) != (times[0].offset is None):
            raise CellError(at, cells[at], "Give every time its offset from UTC, or none")
        if abs(each.offset or 0) > _MOST_OFFSET:
            raise CellError(
                at, cells[at], "No clock is that far from UTC. Write it as 2024-01-31 23:45"
            )
    return None if times[0].offset is None else np.array([each.offset for each in times])
