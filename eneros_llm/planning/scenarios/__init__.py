"""Scenarios: outages, changes, scaled groups and new units, applied to a snapshot."""

from eneros_llm.planning.scenarios.applying import Applied, apply_scenario, run_scenario
from eneros_llm.planning.scenarios.scaling import scaling_changes
from eneros_llm.planning.scenarios.scenario import Addition, Group, Scaling, Scenario
from eneros_llm.planning.scenarios.wording import describe_group, describe_scenario

__all__ = [
    "Addition",
    "Applied",
    "Group",
    "Scaling",
    "Scenario",
    "apply_scenario",
    "describe_group",
    "describe_scenario",
    "run_scenario",
    "scaling_changes",
]
