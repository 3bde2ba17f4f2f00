"""Finds the elements and figures that a text names, in English or Chinese.

It reads no intent. Its use is that a model may act only on ids and figures found here.
"""

import re
import unicodedata
from collections.abc import Iterator
from difflib import get_close_matches
from functools import lru_cache

from eneros_llm.domain import Ref
from eneros_llm.grid import Network
from eneros_llm.language.parsed_text import Mention, ParsedText
from eneros_llm.language.vocabulary import (
    CHINESE_KIND,
    KIND_OF,
    KIND_WORDS,
    MULTIPLES,
    NUMBER_WORDS,
    SPAN,
    UNIT,
)

_LONG_WORDS = [word for word in KIND_OF if word.isascii() and len(word) >= 4]
_NUMERAL = "[零一二两三四五六七八九十百千]+"
_SPANS = "minutes|mins|hours|hrs|h|days|weeks|分钟|个?小时|天(?!气)"
"""A number before these is no id. "min" and "day" are left out, for "bus 7 min voltage"."""
_ID = rf"\d{{1,18}}(?!\d|\.\d|\s*(?:{UNIT}|{_SPANS})(?![a-z]))"
_AND = r"\s*(?:,|、|&|和|与|及|,?\s*and\b)\s*#?"
_IDS = rf"(?P<ids>{_ID}(?:{_AND}{_ID}(?!\s*[号#条台]))*)"
_BY_ID = [
    re.compile(
        rf"[第#]?(?<![\d.])(?P<ids>\d{{1,18}}(?:号?{_AND}\d{{1,18}})*)\s*[号#条台个]\s*(?P<kind>{CHINESE_KIND})"
    ),
    re.compile(rf"(?P<kind>{CHINESE_KIND})\s*[:#]?\s*{_IDS}号?"),
    re.compile(rf"#(?P<ids>\d{{1,18}})\s*(?P<kind>{CHINESE_KIND})"),
    re.compile(
        r"(?<![a-z])(?P<kind>(?:static |ext |external )?[a-z_]{1,20}?)"
        rf"(?:\s+(?:number|no\.?|nr\.?|id))?\s*[:#-]?\s*{_IDS}"
    ),
    re.compile(rf"(?<![\d.a-z-])(?P<ids>\d{{1,18}})(?P<kind>{CHINESE_KIND})(?!\d)"),
]
_BEFORE_A_UNIT = re.compile(
    rf"(?<![a-z])(?P<kind>[a-z]{{2,20}}) ?(?P<ids>\d{{1,18}})(?= (?:{UNIT}))"
)
_TERSE_NAME = re.compile(r"[a-z]{1,2}\d+")
_BUS = r"(?:bus(?:es)?|nodes?|母线|节点)"
_BY_ENDS = [
    re.compile(rf"(?:line|branch|线路)\s*(?:between|from)?\s*{_BUS}?\s*(\d+)\s*-\s*(\d+)"),
    re.compile(rf"(?:line|branch) (?:between|from) {_BUS}?\s*(\d+) (?:and|to) {_BUS}?\s*(\d+)"),
    re.compile(rf"{_BUS}(\d+)[和与到至]{_BUS}?(\d+)(?:之间)?的线路"),
]


def parse_text(text: str, network: Network | None = None) -> ParsedText:
    """Marks the elements that a text names by id or, given a network, by name or by their ends."""
    plain = _normalise(text)
    names = [*_by_name(plain, network)] if network else []
    # Numerals become digits everywhere but inside names, whose places then move.
    if (text := _numerals_to_digits(plain, names)) != plain and network:
        names = [*_by_name(text, network)]
    # Of two readings of the same words the earlier wins: "line 5" is an id, and "S3" a name.
    found = [name for name in names if _TERSE_NAME.fullmatch(text[name.start : name.end])]
    found += [*_by_id(text), *names]
    found += [*_by_ends(text, network), *_unknown_names(text, network)] if network else []
    found = found or [*_before_a_unit(text)]
    taken: list[Mention] = []
    for mention in sorted(found, key=lambda m: m.start - m.end):
        if all(mention.end <= other.start or other.end <= mention.start for other in taken):
            taken.append(mention)
    return ParsedText(text, tuple(sorted(taken)))


def _normalise(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).lower().replace("−", "-").split())


def _numerals_to_digits(text: str, names: list[Mention]) -> str:
    def digits(match: re.Match[str]) -> str:
        import cn2an

        if any(name.start <= match.start() < name.end for name in names):
            return match[0]
        try:
            number = NUMBER_WORDS.get(match["n"]) or cn2an.cn2an(match["n"], "smart")
        except (ValueError, KeyError):
            return match[0]
        return match[0].replace(match["n"], f"{number:g}")

    words = "|".join(NUMBER_WORDS)
    patterns = (
        rf"(?P<n>{_NUMERAL})(?=号|(?:{UNIT})|个?(?:{SPAN}))",
        rf"(?:{CHINESE_KIND}|前|第|百分之)(?P<n>{_NUMERAL})(?![下共般样直些])",
        r"(?P<n>[二两三四五六七八九十]+)(?=[条个台])",
        rf"(?<!which )(?<!that )(?<!this )(?<!the )\b(?P<n>{words})\b",
    )
    for pattern in patterns:
        text = re.sub(pattern, digits, text)
    for pattern, meaning in MULTIPLES.items() if "%" not in text and not names else ():
        text = re.sub(rf"(?:{pattern})(?![ -]circuit)", f" {meaning}", text)
    text = re.sub(r"百分之(\d+(?:\.\d+)?)", r"\1%", text)
    return re.sub(r"(?:minus |negative |负)(?=\d)", "-", text)


def _by_id(text: str) -> Iterator[Mention]:
    for pattern in _BY_ID:
        for match in pattern.finditer(text):
            if kind := _kind(match["kind"]):
                ids = re.findall(r"\d+", match["ids"])
                yield Mention(*match.span(), tuple(Ref(kind, int(each)) for each in ids))


def _before_a_unit(text: str) -> Iterator[Mention]:
    """Reads the id in "bus 4 pu", if nothing else is named. "Load 4 MW" is a quantity."""
    for match in _BEFORE_A_UNIT.finditer(text):
        if (kind := _kind(match["kind"])) and kind != "load":
            yield Mention(*match.span(), (Ref(kind, int(match["ids"])),))


def _kind(word: str) -> str | None:
    """Returns the kind that a word names, allowing for a plural or a typing error."""
    for stem in (word, word.removesuffix("s"), word.removesuffix("es")):
        if stem in KIND_OF and (stem == word or len(stem) > 1):
            return KIND_OF[stem]
    near = [known for known in _LONG_WORDS if sorted(known) == sorted(word)]
    near += get_close_matches(word, _LONG_WORDS, n=1, cutoff=0.82)
    return KIND_OF[near[0]] if near else None


def _by_name(text: str, network: Network) -> Iterator[Mention]:
    for name, elements in _names(network).items():
        if name in text:
            for match in re.finditer(rf"(?<![a-z0-9]){re.escape(name)}(?![a-z0-9])", text):
                # Beside a kind, as in "bus North", a shared name means the one of that kind.
                beside = text[max(match.start() - 14, 0) : match.end() + 14]
                kinds = set(map(KIND_OF.get, re.findall(rf"[a-z]+|{CHINESE_KIND}", beside)))
                meant = [ref for ref in elements if ref.element in kinds] or elements
                yield Mention(*match.span(), tuple(meant), ambiguous=len(meant) > 1)


def _unknown_names(text: str, network: Network) -> Iterator[Mention]:
    """Finds words shaped like the grid's names, so that an unknown "HV Line9" is not line 9."""
    for pattern in _name_patterns(network):
        if pattern[0] in text:
            digits = r"\d+".join(map(re.escape, pattern))
            for match in re.finditer(rf"(?<![a-z0-9]){digits}(?![a-z0-9]|\s*(?:{UNIT})\b)", text):
                yield Mention(*match.span(), (), ambiguous=True)


@lru_cache(maxsize=4)
def _name_patterns(network: Network) -> set[tuple[str, ...]]:
    parts = {tuple(re.split(r"\d+", name)) for name in _names(network)}
    return {p for p in parts if len(p) > 1 and len(p[0].split()) > 1}


@lru_cache(maxsize=4)
def _names(network: Network) -> dict[str, list[Ref]]:
    names: dict[str, list[Ref]] = {}
    for kind in KIND_WORDS:
        for index, name in network.table(kind, {})["name"].dropna().items():
            folded = _normalise(str(name))
            is_wordlike = folded.isascii() and not _TERSE_NAME.fullmatch(folded)
            distinct = len(folded) >= (3 if is_wordlike else 2) and folded not in KIND_OF
            if distinct and re.search(r"[^\W\d]", folded):
                names.setdefault(folded, []).append(Ref(kind, index))
    return names


def _by_ends(text: str, network: Network) -> Iterator[Mention]:
    for pattern in _BY_ENDS:
        for match in pattern.finditer(text):
            lines, ends = network.table("line", {}), [int(match[1]), int(match[2])]
            joining = lines.index[lines.from_bus.isin(ends) & lines.to_bus.isin(ends)]
            yield Mention(*match.span(), tuple(Ref("line", i) for i in joining), len(joining) != 1)
