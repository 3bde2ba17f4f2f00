"""Algorithms, as pure functions of a snapshot."""

from eneros_llm.planning.isolation import Isolation, plan_isolation, reachable
from eneros_llm.planning.outages import Outage, explain_outages
from eneros_llm.planning.projection import Projection, project
from eneros_llm.planning.restoration import MAX_ALTERNATIVES, plan_restoration

__all__ = [
    "MAX_ALTERNATIVES",
    "Isolation",
    "Outage",
    "Projection",
    "explain_outages",
    "plan_isolation",
    "plan_restoration",
    "project",
    "reachable",
]
