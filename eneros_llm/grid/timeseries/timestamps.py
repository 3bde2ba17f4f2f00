"""Dates and times as they are spelled. The order of day and month is proved, never guessed.

`strptime` reads dates in figures, and dateutil those with a month's name. Times of day are read
here, since dateutil refuses 24:00 and an interval's two ends, and puts GMT+1 behind UTC.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from itertools import pairwise
from typing import Any, NamedTuple

from eneros_llm.grid.io.formats.cells import CellError, folded

DAY = 86_400

_EPOCH = date(1970, 1, 1).toordinal()
_SPREADSHEET_EPOCH = 25_569
_YEARS = range(1900, 2200)
_CLOCK = re.compile(
    r"(?P<noon>上午|下午)? ?(?<!\d)(?P<h>\d\d?)(?:[:时点h](?P<m>\d\d?)分?|[时点]|(?= ?[ap]m\b))"
    r"(?::?(?P<s>\d\d(?:[.,]\d++)?)秒?)? ?(?P<half>[ap](?=\.?m\b))?(?:\.?m\b\.?)?"
    r"(?: ?(?P<utc>z\b|\(?(?:utc|gmt))?(?P<offset>[-+]\d\d?(?::?\d\d)?)?\)?)"
    r"(?: ?\(?[a-z]{2,5}\)?)?(?: ?[-–~] ?\d.*)?$",
    re.ASCII,
)
_NUMERIC_DATE = re.compile(r"(\d{1,4}) ?([-/.年]) ?(\d\d?) ?[-/.月] ?(\d{1,4})[日.]?", re.ASCII)
_WEEKDAY = re.compile(r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?|(星期|周)[一二三四五六日天]")
_COMPACT = re.compile(r"((?:19|20)\d\d)([01]\d)([0-3]\d)[t ]?([0-2]\d)?([0-5]\d)?([0-5]\d)?(z?)")
_ISO = re.compile(r"\d{4}-\d\d-\d\d[t ]\d\d:")
_RESPELLINGS = [
    (re.compile(pattern, re.ASCII), usual)
    for pattern, usual in (
        (r"^(.* \d\d?) (\d\d?:\d\d(?::\d\d)?) (\d{4})$", r"\1 \3 \2"),  # Wed Jan 10 23:45:00 2024
        (r"^(\d\d?:\d\d(?::\d\d)?(?: ?[ap]m)?),? (\d{1,4}[-/.]\d\d?[-/.]\d{1,4})$", r"\2 \1"),
        (r"^(\d{1,4}[-/.]\d\d?[-/.]\d{1,4})[t ](\d\d?)$", r"\1 \2:00"),
        (r"^(\d{1,4}[-/.]\d\d?[-/.]\d{1,4}) (\d\d?)\.(\d\d)(?:\.00)?$", r"\1 \2:\3"),
        (r"^(\d{4})(\d\d)(\d\d)[t :_](\d\d)(\d\d)(?:00)?(z?)$", r"\1-\2-\3 \4:\5\6"),
        (r"^(\d\d)([a-z]{3})(\d{4}):", r"\1 \2 \3 "),  # 10JAN2024:23:45:00
    )
]


class Stamp(NamedTuple):
    day: int | str | None
    """Days since 1970, or a date's text, which only its whole column can tell the meaning of."""
    seconds: int | None
    offset: int | None = None
    """Seconds ahead of UTC."""


def read_stamp(cell: Any) -> Stamp | None:
    """Reads a date, a time of day or both. Bare numbers are left to `numeric_stamp`."""
    if isinstance(cell, datetime):
        day = cell.toordinal() - _EPOCH
        # A spreadsheet's 24:00 is a time on its first day.
        return Stamp(day, _seconds(cell.time())) if cell.year > 1904 else Stamp(None, DAY)
    if isinstance(cell, date):
        return Stamp(cell.toordinal() - _EPOCH, None)
    if isinstance(cell, time | timedelta):
        return Stamp(None, _seconds(cell))
    return _parse_text(folded(cell)) if isinstance(cell, str) and len(cell) < 100 else None


def numeric_stamp(cell: Any) -> Stamp | None:
    """Reads 20240131, a spreadsheet's day number, or seconds or milliseconds since 1970."""
    text = folded(cell).removesuffix(".0")
    if digits := _COMPACT.fullmatch(text):
        year, month, day, h, m, s = (int(part or 0) for part in digits.groups()[:6])
        seconds = 3600 * h + 60 * m + s if digits[4] else None
        return Stamp(f"{year}-{month}-{day}", seconds, 0 if digits[7] else None)
    with suppress(ValueError):
        number = float(text.replace(",", "."))
        if 20_000 < number < 80_000:
            return Stamp(*divmod(round((number - _SPREADSHEET_EPOCH) * DAY), DAY))
        for per_second in (1, 1000):
            if 3e8 < number / per_second < 5e9:
                return Stamp(*divmod(round(number / per_second), DAY), 0)
    return None


def _seconds(of: time | timedelta) -> int:
    if isinstance(of, timedelta):
        return round(of.total_seconds())
    return round(3600 * of.hour + 60 * of.minute + of.second + of.microsecond / 1e6)


def _parse_text(text: str) -> Stamp | None:
    if not _ISO.match(text):
        for pattern, usual in _RESPELLINGS:
            text = pattern.sub(usual, text)
    clock = _CLOCK.search(text)
    day = _WEEKDAY.sub("", text[: clock.start()] if clock else text).strip(" ,_()")
    day = re.sub(r"(?<=\d)t$", "", day)
    if day and not (_NUMERIC_DATE.fullmatch(day) or _COMPACT.fullmatch(day) or _has_month(day)):
        return None
    if not clock:
        return Stamp(day, None) if day and not day.isdigit() and not _COMPACT.match(day) else None
    hour, minute = int(clock["h"]), int(clock["m"] or 0)
    if half := clock["half"] or clock["noon"]:
        hour = hour % 12 + 12 * (half in ("p", "下午"))
    second = round(float((clock["s"] or "0").replace(",", ".")))
    if (seconds := 3600 * hour + 60 * minute + second) > DAY or minute > 59 or second > 60:
        return None
    offset = 0 if clock["utc"] else None
    # Behind a time with no date, -00:15 is the end of an interval.
    if (given := clock["offset"]) and (day or given[0] == "+" or clock["utc"]):
        digits = given[1:].replace(":", "")
        hours, minutes = (digits[:-2], digits[-2:]) if len(digits) > 2 else (digits, "0")
        offset = int(given[0] + "1") * (3600 * int(hours) + 60 * int(minutes))
    return Stamp(day or None, seconds, offset)


def _has_month(text: str) -> bool:
    """Whether it is a month's name with two numbers."""
    name = re.search(r"(?<![a-z])(jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)", text)
    return bool(name) and len(re.findall(r"\d+", text)) == 2 and len(text) < 25


def to_days(given: Sequence[int | str], cells: Sequence[Any], day_first: bool | None) -> list[int]:
    """Each date as days since 1970."""
    first: dict[str, int] = {}
    for position, day in enumerate(given):
        if isinstance(day, str):
            first.setdefault(day, position)
    readings = [{text: _day(text, order) for text in first} for order in _orders(first, day_first)]
    sound = [reading for reading in readings if None not in reading.values()]
    if not sound:
        # The order that holds out longest is the file's, and where it fails is the slip.
        at = max(min(first[t] for t in first if each[t] is None) for each in readings)
        raise CellError(
            at,
            cells[at],
            "That is no date, in the order of those above. Write it as 2024-01-31 23:45",
        )
    if day_first is None and all("." in text for text in first) and _is_shortest(sound):
        del sound[1:]  # dots put the day first, unless that would scatter the rows over months
    for text, at in first.items():
        if sound[0][text] != sound[-1][text]:
            raise CellError(
                at,
                cells[at],
                "It is ambiguous whether the day or the month comes first, as no date in the "
                "file has a day above 12. Write it as 2024-01-31 23:45, or set day_first to "
                "true or false",
            )
    return [sound[0][day] or 0 if isinstance(day, str) else day for day in given]


def _orders(texts: dict[str, int], day_first: bool | None) -> list[str]:
    numeric = [found for text in texts if (found := _NUMERIC_DATE.fullmatch(text))]
    if day_first is not None:
        return ["dmy" if day_first else "mdy"]
    # Of two-digit numbers, the year is the one that changes least.
    first, last = (sum(a[n] != b[n] for a, b in pairwise(numeric)) for n in (1, 4))
    is_short = all(len(found[4]) <= 2 for found in numeric)
    return ["ymd"] if is_short and first < last else ["dmy", "mdy"]


def _is_shortest(readings: Sequence[dict[str, Any]]) -> bool:
    """Whether the first reading spans no more days than any other."""
    spans = [max(each.values(), default=0) - min(each.values(), default=0) for each in readings]
    return bool(spans[0] == min(spans))


def _day(text: str, order: str) -> int | None:
    from dateutil import parser

    with suppress(ValueError, OverflowError):
        if found := _NUMERIC_DATE.fullmatch(text):
            order = "ymd" if len(found[1]) == 4 or found[2] == "年" else order
            part = dict(zip(order, found.group(1, 3, 4), strict=True))
            spelling = "%m %d %Y" if len(part["y"]) > 2 else "%m %d %y"
            day = datetime.strptime("{m} {d} {y:0>2}".format_map(part), spelling)
        else:
            day = parser.parse(text, default=datetime(1, 1, 1), ignoretz=True)
        return day.toordinal() - _EPOCH if day.year in _YEARS else None
    return None
