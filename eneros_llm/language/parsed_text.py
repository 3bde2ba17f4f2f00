"""A text with the elements that it names marked, and what follows from that."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from eneros_llm.domain import Ref
from eneros_llm.language.vocabulary import (
    ASKING_WORDS,
    CHINESE_KIND,
    CONDITION_WORDS,
    CONDITIONAL_WORDS,
    JOINING_WORDS,
    KIND_OF,
    KIND_WORDS,
    POINTING_WORDS,
    SUPPOSING_WORDS,
    TARGET_WORDS,
    TIME_WORDS,
    UNIT,
    UNITS,
)

_FIGURE = re.compile(
    rf"(?:(?<![a-z0-9])-)?(?:\d{{1,3}}(?:,\d{{3}})+(?!\d)|\d*\.\d+|\d+)(?P<unit>\s*(?:{UNIT})(?![a-z]))?"
)


class Mention(NamedTuple):
    start: int
    end: int
    elements: tuple[Ref, ...]
    """The elements that it names, which are several in "lines 3 and 5"."""
    ambiguous: bool = False
    """Whether it is a name that several elements share, or that none has."""


class Figure(NamedTuple):
    value: float
    unit: str | None


@dataclass(frozen=True)
class ParsedText:
    text: str
    """The text in lower case, with numbers in digits."""
    mentions: tuple[Mention, ...]

    @property
    def elements(self) -> list[Ref]:
        return list(dict.fromkeys(ref for mention in self.mentions for ref in mention.elements))

    @property
    def figures(self) -> list[Figure]:
        """The numbers that are not ids, with kW and kvar turned to MW and Mvar."""
        return [
            _parse_figure(match) for part in self._between() for match in _FIGURE.finditer(part)
        ]

    @property
    def words(self) -> str:
        """The text that lies outside the mentions."""
        return " ".join(self._between())

    @property
    def canonical(self) -> str:
        """The text with each mention as an id, and each figure in the tools' units."""

        def figure(match: re.Match[str]) -> str:
            value, unit = _parse_figure(match)
            return f"{value:.12g} {unit or ''}".rstrip()

        named = [", ".join(map(str, mention.elements)) for mention in self.mentions]
        return _interleave([_FIGURE.sub(figure, part) for part in self._between()], named)

    @property
    def masked(self) -> str:
        """The text with fixed ids and figures, since those say nothing of what is wanted."""

        def figure(match: re.Match[str]) -> str:
            return f"5 {_parse_figure(match).unit or ''}".rstrip()

        kinds = (m.elements[0].element if m.elements else "line" for m in self.mentions)
        named = [f"{KIND_WORDS.get(kind, [kind])[0]} 7" for kind in kinds]
        return _interleave([_FIGURE.sub(figure, part) for part in self._between()], named)

    @property
    def is_only_mentions(self) -> bool:
        return bool(self.mentions) and not re.search(r"\w", self.words)

    @property
    def refers_back(self) -> bool:
        return bool(re.search(POINTING_WORDS, self.text))

    @property
    def time(self) -> str | None:
        """The words that name a time other than now, such as "at 15:00" or "yesterday"."""
        found = re.search(TIME_WORDS, self.words)
        return found[0] if found else None

    @property
    def deferral(self) -> str | None:
        """The words that would put a command off: a time, or a clause with a condition."""
        if not (found := re.search(CONDITION_WORDS, self.words)):
            return self.time
        clauses = re.split(r"[,;。](?!\d)", self.text)
        clause = next((each for each in clauses if found[0] in each), found[0])
        return (clause[clause.index(found[0]) :] if found[0].isascii() else clause).strip(" .!?")

    @property
    def is_hypothetical(self) -> bool:
        return bool(re.search(f"{SUPPOSING_WORDS}|{CONDITIONAL_WORDS}", self.words))

    @property
    def gives_a_target(self) -> bool:
        """Whether a figure is the new value, as in "down to 140" and not "down by 140"."""
        before = (p[: f.start()] for p in self._between() for f in _FIGURE.finditer(p))
        return any(re.search(TARGET_WORDS, words) for words in before)

    @property
    def supposition(self) -> "ParsedText":
        """The supposed part: in "if line 7 trips, what does line 9 carry?", the first clause.

        It is the whole text, unless that leaves one element supposed and another asked about.
        """
        opening = re.search(SUPPOSING_WORDS, self.text)
        start = opening.start() if opening else 0
        first = next((m for m in self.mentions if m.start >= start), None)
        if not (first and self.is_hypothetical):
            return self
        question = (
            rf"的话|[,;:][^,;:]*(?:{ASKING_WORDS})|\b(?:what|how|where|which|who|does|will)\b"
        )
        closing = re.compile(question).search(self.text, first.end)
        end = closing.start() if closing else len(self.text)
        inside = [m for m in self.mentions if start <= m.start and m.end <= end]
        moved = tuple(m._replace(start=m.start - start, end=m.end - start) for m in inside)
        return ParsedText(self.text[start:end], moved) if len(inside) < len(self.mentions) else self

    @property
    def clauses(self) -> list[str]:
        """The text, cut at stops and joining words that lie outside its mentions and figures."""
        kept = [m[:2] for m in self.mentions] + [f.span() for f in _FIGURE.finditer(self.text)]
        joints = re.finditer(JOINING_WORDS, self.text)
        cuts = [j.span() for j in joints if not any(a <= j.start() < b for a, b in kept)]
        edges = [0, *(edge for cut in cuts for edge in cut), len(self.text)]
        parts = (self.text[a:b].strip() for a, b in zip(edges[::2], edges[1::2], strict=True))
        return [part for part in parts if part]

    @property
    def kinds_without_id(self) -> set[str]:
        """The kinds named as in "that switch". "Load" does not count, as it is a quantity too."""
        words = re.findall(rf"[a-z]{{3,}}|{CHINESE_KIND}", self.words)
        return {KIND_OF[word] for word in words if word in KIND_OF} - {"load"}

    def without(self, drop: Callable[[Mention], bool]) -> str:
        kept = ["" if drop(m) else self.text[m.start : m.end] for m in self.mentions]
        return _interleave(self._between(), kept)

    def _between(self) -> list[str]:
        edges = [0, *(edge for m in self.mentions for edge in (m.start, m.end)), len(self.text)]
        return [self.text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]


def _parse_figure(match: re.Match[str]) -> Figure:
    unit, scale = UNITS.get((match["unit"] or "").strip(), (None, 1))
    digits = match[0].removesuffix(match["unit"] or "").replace(",", "")
    return Figure(round(float(digits) * scale, 12), unit)


def _interleave(between: list[str], named: list[str]) -> str:
    parts = (part for pair in zip(between, [*named, ""], strict=True) for part in pair)
    return re.sub(r" (?=[?.,!;:。])", "", " ".join(" ".join(parts).split()))
