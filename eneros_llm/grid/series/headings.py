"""What a column's heading says that it holds, whichever way it is spelled."""

import re
import unicodedata
from typing import Any, Literal

from eneros_llm.grid.formats.cells import folded

Quantity = Literal["load", "solar", "wind", "price"]

CONDITIONS = ("temperature_c", "holiday", "irradiance_w_m2", "wind_speed_m_s")
DATE_PARTS = ("year", "month", "day", "hour", "minute")
TIMING = ("time", "period", *DATE_PARTS)

# The first that fits holds: "wind speed" is no output, and "solar power" is no mere power.
_ROLES = {
    "holiday": r"holiday|feiertag|f[eé]ri[eé]|festivo|假[日期]|节日",
    "unit": r"^(units?|uom|einheit|unité|unidad|单位|單位)$",
    "other": r"reactive|blind|\b[km]?var|direction|humid|\bdew|week(?!ly)|无功|风向|湿度|星期|类型",
    "price": r"price|preis|\bprix|precio|\b(lmp|rrp)\b|电价|价格|電價",
    "temperature_c": r"\btemp\b|temp[eé]rat|dry ?bulb|\bt2m\b|°[cf]|[温溫]",
    "irradiance_w_m2": r"irradia|radiation|strahlung|\bghi\b|\bw m2\b|辐[照射]",
    "wind_speed_m_s": r"wind ?(speed|geschw)|\bm s\b|\bkm h\b|风速",
    "solar": r"solar|\bpv\b|photovolt|光伏|太阳能",
    "wind": r"\bwind|[eé]oli|风[电力]|風電",
    "load": r"load|demand|consum|consomm|usage|\b(netz)?last(gang)?\b|verbrauch|\bcharge\b"
    r"|[负負]荷|用[电電]",
    "power": r"power|leistung|generation|output|energ|\b(p|value|wert|[kmg]wh?)\b"
    r"|功率|出力|有功|[电電]量",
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
_IN_SYMBOLS = {
    "萬": "万",
    "億": "亿",
    "瓩": "kw",
    "千瓦": "kw",
    "兆瓦": "mw",
    "吉瓦": "gw",
    "瓦": "w",
}
_IN_SYMBOLS |= {"w时": "wh", "w時": "wh", "万度": "万kwh", "亿度": "亿kwh", "¢": " ct"}
_IN_SYMBOLS |= {"(度)": " kwh", "/度": "/kwh", ":度": " kwh"}
_WATT = re.compile(r"\b(?:([kmgt])(?:ilo|ega|iga|era) ?)?watts?(?: ?(h)ours?|(stunden?))?\b")
_WORD_START = re.compile(
    r"(?<=[a-z]{2})(?=[A-Z])(?!W[hH]?(?![A-Za-z]))|(?<=[A-Za-z]{2})(?=[kKMG]W[hH]?(?![A-Za-z]))"
)


def words(heading: Any) -> str:
    """`TotalLoad_[MW]` as `total load mw`."""
    text = unicodedata.normalize("NFKC", "" if heading is None else str(heading)[:200])
    text = folded(_WORD_START.sub(" ", text))
    for spelled, symbol in _IN_SYMBOLS.items():
        text = text.replace(spelled, symbol)
    text = re.sub(r"(?:[^\w°%]|_)+", " ", text).strip()
    text = _WATT.sub(lambda unit: f"{unit[1] or ''}w{'h' * bool(unit[2] or unit[3])}", text)
    text = re.sub(r"(?<=[kmg]w) h\b", "h", text)
    return re.sub(r"(?<![a-z])([kmg]) (?=wh?\b)", r"\1", text).replace("wh h", "w")


def role(heading: Any) -> str | None:
    text = words(heading)
    return next((name for name, pattern in _ROLES.items() if re.search(pattern, text)), None)


def is_second_best(heading: str) -> bool:
    """A forecast, an extreme or an interval's end, which gives way to a plainer column."""
    return bool(_SECOND_BEST.search(words(heading)))


def is_a_price(title: str) -> bool:
    return role(title) == "price" or bool(re.search(r"(/|per) ?([km]wh|[千兆]瓦时)", folded(title)))
