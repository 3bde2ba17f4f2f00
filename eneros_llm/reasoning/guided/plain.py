"""Reads a plain look-up with no model, if the glossary accounts for its every word."""

import re

from eneros_llm.language import ParsedText
from eneros_llm.reasoning.guided.derived import DERIVED
from eneros_llm.reasoning.guided.reading import statements_of
from eneros_llm.reasoning.guided.terms import (
    ACTIONS,
    MEASURES,
    PROPERTIES,
    STATES,
    TABLE_OF_KIND,
    columns_of,
)
from eneros_llm.reasoning.request.request import OperatorRequest

_ASKS_A_STATE = re.compile(r"^is\b|\bor\b|还是|是否|是不是|[是在].*吗")
_RANKED = {"voltage": "bus", "loading": "branch"}
"""The table that a quantity ranks, if the request names none."""


def plain_reading(said: ParsedText) -> str | None:
    """Returns the reading of a look-up of one element, one total or one extreme."""
    if said.figures or len(said.mentions) > 1 or said.terms & DERIVED:
        return None
    meanings = [phrase.terms for phrase in said.phrases if "filler" not in phrase.terms]
    if said.mentions:
        return _of_an_element(said, meanings)
    terms = frozenset().union(*meanings)
    tables, ways = terms & {"line", "trafo", "bus"}, terms & {"max", "min"}
    for measure, usual in _RANKED.items():
        known = {measure, "grid", *tables, *ways}
        table = next(iter(tables), usual)
        is_one = len(ways) == 1 and len(tables) < 2 and measure in terms
        if is_one and columns_of(table, measure) and _means_only(meanings, known):
            return f"question: {next(iter(ways))}({table}, {measure})"
    for measure in ("losses", "load"):
        is_of_all = measure == "losses" or terms & {"grid", "sum"}
        if measure in terms and is_of_all and _means_only(meanings, {measure, "grid", "sum"}):
            return f"question: show(grid, {measure})"
    return None


def follow_up_reading(request: OperatorRequest) -> str | None:
    """Returns the question before with another element or figure, as in "and line 13?"."""
    said, before = request.reading, request.thread.reading
    named = said.elements or request.bare_ids
    if any(not phrase.terms & {"filler", "going_on"} for phrase in said.phrases):
        return None
    statements = statements_of(before)
    if any(each.kind not in ("question", "what-if") for each in statements):
        return None
    if len(named) == 1 and len(said.figures) == len(request.bare_ids):
        new = named[0]
        olds = {str(r) for each in statements for r in each.elements if r.element == new.element}
    elif len(said.figures) == 1 and said.figures[0].unit and not said.mentions:
        figures = (
            f for each in statements for f in (*each.figures, *(c[2] for c in each.conditions))
        )
        olds = {str(figure) for figure in figures if figure.unit == said.figures[0].unit}
    else:
        return None
    written = str([*named, *said.figures][0])
    return (
        re.sub(rf"(?<=[( ]){re.escape(olds.pop())}(?=[,)])", written, before)
        if len(olds) == 1
        else None
    )


def _means_only(meanings: list[frozenset[str]], known: set[str]) -> bool:
    """Tells whether each phrase can mean a known term, and is not a narrower one as well."""
    narrower = {"cable", "overhead", "load", "substation"} - known
    return all(each & known and not each & narrower for each in meanings)


def _of_an_element(said: ParsedText, meanings: list[frozenset[str]]) -> str | None:
    kind = said.elements[0].element
    own = {each for each in MEASURES if columns_of(TABLE_OF_KIND.get(kind, kind), each)}
    known = {*own, *PROPERTIES} - {"ends", "feeder", *["power"] * (kind == "bus")}
    asks_a_state = _ASKS_A_STATE.search(said.text)
    fields: list[str] = []
    for meaning in meanings:
        if asks_a_state and meaning & STATES.keys() - {"violated", "at_max"}:
            fields += ["state"]
        elif meaning & known and not meaning & ACTIONS:
            fields += sorted(meaning & known)
        else:
            return None
    if not fields and not said.is_only_mentions:
        return None
    return f"question: show({', '.join([*map(str, said.elements), *dict.fromkeys(fields)])})"
