"""Finds the glossary's terms in a text: the kinds, quantities and directions that it speaks of."""

import re
import tomllib
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from eneros_llm.language.vocabulary import any_of

_INTERROGATIVE = re.compile(r"\b(?:how|what|which|(?:is|are) there)\b|多少|[哪几]")


class Phrase(NamedTuple):
    """Some words of a text, and the terms that they can mean. An unknown word means none."""

    words: str
    terms: frozenset[str]


def phrases_in(text: str) -> list[Phrase]:
    """Cuts a text into the longest phrases that the glossary has, and the words between them."""
    meanings, pattern = _glossary()
    return [
        Phrase(match[0], meanings.get(match["en"] or match["zh"], frozenset()))
        for match in pattern.finditer(text)
    ]


def subjects() -> set[str]:
    """Returns the terms for what a request can be about: the kinds of equipment."""
    return {*_sections()["tables"], *_sections()["types"]}


@cache
def _sections() -> dict[str, dict[str, str]]:
    return tomllib.loads(files(__package__).joinpath("glossary.toml").read_text("utf-8"))


@cache
def _glossary() -> tuple[dict[str, frozenset[str]], re.Pattern[str]]:
    meanings: dict[str, frozenset[str]] = {}
    for section in _sections().values():
        for term, phrases in section.items():
            for phrase in (" ".join(each.split()) for each in phrases.split(",")):
                asks = {"question"} if _INTERROGATIVE.search(phrase) else set()
                meanings[phrase] = meanings.get(phrase, frozenset()) | {term} | asks
    english = any_of(
        phrase for phrase in meanings if re.fullmatch(r"[a-z].*[a-z0-9]|[a-z]", phrase)
    )
    others = any_of(phrase for phrase in meanings if not re.fullmatch(english, phrase))
    pattern = rf"(?P<en>{english})(?:'s|e?s)?(?![a-z])|(?P<zh>{others})|[a-z][a-z']*|[^\W\d_]"
    return meanings, re.compile(pattern)
