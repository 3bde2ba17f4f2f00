"""Typed queries on a snapshot's tables, in which data and solved values stand together."""

from eneros_llm.grid.query.conditions import Condition, select
from eneros_llm.grid.query.fields import FIELDS
from eneros_llm.grid.query.queries import Aggregate, Answer, Query, run_query
from eneros_llm.grid.query.tables import table_of
from eneros_llm.grid.query.wording import describe_condition, field_name, format_figure

__all__ = [
    "FIELDS",
    "Aggregate",
    "Answer",
    "Condition",
    "Query",
    "describe_condition",
    "field_name",
    "format_figure",
    "run_query",
    "select",
    "table_of",
]
