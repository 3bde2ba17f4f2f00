"""What an answer to a query must say of itself: what is unknown, assumed or left out."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from eneros_llm.grid.query import Answer, field_name, table_of
from eneros_llm.grid.query.conditions import matching
from eneros_llm.grid.query.element_tables import Injections
from eneros_llm.grid.query.equipment_types import TYPES
from eneros_llm.grid.query.fields import COMBINED, FIELDS
from eneros_llm.grid.query.table import Column, Table, is_blank
from eneros_llm.grid.query.wording import format_value, table_name
from eneros_llm.i18n import Text, counted, listed, term

_UNITS = ("gen", "sgen", "unit")
_BY_RATING = ("loading_percent", "headroom_mva", "rating_mva", "rating_ka")
_BY_SIZE = ("installed_mw", "headroom_mw", "loading_percent")
_AS_FILED = ("name", "type", "length_km", "installed_mw", "tap_pos", "step", "soc_percent")
_SIBLINGS = {"trafo": "trafo3w", "gen": "sgen", "sgen": "gen"}
"""The tables that an operator may well take to be part of another."""


def describe_notes(answer: Answer) -> Iterator[Text]:
    query = answer.query
    asked = {*query.fields, query.order_by, *(each.field for each in query.where)}
    asked |= {each.field for each in query.aggregate if each.how != "count"}
    yield from _describe_blanks(answer)
    if any(each.field == "type" for each in query.where) and "type" not in answer.unknown:
        yield from _describe_types(answer)
    if "element" not in asked:
        yield from _describe_others(answer)
    if query.table in _UNITS and not asked.isdisjoint(_BY_SIZE):
        yield from _describe_sizes(answer)
    yield from _describe_signs(answer)


def _describe_blanks(answer: Answer) -> Iterator[Text]:
    table = answer.table
    by_reason: dict[Text, tuple[str, int]] = {}
    for field, rows in answer.blanks.items():
        by_reason.setdefault(_why_blank(table, field, rows), (field, len(rows)))
    for why, (field, count) in by_reason.items():
        name = field_name(field, table.kind)
        if field in answer.unknown:
            yield Text("Not known: {field} ({why}).", field=name, why=why)
        else:
            yield Text("Not known for {count}: {field} ({why}).", field=name, count=count, why=why)
    if table.grid.flow.failure and not by_reason and not answer.query.fields:
        yield Text("No solution: {why}.", why=table.grid.flow.failure)


def _why_blank(table: Table, field: str, rows: Column) -> Text:
    grid, kinds = table.grid, COMBINED.get(table.kind, (table.kind,))
    is_result = any(field in grid.network.filed.get(f"_empty_res_{kind}", ()) for kind in kinds)
    is_solved = is_result or (field in FIELDS[table.kind] and field not in _AS_FILED)
    is_unit = table.kind in (*_UNITS, "storage", "ext_grid")
    if is_solved and not field.startswith("rating"):
        if grid.flow.failure:
            return Text("the power flow has no solution")
        if "live" in table.fields and not table["live"][rows].any():
            return term("blank", "dead or out of service")
    if field in _BY_RATING and not is_unit and grid.network.limits.unrated:
        is_all_live = "live" not in table.fields or table["live"][rows].all()
        if is_all_live or field.startswith("rating"):
            return term("blank", "unrated in the file")
        return term("blank", "unrated in the file, or dead")
    if table.kind == "switch" and field in ("p_mw", "q_mvar", "i_ka"):
        return term("blank", "closed switches in a ring share their flow in no defined way")
    if field == "power_factor":
        return term("blank", "no power flows")
    if field in _BY_SIZE and is_unit:
        return term("blank", "the file gives no size")
    return term("blank", "the file does not say")


def _describe_types(answer: Answer) -> Iterator[Text]:
    """Names the types that there are if none matches, and else those that say no energy source."""
    table = answer.table
    others, _ = matching(table, [each for each in answer.query.where if each.field != "type"])
    found = Counter(filter(None, table["type"][others]))
    if len(answer.matches):
        left = set(found) - {*TYPES["gen"], *table["type"][answer.matches]}
        found = Counter({kind: found[kind] for kind in sorted(left) if table.kind in _UNITS})
    types = listed(
        (
            term("types", "{type} ({count})", type=format_value(table.grid, "type", kind), count=n)
            for kind, n in found.most_common()
        ),
        5,
    )
    if found and len(answer.matches):
        yield Text("Left out, as their type names no energy source: {types}.", types=types)
    elif found:
        yield Text("The types that there are: {types}.", types=types)


def _describe_others(answer: Answer) -> Iterator[Text]:
    grid, kind = answer.table.grid, answer.table.kind
    if kind in _SIBLINGS and (count := len(table_of(grid, _SIBLINGS[kind]))):
        yield Text("Not counted: {rows} ({count}).", rows=table_name(_SIBLINGS[kind]), count=count)
    slacks = [ref for ref in grid.network.wiring.slack_units if ref.element == "ext_grid"]
    if kind in ("gen", "unit") and slacks:
        yield Text("Not counted: the slack, {refs}.", refs=listed(map(grid.label, slacks), 2))
    if kind == "switch" and not len(answer.table) and (opened := sorted(grid.topology.open)):
        refs = listed(map(grid.label, opened), 10)
        yield Text("The grid has no switches. Out of service: {refs}.", refs=refs)


def _describe_sizes(answer: Answer) -> Iterator[Text]:
    grid, kind = answer.table.grid, answer.table.kind
    stated = [Injections(grid, part).stated_maximum_mw() for part in COMBINED.get(kind, (kind,))]
    if count := int(is_blank(np.concatenate(stated)[answer.matches]).sum()):
        yield counted(
            count,
            "The file gives {count} unit no maximum, so its size is its filed output.",
            "The file gives {count} units no maximum, so their size is their filed output.",
        )


def _describe_signs(answer: Answer) -> Iterator[Text]:
    kind = answer.table.kind
    columns = [c for c in answer.columns if c.endswith("infeed_mw" if kind == "grid" else "p_mw")]
    powers = [row[column] for row in answer.rows for column in columns if row[column]]
    if kind == "storage" and powers:
        yield Text("A store's power is positive when it charges.")
    elif kind in ("ext_grid", "grid", "feeder") and any(power < 0 for power in powers):
        yield Text("A negative power flows back upstream: it is an export.")
