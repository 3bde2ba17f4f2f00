"""Algorithms, as pure functions of a snapshot."""

from eneros_llm.planning.contingencies import OutageResult, assess_contingencies, list_contingencies
from eneros_llm.planning.isolation import Isolation, plan_isolation, reachable
from eneros_llm.planning.ordering import interrupted_by
from eneros_llm.planning.outages import Outage, explain_outages
from eneros_llm.planning.projection import Projection, project
from eneros_llm.planning.reconfiguration import plan_reconfiguration
from eneros_llm.planning.restoration import MAX_ALTERNATIVES, plan_restoration
from eneros_llm.planning.sweep import FaultResult, list_faults, study_fault

__all__ = [
    "MAX_ALTERNATIVES",
    "FaultResult",
    "Isolation",
    "Outage",
    "OutageResult",
    "Projection",
    "assess_contingencies",
    "explain_outages",
    "interrupted_by",
    "list_contingencies",
    "list_faults",
    "plan_isolation",
    "plan_reconfiguration",
    "plan_restoration",
    "project",
    "reachable",
    "study_fault",
]
