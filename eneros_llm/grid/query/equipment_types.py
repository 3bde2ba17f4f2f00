"""One word for each type of equipment, whatever the file calls it."""

import re
from functools import lru_cache

import pandas as pd

_UNITS = {
    "pv": r"\bpv\b|solar|photovolt|光伏|太阳能",
    "wind": r"\bwind(?:park|farm|turbine)?\b|\b(?:wp|wpp|wt|wtg|wka|wea)\b|风电|风机|风力",
    "hydro": r"\bhydro(?!gen)|run of river|水电",
    "biomass": r"\bbio(?:mass|gas)?\b|\bbm\b|生物质|沼气",
    "chp": r"\bchp\b|\bbhkw\b|cogen|热电",
    "fuel_cell": r"fuel ?cell|燃料电池",
    "battery": r"batter|\bbess\b|电池",
    "nuclear": r"nuclear|核电",
    "coal": r"\bcoal\b|lignite|燃煤|煤电",
    "gas": r"\b(?:gas|ng|ccgt|ocgt)\b|燃气",
    "oil": r"\boil\b|diesel|燃油|柴油",
}
TYPES = {
    **dict.fromkeys(("gen", "sgen", "asymmetric_sgen", "storage"), _UNITS),
    "line": {
        "cable": r"^cs$|cable|underground|^na?\b ?(?:xs?|y)|^na?yy|\byjv|电缆",
        "overhead": r"^ol$|overhead|\b(?:ohl|acsr|aaac|lgj)\b|^ ?al st\b|架空",
    },
    "switch": {
        "load_break": r"\b(?:lbs|ls)\b|load ?break|负荷开关",
        "breaker": r"\bcb\b|breaker|断路器",
        "disconnector": r"\bds\b|disconnector|isolator|隔离开关|刀闸",
    },
}
"""For each table, its types and the words that show them, in a text of lower-case words."""

_SOURCES = ("type", "std_type", "profile", "name")
_NO_TYPE = ("", "wye", "delta", "sgen", "none", "nan")
"""pandapower fills `type` with these, which say nothing of what the equipment is."""


@lru_cache(4096)
def type_in(table: str, text: str) -> str | None:
    """Returns the type that a text such as `Wind_MV` or `WP4` shows, if it shows one."""
    words = re.sub(r"[\W\d_]+", " ", text.casefold()).strip()
    return next((t for t, shown in TYPES.get(table, {}).items() if re.search(shown, words)), None)


def types_of(name: str, table: pd.DataFrame) -> list[str | None]:
    """Returns each row's type: a known word if any column shows one, or else the file's own."""

    def type_of(own: object, *others: object) -> str | None:
        known = (type_in(name, text) for text in (own, *others) if isinstance(text, str))
        filed = own.strip() if isinstance(own, str) else ""
        return next(filter(None, known), None if filed.casefold() in _NO_TYPE else filed)

    return [type_of(*row) for row in table.reindex(columns=_SOURCES).to_numpy(object)]
