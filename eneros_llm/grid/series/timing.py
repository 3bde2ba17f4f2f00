"""When each row of a table is, from one column or from several."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from eneros_llm.domain import InputError
from eneros_llm.grid.formats.cells import CellError, read_numbers
from eneros_llm.grid.series.headings import DATE_PARTS, TIMING, is_second_best, role, words
from eneros_llm.grid.series.layout import Table
from eneros_llm.grid.series.stamps import DAY, MEND, Stamp, counted, days, stamp

_SAMPLE = 25
_PERIODS = (24, 48, 96, 144, 288)
_MOST_OFFSET = 14 * 3600


class Times(NamedTuple):
    clock: np.ndarray
    """Seconds since 1970, by the clock on the wall."""
    offset: np.ndarray | None
    """Seconds ahead of UTC, if the file tells."""
    columns: list[int]


def read_times(table: Table, day_first: bool | None, zone: str | None) -> Times:
    roles = [role(heading) for heading in table.headings]
    samples = _samples(table, roles)
    dated = [n for n, sample in samples.items() if sample.day is not None]
    dated.sort(key=lambda n: (is_second_best(table.headings[n]), roles[n] != "time"))
    parts = {part: roles.index(part) for part in (*DATE_PARTS, "period") if part in roles}
    if dated:
        cells = table.column(dated[0])
    elif {"year", "month", "day"} <= parts.keys():
        ymd = [_whole(table.column(parts[part])).tolist() for part in DATE_PARTS[:3]]
        cells = ["{}-{}-{}".format(*day) for day in zip(*ymd, strict=True)]
    else:
        raise InputError(f"it has no column of dates. Head one time. {MEND}")
    used = [*samples, *(n for n, each in enumerate(roles) if each in TIMING)]
    clocks = [n for n, sample in samples.items() if sample.day is None]
    numbered = parts.get("hour", parts.get("period"))
    if numbered is None and len(timed := [n for n, r in enumerate(roles) if r == "time"]) == 2:
        numbered = next((n for n in timed if n not in samples), None)
    dates = _stamps(cells, "day", fill=bool(clocks) or numbered is not None)
    midnight = DAY * np.array(days([d.day or 0 for d in dates], cells, day_first))
    if any(each.seconds for each in dates) or (not clocks and numbered is None):
        times = dates
    elif clocks:
        times = _stamps(cells := table.column(clocks[0]), "seconds")
    else:
        assert numbered is not None
        minutes = _whole(table.column(parts["minute"])) if "minute" in parts else 0
        return _by_period(midnight, table.column(numbered), minutes, zone)._replace(columns=used)
    offset = _offsets(times, cells)
    heading = words(table.headings[dated[0]]).split() if dated else []
    if offset is None and heading and heading[-1] in ("utc", "gmt"):
        offset = np.zeros(len(times), int)
    seconds = _with_day_ends(midnight, np.array([each.seconds or 0 for each in times]))
    return Times(midnight + seconds, offset, used)


def _with_day_ends(midnight: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """A spreadsheet shows 24:00 as 0:00, which then follows the evening of its own date."""
    zeros = np.flatnonzero(seconds == 0)
    if not len(zeros) or zeros[0] < 2:
        return seconds
    follows = (midnight[zeros] == midnight[zeros - 1]) & (seconds[zeros - 1] > seconds[zeros - 2])
    return np.where(seconds == 0, DAY, seconds) if follows.all() else seconds


def _samples(table: Table, roles: list[str | None]) -> dict[int, Stamp]:
    """For each column of dates or times, one of them."""
    rows = table.rows[:: len(table.rows) // _SAMPLE + 1] + table.rows[:_SAMPLE]
    samples = {}
    for n, kind in enumerate(roles):
        cells = [cell for row in rows if (cell := row.cell(n)) is not None]
        may_count = kind in ("time", "day") or (n == 0 and not kind and "time" not in roles)
        found = [s for cell in cells if (s := stamp(cell) or (may_count and counted(cell)))]
        if 2 * len(found) > len(cells):
            samples[n] = found[len(found) // 2]
    return samples


def _stamps(cells: Sequence[Any], needed: str, fill: bool = False) -> list[Stamp]:
    """`fill` is for a date that is written once, above the other times of its day."""
    known: dict[Any, Stamp | None] = {}
    found: list[Stamp] = []
    for position, cell in enumerate(cells):
        if cell not in known:
            known[cell] = stamp(cell) or counted(cell)
        each = found[-1] if cell is None and fill and found else known[cell]
        if each is None or getattr(each, needed) is None:
            raise CellError(position, cell or "", f"That is not a time. {MEND}, or delete the row")
        found.append(each)
    return found


def _offsets(times: list[Stamp], cells: Sequence[Any]) -> np.ndarray | None:
    for at, each in enumerate(times):
        if (each.offset is None) != (times[0].offset is None):
            raise CellError(at, cells[at], "Give every time its offset from UTC, or none")
        if abs(each.offset or 0) > _MOST_OFFSET:
            raise CellError(at, cells[at], f"No clock is that far from UTC. {MEND}")
    return None if times[0].offset is None else np.array([each.offset for each in times])


def _whole(cells: Sequence[Any]) -> np.ndarray:
    values = read_numbers(cells, ".")
    for at in np.flatnonzero(~((values % 1 == 0) & (values >= 0) & (values < 10_000))).tolist():
        raise CellError(at, cells[at] or "", "Give a whole number, as part of the row's time")
    return values.astype(int)


def _by_period(midnight: np.ndarray, cells: Sequence[Any], minutes: Any, zone: str | None) -> Times:
    """Hours, or shorter periods, counted from 0 or from 1. Each is timed by its start."""
    numbers = _whole(cells)
    last = Counter(pd.Series(numbers).groupby(midnight).max()).most_common(1)[0][0]
    if DAY - 3600 <= (last // 100 * 60 + last % 100) * 60 <= DAY:  # times such as 2345
        for at in np.flatnonzero((numbers % 100 > 59) | (numbers > 2400)).tolist():
            raise CellError(at, cells[at], f"That is no time of day. {MEND}")
        return Times(midnight + numbers // 100 * 3600 + numbers % 100 * 60, None, [])
    if not (fitting := [count for count in _PERIODS if last in (count - 1, count)]):
        raise InputError(f"its days have {last} periods, which is no usual number. {MEND}")
    since = (numbers - (last == fitting[0])) * (DAY // fitting[0]) + 60 * minutes
    for at in np.flatnonzero((since < 0) | (since >= DAY + (3600 if zone else 0))).tolist():
        raise CellError(
            at, cells[at], "A day has no such period. If the clocks changed, set timezone"
        )
    if since.max() < DAY:
        return Times(midnight + since, None, [])
    # A 25th hour shows that periods are counted off from midnight, whatever the clock says.
    start = pd.to_datetime(midnight, unit="s").tz_localize(zone, True, "shift_forward")
    instants = start + pd.to_timedelta(since, unit="s")
    clock = seconds_of(instants.tz_localize(None))
    return Times(clock, clock - seconds_of(instants), [])


def seconds_of(times: pd.DatetimeIndex) -> np.ndarray:
    return np.asarray(times.as_unit("s").asi8)
