"""Reads the figures in a text, as people write them, and converts them to the tools' units."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from eneros_llm.language.vocabulary import CHINESE_KIND, HOURS_IN, SPAN, UNITS, any_of

Role = Literal["target", "step", "start", "count"]

_UNITS = UNITS | {
    word: meaning
    for words, meaning in {
        "ka,千安": ("kA", 1.0),
        "a,amp,amps,amperes,安,安培": ("kA", 1e-3),
        "mva,兆伏安": ("MVA", 1.0),
        "kva,千伏安": ("MVA", 1e-3),
        "v,volts,伏": ("kV", 1e-3),
        "km,kilometres,kilometers,公里,千米": ("km", 1.0),
        "m,metres,meters,米": ("km", 1e-3),
        "deg,degree,degrees,°,度": ("deg", 1.0),
        "tap,tap steps,position,positions,个档位,个档,级": ("steps", 1.0),
        "万": ("MW", 10.0),
    }.items()
    for word in words.split(",")
}
"""Units that can also follow an id, as in "line 5 amps", are read only once the ids are out."""
_UNITS |= {word: ("hours", hours) for word, hours in HOURS_IN.items()}
_UNITS |= {f"个{word}": ("hours", hours) for word, hours in HOURS_IN.items()}
_NUMBER = r"(?:(?<![a-z0-9%])-)?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d*\.\d+|\d+)"
_UNIT = rf"[ -]?(?P<unit>{any_of(_UNITS)})(?![a-z])"
_FIGURE = re.compile(
    rf"(?<![\d.])(?<!\bi)(?<!\bsf)(?<!\bco)(?<!\bn-)(?<!\bn)"
    rf"(?<!\d:)(?P<number>{_NUMBER})(?![\d.]*[ -]?(?:ph|相|:\d\d|[ap]m\b|点[\d钟半整]))"
    rf"(?:{_UNIT})?"
)
_RANGE_END = re.compile(rf" ?(?:and|to|-|~|到|至|和) ?{_NUMBER}{_UNIT}")
_WORDS_BEFORE: dict[Role, str] = {
    "target": r"(?:\bto|\bat|\bon|=|->|到|至|为|成|在)\s*"
    r"(?:a |round |around |about |roughly |just |exactly |tap |pos(?:ition)? |第|档位)*$",
    "step": r"(?:\bby|\banother|\bextra|\+)\s*$",
    "start": r"(?:\bfrom|从|由)\s*(?:tap )?$",
}
_COUNTED = re.compile(
    r" ?(?:[条台个]|(?:\w+ ){0,2}(?:substations|lines|loads|buses|nodes|circuits|cables"
    r"|transformers|trafos|tx|units|gens|generators|feeders)\b)"
)
_RANKED = re.compile(r"(?:\b(?:top|bottom|worst|best|first) ?|前|排名?第|倒数第?)$")

_SMALL = "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen"
_ORDINALS = "second third fourth fifth sixth seventh eighth ninth tenth"
_NUMBER_WORDS = {
    **{word: n for n, word in enumerate(_SMALL.split(), 1)},
    **{word: n for n, word in enumerate(_ORDINALS.split(), 2)},
    **{"zero": 0, "twenty": 20, "thirty": 30, "forty": 40, "fifty": 50, "a couple of": 2},
}
_NUMERAL = "[零一二两三四五六七八九十百千]+"
_NUMERALS = (
    rf"(?P<n>{_NUMERAL})(?=号|(?:{any_of(UNITS)})|个?(?:{SPAN})|成(?!本)|倍|公里|个档)",
    rf"(?:{CHINESE_KIND}|前|第|百分之|[到至为])(?P<n>{_NUMERAL})(?![下共般样直些起点半台条个相])",
    r"(?P<n>[二两三四五六七八九十]+)(?=[条个台名])",
    r"(?<!which )(?<!that )(?<!this )(?<!the )(?<!any )(?<!est )(?<!each )\b(?P<n>one)\b(?! of)",
    rf"(?<!\ba )(?<!per )\b(?P<n>{any_of(_NUMBER_WORDS.keys() - {'one'})})\b(?![ -]phase)",
)
_IN_DIGITS = {
    r"\bdoubl(?:e|es|ed|ing)\b(?![ -](?:circuit|check|outage|contingency))|翻倍|加倍|翻一番": (
        " up by 100%"
    ),
    r"\btripl(?:e|es|ed|ing)\b": " up by 200%",
    r"\bhalv(?:e|es|ed|ing)\b|减半|\bin half\b": " down by 50%",
    r"\bhalf an? (?=mw|megawatt|km|kilomet)": "0.5 ",
    rf"(?:\bhalf (?:an? )?|半个?)(?={SPAN})": "0.5 ",
    r"\b(next|an?|this) (hour|day|week)\b(?![ -]ahead)|([下本])(周|星期)": r"\1\3 1 \2\4",
    r"\bhalf\b|一半|(?<=过)半": "50%",
    r"\ba third\b|三分之一": "33.3333%",
    r"\ba quarter\b|四分之一": "25%",
    r"\ba (?:single )?(?=notch|step|kilomet|megawatt)|\ba (?:single )?(?=tap\b(?! of| pos))": "1 ",
    r"\b(\d+)(?:st|nd|rd|th)\b": r"\1",
    r"百分之(\d+(?:\.\d+)?)": r"\1%",
    r"(?<=\d)成(?!本)": "0%",
    r"(?:minus |negative |负)(?=\d)": "-",
}
_MULTIPLE = re.compile(
    r"(?:(?:by |with )?(?:a )?(?:factor (?:of )?|\bx ?|\btimes |乘以?)"
    r"(?P<a>\d+(?:\.\d+)?)(?![\d.%])"
    r"|(?:(?:to|by|at) |[到至为成](?:\w{2}的)?)?(?P<b>\d+(?:\.\d+)?) ?(?:times\b|x\b|倍))"
)


class Figure(NamedTuple):
    value: float
    unit: str | None
    role: Role | None = None
    """Whether the words beside it make it a new value, a move's size, an old value or a count."""

    def __str__(self) -> str:
        return f"{self.value:.12g} {self.unit or ''}".rstrip()


def find_figures(text: str) -> Iterator[tuple[tuple[int, int], Figure]]:
    """Yields each figure with its place. In "2 to 3 kW" the unit is that of both."""
    for match in _FIGURE.finditer(text):
        before, after = text[: match.start()], text[match.end() :]
        ranged = _RANGE_END.match(after)
        unit, scale = _UNITS.get(match["unit"] or (ranged["unit"] if ranged else ""), (None, 1))
        roles = [role for role, words in _WORDS_BEFORE.items() if re.search(words, before)]
        if not unit and (_COUNTED.match(after) or _RANKED.search(before)):
            roles = ["count"]
        value = round(float(match["number"].replace(",", "")) * scale, 12)
        yield match.span(), Figure(value, unit, roles[0] if roles else None)


def in_digits(text: str) -> str:
    """Rewrites numerals, fractions and multiples in digits: "half" is 50 %."""
    for pattern in _NUMERALS:
        text = re.sub(pattern, _digits, text)
    for pattern, digits in _IN_DIGITS.items():
        text = re.sub(pattern, digits, text)
    return _MULTIPLE.sub(lambda m: f"to {float(m['a'] or m['b']) * 100:g}%", text)


def _digits(match: re.Match[str]) -> str:
    import cn2an

    written = match["n"]
    try:
        number = _NUMBER_WORDS[written] if written.isascii() else cn2an.cn2an(written, "smart")
    except (ValueError, KeyError):
        return match[0]
    return match[0].replace(written, f"{number:g}")
