"""Typed queries on a snapshot's tables, in which data and solved values stand together."""

from eneros_llm.grid.query.conditions import Condition, select
from eneros_llm.grid.query.fields import FIELDS
from eneros_llm.grid.query.tables import table_of

__all__ = ["FIELDS", "Condition", "select", "table_of"]
