"""Example requests with their readings, and a search for those that are most like a request."""

import re
import tomllib
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from eneros_llm.language import ParsedText, parse_text
from eneros_llm.memory import Embedder

_MOST_OF_ONE_READING = 2
STUDY = "study: "
_POINTED_AT = "switch:6"


class Example(NamedTuple):
    request: str
    template: str
    """The reading, with `$1` for the request's first element and `#1` for its first figure."""
    is_always_shown: bool = False

    @property
    def study(self) -> str | None:
        """The tool that it calls, if it asks for a study."""
        found = re.match(rf"{STUDY}(\w+)", self.template)
        return found[1] if found else None

    @property
    def reading(self) -> str:
        parsed = parse_text(self.request)
        named = [", ".join(map(str, mention.elements)) for mention in parsed.mentions]
        given = {"$": named or [_POINTED_AT], "#": [*map(str, parsed.figures)]}
        return re.sub(r"([$#])(\d)", lambda m: given[m[1]][int(m[2]) - 1], self.template)

    def __str__(self) -> str:
        parsed = parse_text(self.request)
        pointed_at = [] if parsed.mentions or "$" not in self.template else [_POINTED_AT]
        return f"{as_prompt(parsed, pointed_at)} {self.reading}\n"


def as_prompt(request: ParsedText, pointed_at: Sequence[object]) -> str:
    """Writes a request as the model reads it, with the elements that its "it" stands for."""
    meant = f" ({', '.join(map(str, pointed_at))})" if pointed_at else ""
    return f"{request.canonical.replace('=>', '->')}{meant} =>"


@cache
def built_in_examples() -> tuple[Example, ...]:
    sections = tomllib.loads(files(__package__).joinpath("examples.toml").read_text("utf-8"))
    return tuple(
        Example(request, template, section == "always" and not n)
        for section, readings in sections.items()
        for template, requests in readings.items()
        for n, request in enumerate(requests)
    )


class ExampleIndex:
    """Ranks examples by their likeness to a request in meaning, in spelling and in terms.

    Embeddings carry across wordings but put "open" beside "close". Character n-grams tell those
    apart and forgive slips of the fingers, and the glossary's terms carry across languages.
    """

    def __init__(self, embedder: Embedder, own: tuple[Example, ...]) -> None:
        from sklearn.feature_extraction.text import TfidfVectorizer

        self._embedder, self._examples = embedder, (*built_in_examples(), *own)
        parsed, fixed = [parse_text(e.request) for e in self._examples], len(built_in_examples())
        texts = [each.masked for each in parsed]
        self._meanings = embedder.embed_fixed(tuple(texts[:fixed]))
        if own:
            self._meanings = np.vstack([self._meanings, embedder.embed(texts[fixed:])])
        counters = (TfidfVectorizer(analyzer=each, sublinear_tf=True) for each in (_ngrams, _terms))
        self._counted = [(counter, counter.fit_transform(parsed)) for counter in counters]

    def nearest(self, request: ParsedText) -> Iterator[Example]:
        """Yields the examples, the nearest first, and no more than two of one reading."""
        likeness = self._meanings @ self._embedder.embed([request.masked])[0] * 2.5
        for (counter, counts), weight in zip(self._counted, (1, 0.6), strict=True):
            likeness += weight * (counts @ counter.transform([request]).T).toarray()[:, 0]
        seen = Counter[str]()
        for n in np.argsort(-likeness, kind="stable"):
            example = self._examples[n]
            seen[example.template] += 1
            if seen[example.template] <= _MOST_OF_ONE_READING:
                yield example


example_index = lru_cache(maxsize=4)(ExampleIndex)


def _ngrams(request: ParsedText) -> Iterator[str]:
    padded = f"^{request.masked}$"
    for size in range(1, 6):
        for start in range(len(padded) - size + 1):
            gram = padded[start : start + size]
            # A Chinese character says about as much as three letters.
            if (size >= 3 or gram == "?") if gram.isascii() else size <= 3:
                yield gram


def _terms(request: ParsedText) -> list[str]:
    named = [f"{mention.elements[0].element}:" for mention in request.mentions if mention.elements]
    shape = [f"{len(named)} elements", f"{len(request.figures)} figures"]
    return [*(request.terms - {"filler"}), *named, *shape, *(str(f.unit) for f in request.figures)]
