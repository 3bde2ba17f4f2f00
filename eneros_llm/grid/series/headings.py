"""What a column's heading says that it holds, and in which unit."""

import re
from typing import Any, Literal

from eneros_llm.domain import InputError
from eneros_llm.grid.formats.cells import folded

Quantity = Literal["load", "solar", "wind", "price"]

CONDITIONS = ("temperature_c", "holiday", "irradiance_w_m2", "wind_speed_m_s")
DATE_PARTS = ("year", "month", "day", "hour", "minute")
TIMING = ("time", "period", *DATE_PARTS)

# The first that fits holds: "wind speed" is no output, and "solar power" is no mere power.
_ROLES = {
    "holiday": r"holiday|feiertag|f[eé]ri[eé]|festivo|假[日期]|节日",
    "other": r"reactive|blind|\b[km]?var|direction|humid|\bdew|week|无功|风向|湿度|星期|类型",
    "price": r"price|preis|\bprix|precio|\b(lmp|rrp)\b|电价|价格|電價",
    "temperature_c": r"\btemp\b|temp[eé]rat|dry ?bulb|\bt2m\b|°[cf]|[温溫]",
    "irradiance_w_m2": r"irradia|radiation|strahlung|\bghi\b|\bw m2\b|辐[照射]",
    "wind_speed_m_s": r"wind ?(speed|geschw)|\bm s\b|\bkm h\b|风速",
    "solar": r"solar|\bpv\b|photovolt|光伏|太阳能",
    "wind": r"\bwind|[eé]oli|风[电力]|風電",
    "load": r"load|demand|consum|consomm|usage|\b(netz)?last(gang)?\b|verbrauch|\bcharge\b"
    r"|[负負]荷|用电",
    "power": r"power|leistung|generation|output|energ|\b(p|value|wert|[kmg]wh?)\b"
    r"|功率|出力|有功|电量",
    "time": r"time|date|stamp|\b(utc|ds|start|von)\b|zeit|datum|fecha|日期|时[间刻]|時間",
    "period": r"\b(period|interval|slot)\b|时段|时点",
    "year": r"^(year|jahr|年份?)$",
    "month": r"^(month|monat|月份?)$",
    "day": r"^(day|tag|日)$",
    "hour": r"^(hour|hr|he|stunde|heure|hora|小?时)\b",
    "minute": r"^(minute|min|分钟?)$",
}
_SECOND_BEST = re.compile(
    r"forecast|prognos|\b(day ahead|m(ax|in)(imum)?|end|bis)\b|预测|最[高低大小]"
)
_PREFIXES = {"": 1e-6, "k": 1e-3, "m": 1.0, "g": 1e3, "万k": 10.0}
_POWER = re.compile(r"(?<![a-z])(万k|[kmg]?)w(h?)(?![a-z]| m2)")
_IN_CHINESE = {"千瓦": "kw", "兆瓦": "mw", "吉瓦": "gw", "w时": "wh", "(度)": " kwh", "/度": "/kwh"}
_SIZE = re.compile(r"(?<![^\s(])[\d.,]++ ?[kmg]wp?\b", re.IGNORECASE)
_SCALED = re.compile(r"[(\[][x×*]? ?(10+|0[.,]0*1|10\^?[\d³⁴]|1e\d) ?[kmg]?wh?[)\]]", re.I)
_WATTS = re.compile(r"([(\[_/:]|\bin) ?w\b", re.IGNORECASE)
_CENTS = re.compile(r"(\b(ct|c|p|cents?|pence|rp|øre|öre)|分) (per )?[km]wh")
_NO_POWER = re.compile(r"\b([km]va|k?a|pu|p u|percent)\b|%")
_UNIT = re.compile(r"(\S{1,6} )?(万k|[kmg])?wh?|(°|deg ?)?[cfk]|m s|km h|w m2|%|utc|pu|")


def words(heading: Any) -> str:
    """`TotalLoad_[MW]` as `total load mw`."""
    text = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", "" if heading is None else str(heading)[:200])
    text = folded(text)
    for chinese, symbol in _IN_CHINESE.items():
        text = text.replace(chinese, symbol)
    text = re.sub(r"(?:[^\w°%]|_)+", " ", text).strip()
    return re.sub(r"(?<![a-z])([kmg]) (?=wh?\b)", r"\1", text).replace("wh h", "w")


def role(heading: Any) -> str | None:
    text = words(heading)
    return next((name for name, pattern in _ROLES.items() if re.search(pattern, text)), None)


def is_second_best(heading: str) -> bool:
    """A forecast, an extreme or an interval's end, which gives way to a plainer column."""
    return bool(_SECOND_BEST.search(words(heading)))


def is_a_price(title: str) -> bool:
    return role(title) == "price" or bool(re.search(r"(/|per) ?([km]wh|[千兆]瓦时)", folded(title)))


def is_unit(cell: Any) -> bool:
    return bool(_UNIT.fullmatch(words(cell)))


def power_unit(heading: str) -> tuple[float, bool] | None:
    """How many MW, or MWh, the heading's unit is, and whether it is one of energy.

    A unit behind a number, as in "5 MW plant", is a size and not the column's unit.
    """
    heading = folded(heading[:200]) if "（" in heading else heading[:200]
    if _SCALED.search(heading):
        raise InputError(f"the unit in {heading!r:.60} is a multiple. Give plain kW or MW")
    found = _POWER.findall(words(_SIZE.sub("", heading)))
    if not _WATTS.search(heading):  # a lone W may as well be the west
        found = [unit for unit in found if any(unit)]
    return (_PREFIXES[found[-1][0]], bool(found[-1][1])) if found else None


def other_unit(heading: str) -> str | None:
    """A unit that cannot be turned into MW."""
    found = _NO_POWER.search(" ".join(map(words, re.findall(r"[(\[_/]([^(\[_/]*+)", heading))))
    return found[0] if found else None


def in_cents(heading: str) -> bool:
    return bool(_CENTS.search(words(heading)))


def conversion(condition: str, heading: str) -> tuple[float, float]:
    """The factor, and then the offset, that bring a condition to the unit in its name."""
    text = words(heading)
    if condition == "temperature_c" and re.search(r"(°|\b|deg ?)f\b|fahrenheit", text):
        return 5 / 9, -160 / 9
    if condition == "temperature_c" and re.search(r"\bk\b|kelvin", text):
        return 1, -273.15
    speeds = {r"\bkm ?h\b": 1 / 3.6, r"\bmph\b": 0.44704, r"\b(kn|kt|knots)\b": 0.514444}
    factors = (factor for unit, factor in speeds.items() if re.search(unit, text))
    return next(factors, 1) if condition == "wind_speed_m_s" else 1, 0
