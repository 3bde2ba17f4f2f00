"""Turns "the difference" and "what share" into calls of `calculate` on what the queries found."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from eneros_llm.reasoning.guided.reading import Statement
from eneros_llm.reasoning.guided.terms import MEASURES, TABLE_OF_KIND, TYPES
from eneros_llm.reasoning.request.request import ToolCall

DERIVED = frozenset({"difference", "share", "ratio"})
"""The terms that ask for a figure which is derived from two."""
_WHOLE_OF = {"unit": "generator", "line": "line", "switch": "switch"}

Found = tuple[Mapping[str, Any], Mapping[str, Any]]
"""A query's arguments, with its result."""


def with_the_whole(statements: list[Statement]) -> list[Statement]:
    """Adds to a lone figure of some rows the total of them all, of which it is a share."""
    part, *others = statements
    if any(other != part for other in others) or part.options or part.subject == "grid":
        return statements
    measures = [word for word in part.words if word in MEASURES][:1]
    if part.verb == "show" and part.elements:
        kind = part.elements[0].element
        subject = part.subject or TABLE_OF_KIND.get(kind, kind)
        part = replace(part, verb="sum", subject=subject, words=measures or ["power"])
    fields = part.words[: part.verb != "count"]
    is_narrowed = part.elements or part.conditions or part.words != fields or part.verb == "max"
    subject = part.subject if is_narrowed else _WHOLE_OF.get(TYPES.get(part.subject, ""), "")
    if not subject or part.verb not in ("sum", "count", "max"):
        return statements
    return [part, Statement(part.kind, "sum" if fields else "count", subject, fields)]


def calculations(terms: frozenset[str], found: Sequence[Found]) -> list[ToolCall]:
    """Returns the calls that derive the figure, if the queries found just two to derive it from."""
    expressions = [_expression(terms, found, "")]
    if expressions[0] and "difference" in terms:
        expressions += [_expression(terms, found, "vm_kv")]
    return [ToolCall(name="calculate", args={"expression": e}) for e in expressions if e]


def _expression(terms: frozenset[str], found: Sequence[Found], column: str) -> str:
    figures = [figure for each in found for figure in _figures(*each, column, len(found) == 1)]
    if len(figures) != 2 or not all(isinstance(figure, int | float) for figure in figures):
        return ""
    if not terms & {*DERIVED, "change"}:
        are_totals = len(found) == 2 and all("aggregate" in query for query, _ in found)
        return " + ".join(f"{figure:.7g}" for figure in figures) if are_totals else ""
    if terms & {"share", "ratio"}:
        part, whole = map(abs, figures)
        return f"{part:.7g} / {whole:.7g}{' * 100' * ('share' in terms)}" if whole else ""
    low, high = sorted(figures)
    return f"{high:.7g} - {low:.7g}" if low >= 0 else f"{high:.7g} - ({low:.7g})"


def _figures(
    query: Mapping[str, Any], result: Mapping[str, Any], column: str, is_alone: bool
) -> Iterator[Any]:
    """Yields the figures that a query was asked for, or those in `column` if that is given."""
    rows = [row for row in result.get("rows", ()) if isinstance(row, dict)]
    totals = [f"{each['how']}_{each['field']}" for each in query.get("aggregate", ())]
    ranked = [query["order_by"]] if "limit" in query else []
    fields = [each for each in query.get("fields", ()) if each != "infeed_mw"] or ["infeed_mw"]
    if not (totals or "fields" in query):
        yield result.get("count")
        return
    columns = [column] if column else totals or ranked or fields[: 1 + (query["table"] == "grid")]
    named = [each["value"] for each in query.get("where", ()) if each["field"] == "element"]
    if named and isinstance(named[0], list) and not totals:  # in the order in which they were named
        rows.sort(key=lambda row: named[0].index(row["element"]))
    rows = rows[:1] if ranked and not named else rows
    for row in rows:
        yield from (row.get(each) for each in columns)
        if is_alone and len(rows) == len(columns) == 1 and "scenario" in query:
            yield row.get(f"now_{columns[0]}")
