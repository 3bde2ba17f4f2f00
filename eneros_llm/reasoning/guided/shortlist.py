"""Ranks kinds of call by how like their example requests a request is."""

import json
import tomllib
from collections.abc import Iterator
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np

from eneros_llm.language import parse_text
from eneros_llm.memory import Embedder

_RIDGE = 0.1
_SHARPNESS = 3


class Intent(NamedTuple):
    """A tool, with the arguments that follow from a request's wording and not from its figures."""

    tool: str
    fixed: str = "{}"
    """The arguments as JSON, so that an intent can be hashed."""

    @classmethod
    def of(cls, tool: str, arguments: dict[str, Any]) -> "Intent":
        return cls(tool, json.dumps(arguments, sort_keys=True))

    def fits(self, arguments: dict[str, Any]) -> bool:
        return all(arguments.get(name) == value for name, value in json.loads(self.fixed).items())


class Example(NamedTuple):
    text: str
    intent: Intent


class RankedIntent(NamedTuple):
    intent: Intent
    score: float
    """Near 1 for a sure match, and near 0 for none."""
    nearest: str = ""
    """Of its examples, the one that is most like the request."""
    nearness: float = 1.0
    """That example's likeness to the request, as a share of the highest of any example."""


@cache
def built_in_examples() -> tuple[Example, ...]:
    groups = tomllib.loads(files(__package__).joinpath("examples.toml").read_text("utf-8"))["group"]
    return tuple(
        Example(text, Intent.of(group["tool"], group.get("arguments", {})))
        for group in groups
        for text in group["say"]
    )


class Shortlist:
    """Ranks the intents for a request, by kernel ridge regression on meaning and on spelling.

    Embeddings carry across wordings and languages but put "open" beside "close"; character
    n-grams tell those apart, and forgive slips of the fingers.
    """

    def __init__(self, embedder: Embedder, own: tuple[Example, ...]) -> None:
        from sklearn.feature_extraction.text import TfidfVectorizer

        self._embedder, self._examples = embedder, (*built_in_examples(), *own)
        texts, fixed = [parse_text(e.text).masked for e in self._examples], len(built_in_examples())
        self._meanings = embedder.embed_fixed(tuple(texts[:fixed]))
        if own:
            self._meanings = np.vstack([self._meanings, embedder.embed(texts[fixed:])])
        self._speller = TfidfVectorizer(analyzer=_ngrams, sublinear_tf=True)
        self._spellings = self._speller.fit_transform(texts)
        self._intents = list(dict.fromkeys(example.intent for example in self._examples))
        self._labels = np.array([[e.intent == i for i in self._intents] for e in self._examples])
        likeness = self._similarity(self._meanings, self._spellings)
        self._weights = np.linalg.solve(likeness + _RIDGE * np.eye(len(texts)), self._labels)

    def rank(self, masked: str) -> list[RankedIntent]:
        meaning, spelling = self._embedder.embed([masked]), self._speller.transform([masked])
        likeness = self._similarity(meaning, spelling)[0]
        scores, order = likeness @ self._weights, np.argsort(-likeness)
        ranked = []
        for n in np.argsort(-scores):
            nearest = order[self._labels[order, n]][0]
            text, nearness = self._examples[nearest].text, float(likeness[nearest] / likeness.max())
            ranked.append(RankedIntent(self._intents[n], float(scores[n]), text, nearness))
        return ranked

    def _similarity(self, meanings: Any, spellings: Any) -> Any:
        by_meaning = np.exp(_SHARPNESS * (meanings @ self._meanings.T - 1))
        return (by_meaning + (spellings @ self._spellings.T).toarray()) / 2


shortlist = lru_cache(maxsize=4)(Shortlist)


def _ngrams(text: str) -> Iterator[str]:
    padded = f"^{text}$"
    for size in range(1, 6):
        for start in range(len(padded) - size + 1):
            gram = padded[start : start + size]
            # A Chinese character says about as much as three letters.
            if (size >= 3 or gram == "?") if gram.isascii() else size <= 3:
                yield gram
