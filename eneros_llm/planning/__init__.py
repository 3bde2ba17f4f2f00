"""Algorithms, as pure functions of a snapshot."""

from eneros_llm.planning.contingencies import OutageResult, assess_contingencies, list_contingencies
from eneros_llm.planning.restoration.fault_sweep import FaultResult, list_faults, study_fault
from eneros_llm.planning.restoration.planner import MAX_ALTERNATIVES, plan_restoration
from eneros_llm.planning.switching.isolation import Isolation, plan_isolation, reachable
from eneros_llm.planning.switching.radial_order import interrupted_by
from eneros_llm.planning.switching.reconfiguration import plan_reconfiguration
from eneros_llm.planning.switching.unserved import Outage, explain_outages

__all__ = [
    "MAX_ALTERNATIVES",
    "FaultResult",
    "Isolation",
    "Outage",
    "OutageResult",
    "assess_contingencies",
    "explain_outages",
    "interrupted_by",
    "list_contingencies",
    "list_faults",
    "plan_isolation",
    "plan_reconfiguration",
    "plan_restoration",
    "reachable",
    "study_fault",
]
