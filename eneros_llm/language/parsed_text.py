"""A text with the elements that it names marked, and what follows from that."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from eneros_llm.domain import Ref
from eneros_llm.language.figures import Figure, find_figures
from eneros_llm.language.glossary import Phrase, phrases_in
from eneros_llm.language.vocabulary import (
    CHINESE_KIND,
    CONDITION_WORDS,
    KIND_OF,
    KIND_WORDS,
    POINTING_WORDS,
    TIME_WORDS,
)

_JOINT = re.compile(
    r"[;!。]|(?<=\?)|,(?!\d{3})|\.(?= )|(?<=\s)-\s|\bbut\b|但是?"
    r"|(?=\b(?:because|since)\b|因为|由于)"
)


class Mention(NamedTuple):
    start: int
    end: int
    elements: tuple[Ref, ...]
    """The elements that it names, which are several in "lines 3 and 5"."""
    ambiguous: bool = False
    """Whether it is a name that several elements share, or that none has."""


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
        """The numbers that are not ids, in the tools' units: kW is turned to MW."""
        return [figure for part in self._between() for _, figure in find_figures(part)]

    @cached_property
    def phrases(self) -> list[Phrase]:
        """The words outside the mentions and figures, with their meanings in the glossary."""
        return phrases_in(" , ".join(self._rewritten(lambda _: ",")))

    @cached_property
    def terms(self) -> frozenset[str]:
        """Every term of the glossary that the text may speak of."""
        return frozenset(term for phrase in self.phrases for term in phrase.terms)

    @property
    def words(self) -> str:
        """The text that lies outside the mentions."""
        return " ".join(self._between())

    @property
    def canonical(self) -> str:
        """The text with each mention as an id, and each figure in the tools' units."""
        named = [", ".join(map(str, mention.elements)) for mention in self.mentions]
        return _interleave(self._rewritten(str), named)

    @property
    def masked(self) -> str:
        """The text with fixed ids and figures, since those say nothing of what is wanted."""
        kinds = (m.elements[0].element if m.elements else "line" for m in self.mentions)
        named = [f"{KIND_WORDS.get(kind, [kind])[0]} 7" for kind in kinds]
        return _interleave(self._rewritten(lambda figure: str(Figure(5, figure.unit))), named)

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
    def clauses(self) -> list["ParsedText"]:
        """The text, cut at the stops and joining words that lie outside its mentions."""
        joints = _JOINT.finditer(self.text)
        cuts = [j.span() for j in joints if not any(a < j.end() < b for a, b, *_ in self.mentions)]
        edges = [0, *(edge for cut in cuts for edge in cut), len(self.text)]
        spans = zip(edges[::2], edges[1::2], strict=True)
        return [self._part(start, end) for start, end in spans if self.text[start:end].strip()]

    @property
    def kinds_without_id(self) -> set[str]:
        """The kinds named as in "that switch". "Load" does not count, as it is a quantity too."""
        words = re.findall(rf"[a-z]{{3,}}|{CHINESE_KIND}", self.words)
        return {KIND_OF[word] for word in words if word in KIND_OF} - {"load"}

    def without(self, drop: Callable[[Mention], bool]) -> str:
        kept = ["" if drop(m) else self.text[m.start : m.end] for m in self.mentions]
        return _interleave(self._between(), kept)

    def _part(self, start: int, end: int) -> "ParsedText":
        inside = (m for m in self.mentions if start <= m.start and m.end <= end)
        moved = tuple(m._replace(start=m.start - start, end=m.end - start) for m in inside)
        return ParsedText(self.text[start:end], moved)

    def _rewritten(self, write: Callable[[Figure], str]) -> list[str]:
        """Returns the parts between the mentions, with each figure written anew."""
        parts = self._between()
        for n, part in enumerate(self._between()):
            for (start, end), figure in reversed([*find_figures(part)]):
                parts[n] = parts[n][:start] + write(figure) + parts[n][end:]
        return parts

    def _between(self) -> list[str]:
        edges = [0, *(edge for m in self.mentions for edge in (m.start, m.end)), len(self.text)]
        return [self.text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]


def _interleave(between: list[str], named: list[str]) -> str:
    parts = (part for pair in zip(between, [*named, ""], strict=True) for part in pair)
    return re.sub(r" (?=[?.,!;:。])", "", " ".join(" ".join(parts).split()))
