"""Puts rows at even steps of time, through clock changes, repeats and gaps."""

from datetime import timedelta, timezone
from typing import NamedTuple

import numpy as np
import pandas as pd

from eneros_llm.domain import InputError
from eneros_llm.grid.timeseries.timestamps import DAY
from eneros_llm.grid.timeseries.timing import Times
from eneros_llm.grid.timeseries.zones import HOUR, offsets
from eneros_llm.i18n import Text

_USUAL_STEPS = (1, 10, 60, 300, 600, 900, 1800, HOUR, DAY)
_STRETCH = 24
"""So many equal steps in a row are an interval, and not gaps."""
_MOST_STEPS_A_ROW = 20
_FEWEST_FOR_A_STEP = 8
"""Fewer values than this do not show that the empty rows between them are no gaps."""


class Resampled(NamedTuple):
    table: pd.DataFrame
    step: pd.Timedelta
    is_averaged: bool
    is_thinned: bool
    """Whether the values come less often than the rows."""
    notes: list[str]


def resample_evenly(values: pd.DataFrame, times: Times, zone: str | None) -> Resampled:
    """The rows at even steps. `values` goes by the file's row numbers, and has a `value`."""
    rows = values.assign(clock=times.clock, offset=0 if times.offset is None else times.offset)
    rows["second"], ends = times.second, times.marks == "end"
    rows = rows.iloc[::-1] if np.sign(np.diff(times.clock)).sum() < 0 else rows
    notes: list[str] = []
    if len(distinct := np.unique(times.clock)) < 2:
        raise InputError("all its rows have one time. Give each row its date and its time of day")
    gap = np.median(np.diff(distinct))
    if gap >= 240:  # loggers are a few seconds early or late
        rows["clock"] = (rows.clock + 30) // 60 * 60
    aware = gap < DAY and (times.offset is not None or zone is not None)
    if not aware:
        rows["offset"] = 0
    elif times.offset is None and zone:
        rows = _localised(rows, zone, times.marks)
    rows = _without_repeats(rows.assign(at=rows.clock - rows.offset), aware, ends, notes)
    step, valued = _choose_step(at := np.unique(rows["at"])), rows.value.notna()
    has_blanks = _FEWEST_FOR_A_STEP <= len(filled := np.unique(rows["at"][valued])) < len(at)
    if is_thinned := has_blanks and (longer := _choose_step(filled)) > step:
        step, at = longer, filled
        notes.append(
            Text("Its values come every {n:g} minutes, with empty rows between them.", n=step / 60)
        )
    phase = pd.Series(at % step).mode()[0] if _commonest(np.diff(at))[1] > 0.5 else 0
    if is_thinned and ends:
        phase = -rows.offset.iloc[0] % step
    slot = (rows["at"] - phase - ends) // step
    if slot.max() - slot.min() > _MOST_STEPS_A_ROW * len(rows) + 1000:
        a, b = rows.index[np.diff(rows["at"]).argmax() :][:2]
        raise InputError(
            "its times leap between rows {a} and {b}, so that it is nearly all gaps. Correct the "
            "date there, or keep one stretch",
            a=a,
            b=b,
        )
    if is_averaged := slot[valued].nunique() < len(filled):
        notes.append(
            Text("Its rows are unevenly spaced, and were averaged over {n:g} minutes.", n=step / 60)
        )
    slots = np.arange(slot.min(), slot.max() + 1)
    table = rows.groupby(slot.to_numpy()).mean().reindex(slots)
    index = pd.to_datetime(slots * step + phase, unit="s")
    clock = index + pd.to_timedelta(table.offset.ffill().to_numpy(), unit="s")
    if aware:
        last = timezone(timedelta(seconds=int(rows.offset.iloc[-1])))
        index = index.tz_localize("UTC").tz_convert(zone or last)
        clock = index.tz_localize(None) if zone else clock
    table = table[values.columns].assign(clock=clock).set_axis(index.rename("time"))
    return Resampled(table, pd.Timedelta(seconds=step), is_averaged, is_thinned, notes)


def _localised(rows: pd.DataFrame, zone: str, marks: str) -> pd.DataFrame:
    """Puts rows in their zone. A time shown twice is first summer time, unless the file tells."""
    rows = rows.sort_values(["clock", "second"], kind="stable")
    clock, second = rows.clock.to_numpy(), rows.second.to_numpy()
    valued = rows.value.notna().to_numpy()
    inside = clock - (marks == "end")  # an interval's last second is on its own clock
    # The interval that ends as the clocks change may be named by the old time or by the new.
    if marks != "start":
        is_alone = ~np.isin(inside - HOUR, inside[valued])
        inside = inside - HOUR * (np.isnan(offsets(inside, zone)) & is_alone & valued)
    if marks == "end":
        went_back = offsets(clock, zone) > offsets(clock, zone, second=True)
        is_once = offsets(inside, zone) == offsets(inside, zone, second=True)
        is_renamed = pd.Index(inside).duplicated() & went_back & is_once
        inside, second = inside + HOUR * is_renamed, second & ~is_renamed
    offset = offsets(inside, zone, second | pd.Index(inside).duplicated())
    for at in np.flatnonzero(np.isnan(offset) & valued):
        raise InputError(
            "row {row} is timed {time}, which the clocks of {zone} skipped. If the file keeps one "
            "time all year, leave timezone out",
            row=rows.index[at],
            time=pd.Timestamp(clock[at], unit="s"),
            zone=zone,
        )
    rows = rows.assign(clock=inside + (marks == "end"), offset=offset)
    return rows.dropna(subset="offset").astype({"offset": int})


def _without_repeats(rows: pd.DataFrame, aware: bool, ends: bool, notes: list[str]) -> pd.DataFrame:
    """Merges equal rows. Others may share a time only where the clocks went back."""
    rows = rows.sort_values("at", kind="stable")
    valued = rows.dropna(subset="value").drop_duplicates(["at", "value"])
    again = valued[valued["at"].duplicated()]
    previous = -np.inf
    for _, night in again.groupby((again.clock + HOUR) // DAY):
        first, last = night.clock.iloc[[0, -1]]
        in_an_hour = last - first < HOUR and night.clock.is_unique
        at_night = (first + HOUR) % DAY <= (4 + ends) * HOUR and first - previous > 300 * DAY
        day = pd.Timestamp(first, unit="s")
        if aware or not (in_an_hour and at_night and day.dayofweek >= 3):
            a, b = valued.index[valued["at"] == night["at"].iloc[0]][:2]
            raise InputError(
                "rows {a} and {b} are both timed {day}, and their values differ. Keep one series "
                "in the file, with one row for each time",
                a=a,
                b=b,
                day=day,
            )
        previous = first
        notes.append(
            Text(
                "The clocks went back on {day:%Y-%m-%d}, and the hour that repeats was averaged. "
                "Set timezone to keep both.",
                day=day,
            )
        )
    return rows


def _commonest(gaps: np.ndarray) -> tuple[int, float]:
    """The most frequent gap, and its share of all."""
    sizes, counts = np.unique(gaps, return_counts=True)
    return int(sizes[counts.argmax()]), counts.max() / len(gaps)


def _choose_step(at: np.ndarray) -> int:
    """Chooses the step: the longer where the interval changes, a usual one where there is none."""
    if not len(gaps := np.diff(at)):
        raise InputError("all its rows are for one instant. Give each row its own time")
    step, share = _commonest(gaps)
    if share <= 0.5 and (gaps % step).any():
        step = next((usual for usual in _USUAL_STEPS if usual >= np.median(gaps)), step)
    starts = np.flatnonzero(np.diff(gaps, prepend=0))
    stretches = gaps[starts][np.diff(starts, append=len(gaps)) >= _STRETCH]
    if (step := int(stretches.max(initial=step))) > 7 * DAY:
        raise InputError("its rows are more than a week apart. Give a row for each hour or day")
    return step
