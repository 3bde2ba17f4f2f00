"""Finds the elements and figures that a text names, in English or Chinese.

It reads no intent. Its use is that a model may act only on ids and figures found here.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from difflib import get_close_matches
from functools import lru_cache
from itertools import pairwise

from eneros_llm.domain import Ref
from eneros_llm.grid import Network
from eneros_llm.language.figures import in_digits
from eneros_llm.language.glossary import phrases_in
from eneros_llm.language.parsed_text import Mention, ParsedText
from eneros_llm.language.vocabulary import CHINESE_KIND, KIND_OF, KIND_WORDS, UNIT

_LONG_WORDS = [word for word in KIND_OF if word.isascii() and len(word) >= 4]
_SPANS = "minutes|mins|hours|hrs|h|days|weeks|分钟|个?小时|天(?!气)|公里"
"""A number before these is no id. "min" and "day" are left out, for "bus 7 min voltage"."""
_ID = rf"\d{{1,18}}(?!\d|\.\d|\s*(?:{UNIT}|{_SPANS})(?![a-z]))"
_AND = r"\s*(?:,|、|&|和|与|及|,?\s*and\b)\s*#?"
_IDS = rf"(?P<ids>{_ID}(?:{_AND}{_ID}(?!\s*[号#条台]))*)"
_BY_ID = [
    re.compile(
        rf"[第#]?(?<![\d.])(?P<ids>\d{{1,18}}(?:(?:号|(?!,)){_AND}\d{{1,18}})*)\s*[号#]\s*"
        rf"(?P<kind>{CHINESE_KIND})"
    ),
    re.compile(rf"第(?P<ids>\d{{1,18}})[条台个](?P<kind>{CHINESE_KIND})"),
    re.compile(rf"(?P<kind>{CHINESE_KIND})\s*[:#]?\s*{_IDS}号?"),
    re.compile(rf"#(?P<ids>\d{{1,18}})\s*(?P<kind>{CHINESE_KIND})"),
    re.compile(
        r"(?<![a-z])(?P<kind>(?:static |ext |external )?[a-z_]{1,20}?)"
        rf"(?:\s+(?:number|no\.?|nr\.?|id))?\s*[:#-]?\s*{_IDS}"
    ),
    re.compile(rf"(?<![\d.a-z-])(?P<ids>\d{{1,18}})(?P<kind>{CHINESE_KIND})(?!\d)"),
]
_RANGES = [
    re.compile(
        rf"\b(?P<kind>[a-z]{{2,20}}s)(?<!bus) (?P<first>\d{{1,18}}) ?"
        rf"(?:to|through|-) ?(?P<last>{_ID})"
    ),
    re.compile(
        rf"(?<![\d.])(?P<first>\d{{1,18}})号?[到至~-](?P<last>\d{{1,18}})号(?P<kind>{CHINESE_KIND})"
    ),
]
_LONGEST_RANGE = 50
_BEFORE_A_UNIT = re.compile(
    rf"(?<![a-z])(?P<kind>[a-z]{{2,20}}) ?(?P<ids>\d{{1,18}})(?= (?:{UNIT}))"
)
_TERSE_NAME = re.compile(r"[a-z]{1,2}\d+")
_BUS = r"(?:bus(?:es)?|nodes?|母线|节点)"
_BY_ENDS = [
    re.compile(rf"(?:line|branch|线路)\s*(?:between|from)?\s*{_BUS}?\s*(\d+)\s*-\s*(\d+)"),
    re.compile(
        rf"(?:line|branch|cable|circuit) (?:between|from|connecting|joining|linking) "
        rf"{_BUS}?\s*(\d+) "
        rf"(?:and|to|with) {_BUS}?\s*(\d+)"
    ),
    re.compile(
        rf"(?:连接)?{_BUS}\s*(\d+)\s*[和与到至-]\s*{_BUS}?\s*(\d+)\s*(?:之间)?的?[那这]?条?线路?"
    ),
]
_FEEDER = re.compile(r"(?<=\bfeeder )#?(\d{1,18})\b(?![.\d]| ?%)|(?<=馈线)(\d{1,18})(?![.\d%])")


def parse_text(text: str, network: Network | None = None) -> ParsedText:
    """Marks the elements that a text names by id or, given a network, by name or by their ends."""
    plain, written = _normalise(text), _normalise(text, str)
    names = _longest(_by_name(plain, network)) if network else []
    # Numerals become digits everywhere but inside names, whose places then move.
    edges = [0, *(edge for name in names for edge in name[:2]), len(plain)]
    parts = enumerate(plain[start:end] for start, end in pairwise(edges))
    text = "".join(part if n % 2 else in_digits(part) for n, part in parts)
    names = [*_by_name(text, network)] if network else []
    # Of two readings of the same words the earlier wins: "line 5" is an id, and "S3" a name.
    found = [name for name in names if _TERSE_NAME.fullmatch(text[name.start : name.end])]
    by_id = [*_by_id(text)]
    found += [_or_name(each, text, written, network) for each in by_id] if network else by_id
    found += names
    found += [*_by_ends(text, network), *_unknown_names(text, network)] if network else []
    return ParsedText(text, tuple(_longest(found or _before_a_unit(text))))


def _longest(found: Iterable[Mention]) -> list[Mention]:
    """Keeps the longest of mentions that overlap, and returns them in the text's order."""
    taken: list[Mention] = []
    for mention in sorted(found, key=lambda m: m.start - m.end):
        if all(mention.end <= other.start or other.end <= mention.start for other in taken):
            taken.append(mention)
    return sorted(taken)


def _or_name(mention: Mention, text: str, written: str, network: Network) -> Mention:
    """Reads an id that is also a name, or a name's end, such as "Trafo2" of "HV1-Trafo2".

    If it is typed just as one element's name is, and is another's id, it may mean either.
    """
    words, (ref, *others) = text[mention.start : mention.end], mention.elements
    if others or ":" in words:
        return mention
    names = network.table(ref.element, {})["name"]
    texts = names.dropna().astype(str)
    ending = texts[texts.str.lower().str.contains(rf"(?:^|[ _-]){re.escape(words)}$")]
    if len(ending) != 1 or (named := Ref(ref.element, ending.index[0])) == ref:
        return mention
    if ref.index not in names.index:
        return mention._replace(elements=(named,)) if " " not in words else mention
    typed = ending.iloc[0][-len(words) :]
    is_whole = typed == ending.iloc[0] or " " not in words
    if is_whole and re.search(rf"{re.escape(typed)}(?!\d)", written):
        return mention._replace(elements=(ref, named), ambiguous=True)
    return mention


def _normalise(text: str, case: Callable[[str], str] = str.lower) -> str:
    plain = unicodedata.normalize("NFKC", text).replace("−", "-").replace("’", "'")
    return " ".join(case(plain).split())


def _by_id(text: str) -> Iterator[Mention]:
    for pattern in _BY_ID:
        for match in pattern.finditer(text):
            if kind := _kind(match["kind"]):
                ids = re.findall(r"\d+", match["ids"])
                yield Mention(*match.span(), tuple(Ref(kind, int(each)) for each in ids))
    for pattern in _RANGES:
        for match in pattern.finditer(text):
            run = range(int(match["first"]), int(match["last"]) + 1)
            if (kind := _kind(match["kind"])) and 1 < len(run) <= _LONGEST_RANGE:
                yield Mention(*match.span(), tuple(Ref(kind, each) for each in run))
    for match in _FEEDER.finditer(text):  # a feeder goes by the switch at its head
        yield Mention(*match.span(), (Ref("switch", int(match[1] or match[2])),))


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
    if phrases_in(word)[0].terms:  # "disconnect" is no slip for "disconnector"
        return None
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
