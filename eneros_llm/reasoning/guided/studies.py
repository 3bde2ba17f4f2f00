"""Tells whether a request can be for a built-in study, by the words of the study's examples.

The nearest example is always of some study, and a small model will follow it.
"""

import re
from functools import cache, lru_cache

from eneros_llm.language import ParsedText, parse_text
from eneros_llm.reasoning.guided.examples import Example, built_in_examples
from eneros_llm.reasoning.guided.terms import MEASURES, TABLES, TYPES
from eneros_llm.reasoning.request.slots import slots
from eneros_llm.tools import Tool

_OF_ANY_QUERY = frozenset({"filler", "max", "min", "sum", "except", *MEASURES, *TABLES})
_OF_A_QUERY_ALONE = {*MEASURES, "at_max", "absorbing"} - {"load", "generation", "headroom"}


def fits(example: Example, tool: Tool, said: ParsedText) -> bool:
    """Tells whether an example's call would heed what the request names, and adds nothing."""
    own = examples_of(tool.name)
    if not own or "query" in slots(tool).values():
        return True
    if said.elements and not any(each.mentions for each in own):
        return False
    if not all(any(kind in each.terms for each in own) for kind in said.terms & TYPES.keys()):
        return False
    if said.terms & _OF_A_QUERY_ALONE and not speaks_of(said, tool.name):
        return False
    words = _stems(said, frozenset({"filler"}))
    evident = {template for template, marks in _marks(tool.name).items() if marks & words}
    return "=" not in example.template or evident == {example.template}


def speaks_of(said: ParsedText, study: str) -> bool:
    """Tells whether a request shares a word with a study's examples, beyond a query's words."""
    words = _stems(said, _OF_ANY_QUERY)
    return any(words & _stems(each, _OF_ANY_QUERY) for each in examples_of(study))


@cache
def examples_of(study: str) -> list[ParsedText]:
    return [parse_text(each.request) for each in built_in_examples() if each.study == study]


@cache
def _marks(study: str) -> dict[str, frozenset[str]]:
    """Returns the words that set each reading with an option apart from the study's others."""
    words: dict[str, frozenset[str]] = {}
    for each in (example for example in built_in_examples() if example.study == study):
        stems = _stems(parse_text(each.request), frozenset({"filler"}))
        words[each.template] = words.get(each.template, stems) | stems
    return {
        template: own.difference(*(words[other] for other in words if other != template))
        | frozenset(re.findall(r"=([a-z]+)", template))
        for template, own in words.items()
        if "=" in template
    }


@lru_cache(maxsize=2048)
def _stems(text: ParsedText, left_out: frozenset[str]) -> frozenset[str]:
    """Returns the starts of a text's words, its pairs of Chinese characters and its types."""
    kept = "".join(
        " "
        if phrase.terms & left_out
        else f" {phrase.words} "
        if phrase.words.isascii()
        else phrase.words
        for phrase in text.phrases
    )
    starts = re.findall(r"\b[a-z][a-z0-9-]{1,4}", kept) + re.findall(r"\bn-\d", text.text)
    types = (text.terms - left_out) & {*TYPES, "violated", "limits"}
    return frozenset([*starts, *types, *re.findall(r"(?=([^ -~]{2}))", kept)])
