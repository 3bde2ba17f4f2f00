"""Conditions on a table's rows, and the rows that meet them."""

import operator
import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from eneros_llm.domain import InputError, Ref, Value, suggest
from eneros_llm.grid.model.snapshot import Snapshot
from eneros_llm.grid.query.element_tables import elements_of
from eneros_llm.grid.query.equipment_types import TYPES, type_in
from eneros_llm.grid.query.fields import COMBINED
from eneros_llm.grid.query.supply import downstream
from eneros_llm.grid.query.table import Column, Table, flags, is_blank, supply_of
from eneros_llm.grid.query.tables import table_of

Operator = Literal["=", "!=", "<", "<=", ">", ">=", "in", "not_in", "contains"]
Scalar = bool | int | float | str

MOST_VALUES = 10_000
ELEMENT_FIELDS = (
    *("element", "feeder", "substation", "fed_by"),
    *("bus", "from_bus", "to_bus", "hv_bus", "mv_bus", "lv_bus"),
)
"""The fields whose values are elements."""
ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_WRITTEN = re.compile(r"\s*(\w+)\s*(!=|<=|>=|==?|<|>|(?<=\s)(?:in|not_in|contains)(?=\s))(.+)")
_FLAGS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
SAME_DECIMALS = 9


def _plain(given: Any) -> Any:
    if isinstance(given, Ref):
        return str(given)
    if isinstance(given, list | tuple | set | frozenset):
        return [_plain(each) if isinstance(each, Ref | np.generic) else each for each in given]
    return given.tolist() if hasattr(given, "tolist") else given


class Condition(Value):
    """A test of one field, such as loading_percent > 50."""

    field: str = Field(max_length=100)
    op: Operator = "="
    value: Annotated[bool | int | float | str | list[int | float | str], BeforeValidator(_plain)]

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, given: Any) -> Any:
        if not isinstance(given, str):
            return given
        if not (match := _WRITTEN.fullmatch(given)):
            raise ValueError(
                InputError("Write a condition as in loading_percent>50, or type in pv|wind.")
            )
        return {"field": match[1], "op": match[2].replace("==", "="), "value": match[3].strip()}

    @property
    def values(self) -> list[Scalar]:
        """The value as a list. For `in` and `not_in`, a text is split at each `|` or comma."""
        if isinstance(self.value, str) and self.op in ("in", "not_in"):
            return [each.strip() for each in re.split("[|,]", self.value)]
        return [*self.value] if isinstance(self.value, list) else [self.value]

    @property
    def is_negated(self) -> bool:
        return self.op in ("!=", "not_in")


def select(grid: Snapshot, table: str, where: Sequence[Condition] = ()) -> list[Ref]:
    """Returns the elements of a table that meet all the conditions, in the table's order.

    Raises:
        InputError: The table, a field or a value is unknown, or an operator does not fit its field.
    """
    rows = table_of(grid, table)
    return list(rows["element"][matching(rows, where)[0]])


def matching(table: Table, where: Sequence[Condition]) -> tuple[Column, dict[str, Column]]:
    """Tells which rows meet all the conditions and, by field, which only a blank keeps out."""
    possible, blanks = np.ones(len(table), bool), {}
    for condition in where:
        met = _meets(table, condition) != condition.is_negated
        if condition.field not in ELEMENT_FIELDS:
            blanks[condition.field] = is_blank(table[condition.field])
        possible &= met | blanks.get(condition.field, False)
    known = ~np.any([*blanks.values()], axis=0)
    return possible & known, {field: blank & possible for field, blank in blanks.items()}


def wanted_values(table: Table, condition: Condition) -> list[Any]:
    """Returns a condition's values as the column has them: numbers, words or elements."""
    field, op, values = condition.field, condition.op, condition.values
    if len(values) > MOST_VALUES or (len(values) != 1 and (op in ORDERINGS or op == "contains")):
        raise InputError(
            "The condition on {field} has {count} values. Give one, or up to {most} with `in`.",
            field=field,
            count=len(values),
            most=MOST_VALUES,
        )
    if field in ELEMENT_FIELDS and field in table.fields:
        _require_operator(condition, ("=", "!=", "in", "not_in"))
        return [_element(table, field, value) for value in values]
    column = table[field]
    if column.dtype == object or (op == "contains" and is_blank(column).all()):
        _require_operator(condition, ("=", "!=", "in", "not_in", "contains"))
        words = [str(value).strip() for value in values]
        return [_type(table, word, op) for word in words] if field == "type" else words
    _require_operator(condition, ("=", "!=", "in", "not_in", *ORDERINGS))
    return [_number(field, value) for value in values]


def area_of(grid: Snapshot, field: str, element: Ref) -> Ref:
    """Returns the `feeder` or the `substation` that an element heads or lies on.

    Raises:
        InputError: It lies on none, or it is an open point between two.
    """
    if field == "feeder" and element in supply_of(grid).heads:
        return element
    table = elements_of(grid, element.element)
    areas = table.areas(field)[table.row_of(element) or 0]
    if not areas and field == "feeder":
        raise InputError(
            "{ref} is on no feeder. For all that it supplies, ask by substation or by fed_by.",
            ref=grid.label(element),
        )
    if not areas:
        raise InputError("{ref} is dead: nothing feeds it.", ref=grid.label(element))
    if len(set(areas)) > 1 and element in grid.topology.open:
        raise InputError(
            "{ref} is an open point between {one} and {other}. Name one of those.",
            ref=grid.label(element),
            one=grid.label(areas[0]),
            other=grid.label(areas[-1]),
        )
    return areas[0]


def in_parallel(grid: Snapshot, element: Ref) -> list[Ref]:
    """Returns a transformer or an infeed with those that share its load, or else it alone."""
    supply = supply_of(grid)
    sources = supply.sources.get(supply.substation.get(element, element), [])
    return sources if element in sources else [element]


def _meets(table: Table, condition: Condition) -> Column:
    """Tells which rows meet a condition, with `!=` and `not_in` read as `=` and `in`."""
    field, op, wanted = condition.field, condition.op, wanted_values(table, condition)
    if field in ELEMENT_FIELDS:
        return _meets_elements(table, field, wanted)
    column = table[field]
    if op == "contains":
        words = wanted[0].casefold().split()
        texts = (str(cell).casefold() for cell in column)
        return flags(bool(words) and all(word in text for word in words) for text in texts)
    if column.dtype == object:
        same = {word.casefold() for word in wanted}
        return flags(str(cell).casefold() in same for cell in column)
    with np.errstate(over="ignore"):
        cells, given = (np.round(np.array(x, float), SAME_DECIMALS) for x in (column, wanted))
    met: Column = ORDERINGS[op](cells, given[0]) if op in ORDERINGS else np.isin(cells, given)
    return met


def _meets_elements(table: Table, field: str, elements: list[Ref]) -> Column:
    grid, wanted = table.grid, set(elements)
    if field == "element" and table.kind == "feeder":
        field = "feeder"
    if field in ("feeder", "substation"):
        wanted, own = {area_of(grid, field, ref) for ref in elements}, table.areas(field)
        if field == "substation":
            wanted = supply_of(grid).with_those_below(wanted)
    elif field == "fed_by":
        wanted = set().union(*(_fed_by(grid, ref) for ref in elements))
        own = table.buses() if table.kind == "switch" else table.nodes()
    elif field == "bus":
        own = table.buses()
    else:
        return flags(cell in wanted for cell in table[field])
    return flags(not wanted.isdisjoint(each) for each in own)


def _fed_by(grid: Snapshot, element: Ref) -> set[Ref]:
    heads = in_parallel(grid, element)
    nodes = downstream(grid.topology, heads)
    if not any(node.element == "bus" for node in nodes):
        raise InputError(
            "Nothing has its supply through {ref} alone: it is open, dead, at the end of the way "
            "or on a closed loop. Ask by feeder, by substation or by bus.",
            ref=grid.label(element),
        )
    return nodes if element.element == "bus" else nodes.difference(heads)


def _require_operator(condition: Condition, fitting: tuple[str, ...]) -> None:
    if condition.op not in fitting:
        raise InputError(
            "The field {field} cannot be tested with `{op}`. Use one of `{fitting}`.",
            field=condition.field,
            op=condition.op,
            fitting=" ".join(fitting),
        )


def _element(table: Table, field: str, value: Scalar) -> Ref:
    kinds: tuple[str, ...] = ("bus",) if field.endswith("bus") else ()
    if field == "element" and table.kind != "feeder":
        kinds = COMBINED.get(table.kind, (table.kind,))
    ref = Ref.parse(f"{kinds[0]}:{value}" if len(kinds) == 1 and str(value).isdigit() else value)
    table.grid.network.require(ref)
    if kinds and ref.element not in kinds:
        raise InputError(
            "Here {field} takes an element of the table {wanted}, and {ref} is in {table}.",
            field=field,
            wanted=table.kind if field == "element" else "bus",
            ref=ref,
            table=ref.element,
        )
    return ref


def _type(table: Table, word: str, op: Operator) -> str:
    kind = COMBINED.get(table.kind, ("line" if table.kind == "feeder" else table.kind,))[0]
    filed = {each.casefold(): each for each in table["type"] if each}
    found = filed.get(word.casefold()) or type_in(kind, word)
    if not found and filed and op != "contains":
        raise InputError(
            "Nothing in the table {table} has the type {word!r:.60}. {hint}",
            table=table.kind,
            word=word,
            hint=suggest(word, {*filed.values(), *TYPES.get(kind, ())}),
        )
    return found or word


def _number(field: str, value: Scalar) -> float:
    try:
        number = float(_FLAGS.get(str(value).strip().lower(), value))
    except (ValueError, OverflowError):
        number = np.nan
    if not np.isfinite(number):
        raise InputError(
            "The field {field} takes a number with no unit, or true or false, not {value!r:.60}.",
            field=field,
            value=value,
        )
    return number
