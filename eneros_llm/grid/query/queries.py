"""A query, and its answer: the rows of a table filtered, grouped, sorted and paged."""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from pydantic import Field, model_validator

from eneros_llm.domain import InputError, Value, suggest
from eneros_llm.grid.model.snapshot import Snapshot
from eneros_llm.grid.query.conditions import (
    ELEMENT_FIELDS,
    ORDERINGS,
    SAME_DECIMALS,
    Condition,
    matching,
)
from eneros_llm.grid.query.fields import COMPANIONS, FIELDS, USUAL
from eneros_llm.grid.query.table import Column, Table, is_blank, objects
from eneros_llm.grid.query.tables import Totals, table_of

MOST_ROWS = 10_000
USUAL_ROWS = 50
Row = dict[str, Any]

_WRITTEN = re.compile(r"\s*(sum|mean|min|max|count)(?:[\s:(_]+(\w+)\)?)?\s*")
_NAMING = ("element", "name")


class Aggregate(Value):
    """One figure of all the rows, or of each group. Its column is named as in sum_p_mw."""

    field: str = Field("element", max_length=100)
    how: Literal["sum", "mean", "min", "max", "count"]

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, given: Any) -> Any:
        if not isinstance(given, str):
            return given
        if not (match := _WRITTEN.fullmatch(given)):
            raise ValueError(InputError("Write an aggregate as in sum:p_mw, max:vm_pu or count."))
        return {"how": match[1], "field": match[2] or "element"}

    @property
    def column(self) -> str:
        return f"{self.how}_{self.field}".removesuffix("_element")


class Query(Value):
    """What is asked of one table. The tool `query_grid` describes each part."""

    table: str
    where: tuple[Condition, ...] = ()
    fields: tuple[str, ...] = ()
    order_by: str | None = None
    descending: bool = False
    limit: int | None = None
    offset: int = 0
    group_by: str | None = None
    aggregate: tuple[Aggregate, ...] = ()

    @property
    def is_summed(self) -> bool:
        """Whether its rows are groups, or one total, and not elements."""
        return bool(self.group_by or self.aggregate)

    @property
    def is_ranking(self) -> bool:
        """Whether it asks for the first few by some order."""
        return bool(self.order_by) and self.limit is not None

    @property
    def page(self) -> slice:
        return slice(self.offset, self.offset + (USUAL_ROWS if self.limit is None else self.limit))


@dataclass(frozen=True)
class Answer:
    """The rows that answer a query, with what must be said of them."""

    query: Query
    """As it was run. With no order of its own, a range is sorted with the worst first."""
    table: Table
    matches: Column
    """The table's rows that meet the conditions."""
    count: int
    """How many elements, or groups, there are before the limit."""
    rows: list[Row]
    columns: list[str]
    """Those of the rows' columns that answer the question."""
    blanks: dict[str, Column]
    """For each field, the table's rows that were left out, or are shown, with a blank in it."""
    unknown: list[str]
    """The fields that were asked about and have no value at all."""
    tied: int = 0
    """How many rows past the limit have the same rank as the last one within it."""


def run_query(grid: Snapshot, query: Query) -> Answer:
    """Answers a query on a snapshot.

    Raises:
        InputError: The table, a field or a value is unknown, or the parts do not fit together.
    """
    table = table_of(grid, query.table)
    if query.table == "grid" and grid.flow.failure and not (query.fields or query.is_summed):
        query = query.model_copy(update={"fields": tuple(USUAL["grid"])})
    met, blanks = matching(table, query.where)
    matches = met.nonzero()[0]
    blanks = {field: blank.nonzero()[0] for field, blank in blanks.items() if blank.any()}
    unknown = [field for field in blanks if is_blank(table[field]).all()]
    found = (_groups if query.is_summed else _elements)(query, table, matches)
    if unknown and query.is_summed:  # what meets the conditions is unknown, so no sum is 0
        found["rows"] = [dict.fromkeys(row) for row in found["rows"]]
    read = {*query.fields, *(each.field for each in query.aggregate), query.order_by}
    for field in table.fields:
        if field not in read or field in (*ELEMENT_FIELDS, "name"):
            continue
        if len(blank := matches[is_blank(table[field][matches])]):
            blanks[field] = blank
            unknown += [field] if len(blank) == len(matches) else []
    return Answer(table=table, matches=matches, blanks=blanks, unknown=unknown, **found)


def _ranked(values: Column, query: Query) -> tuple[Column, int]:
    """Returns the places of the values that are not blank, in order, and the ties at the limit."""
    places = (~is_blank(values)).nonzero()[0]
    if values.dtype == object:
        rank = {value: n for n, value in enumerate(sorted(set(values[places])))}
        keys = np.fromiter((rank[value] for value in values[places]), float)
    else:
        keys = np.round(values[places].astype(float), SAME_DECIMALS)
    order = np.argsort(-keys if query.descending else keys, kind="stable")
    keys, end = keys[order], query.page.stop
    return places[order], int((keys[end:] == keys[end - 1]).sum()) if 0 < end < len(keys) else 0


def _elements(query: Query, table: Table, matches: Column) -> dict[str, Any]:
    ranges = [each for each in query.where if each.op in ORDERINGS]
    tied = 0
    if query.order_by:
        places, tied = _ranked(table[query.order_by][matches], query)
        matches = matches[places]
    elif ranges:
        worst_first = {"order_by": ranges[0].field, "descending": ">" in ranges[0].op}
        query = query.model_copy(update=worst_first)
        matches = matches[_ranked(table[ranges[0].field][matches], query)[0]]
    page = matches[query.page].tolist()
    tested = [each.field for each in query.where if each.op != "="]
    asked = [f for f in (query.order_by, *query.fields, *tested) if f and f not in _NAMING]
    usual = [] if query.fields else [f for f in USUAL.get(table.kind, ()) if f in table.fields]
    columns = asked or [f for f in usual if not is_blank(table[f][page]).all()]
    if len(page) == 1:
        beside = (each for field in asked for each in COMPANIONS.get(field, ()))
        columns = [*columns, *(each for each in beside if each in FIELDS[table.kind])]
    naming = [field for field in _NAMING if field in table.fields]
    held = dict.fromkeys((*naming, *columns, *(each.field for each in query.where), *usual))
    cells = {field: table.cells(field, page) for field in held}
    rows = [dict(zip(cells, row, strict=True)) for row in zip(*cells.values(), strict=True)]
    if isinstance(table, Totals):
        for row, number in zip(rows, page, strict=True):
            row |= {f"{f}_at": ref for f in held if (ref := table.place_of(f, number))}
    columns = [*dict.fromkeys(columns)]
    return {"query": query, "count": len(matches), "rows": rows, "columns": columns, "tied": tied}


def _groups(query: Query, table: Table, matches: Column) -> dict[str, Any]:
    summed = {each.field for each in query.aggregate}
    if stray := [f for f in query.fields if f not in (*summed, query.group_by, *_NAMING)]:
        raise InputError(
            "A total or a group has no single {field}. Aggregate that field, or leave it out.",
            field=stray[0],
        )
    columns = [*dict.fromkeys(each.column for each in query.aggregate if each.column != "count")]
    if not (key := query.group_by):
        count = len(matches)
        if query.is_ranking:
            fields = {each.column: each.field for each in query.aggregate}
            query = query.model_copy(update={"order_by": fields.get(by := str(query.order_by), by)})
            places, _ = _ranked(table[str(query.order_by)][matches], query)
            matches = matches[places][query.page]
        rows = [_figures(query, table, matches)]
        return {"query": query, "count": count, "rows": rows, "columns": columns}
    members = defaultdict(list)
    for row, group in zip(matches.tolist(), table.cells(key, matches.tolist()), strict=True):
        members[group].append(row)
    ungrouped = members.pop(None, None)
    rows = [{key: g} | _figures(query, table, np.array(members[g])) for g in sorted(members)]
    tied = 0
    if query.order_by:
        query = query.model_copy(update={"order_by": (by := _column_ordered(query))})
        values = [row[by] for row in rows]
        places, tied = _ranked(objects(values) if by == key else np.array(values, float), query)
        rows = [rows[place] for place in places]
    if ungrouped:  # last, so that the groups add up and it never wins a ranking
        rows += [{key: None} | _figures(query, table, np.array(ungrouped))]
    page, columns = rows[query.page], [*columns, "count"]
    return {"query": query, "count": len(rows), "rows": page, "columns": columns, "tied": tied}


def _column_ordered(query: Query) -> str:
    """Returns the groups' column that `order_by` names, by itself or by its field."""
    key, by = str(query.group_by), str(query.order_by)
    columns = {each.field: each.column for each in reversed(query.aggregate)}
    columns |= {name: name for name in (key, "count", *(each.column for each in query.aggregate))}
    if by not in columns:
        raise InputError(
            "The groups have no column {field!r:.60} to be sorted by. {hint}",
            field=by,
            hint=suggest(by, set(columns.values())),
        )
    return columns[by]


def _figures(query: Query, table: Table, rows: Column) -> Row:
    """Returns the aggregates of some rows, with the element at which each extreme lies."""
    figures: Row = {"count": len(rows)}
    for each in query.aggregate:
        column = table[each.field]
        known = rows[~is_blank(column[rows])]
        if each.how == "count":
            figures[each.column] = len(known)
        elif column.dtype == object:
            raise InputError(
                "The field {field} is not a number, so it can only be counted or grouped by.",
                field=each.field,
            )
        elif not len(known):
            figures[each.column] = 0.0 if each.how == "sum" and not len(rows) else None
        else:
            values = column[known].astype(float)
            figures[each.column] = figure = float(getattr(values, each.how)())
            if each.how in ("min", "max") and "element" in table.fields:
                figures[f"{each.column}_at"] = table["element"][known[(values == figure).argmax()]]
    return figures
