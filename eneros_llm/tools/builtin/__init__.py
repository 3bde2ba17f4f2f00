"""The built-in tools. To add one, write its module and list it here."""

from collections.abc import Mapping

from eneros_llm.tools import Tool
from eneros_llm.tools.builtin.analysis import (
    capacity,
    contingencies,
    explain,
    fault_sweep,
    reliability,
    short_circuit,
    simulation,
    time_series,
    what_if,
)
from eneros_llm.tools.builtin.inspection import (
    calculator,
    elements,
    grid_state,
    handover,
    overview,
    queries,
    recall,
)
from eneros_llm.tools.builtin.maintenance import health, outage_plan
from eneros_llm.tools.builtin.optimisation import corrective, optimal_flow, remedies
from eneros_llm.tools.builtin.scheduling import commitment, dispatch, forecasts, reserve, trading
from eneros_llm.tools.builtin.switching import commands, faults, reconfiguration, recovery
from eneros_llm.tools.builtin.switching.propose import propose

PROPOSE = propose
"""No site lists this tool. An LLM agent asks for it by name, and a seat has its arguments."""

BUILT_IN_TOOLS = (
    grid_state.load_flow,
    grid_state.check_constraints,
    grid_state.query_topology,
    contingencies.contingency_analysis,
    fault_sweep.fault_sweep,
    reliability.reliability,
    capacity.hosting_capacity,
    time_series.time_series_flow,
    explain.explain,
    reconfiguration.reconfigure,
    faults.locate_fault,
    faults.isolate_fault,
    faults.restore_supply,
    queries.query_grid,
    calculator.calculate,
    elements.element_state,
    elements.trace_supply,
    elements.find_elements,
    overview.find_extreme,
    overview.loaded_above,
    overview.grid_totals,
    overview.list_elements,
    simulation.simulate,
    what_if.what_if_operate,
    what_if.what_if_transfer,
    what_if.what_if_set,
    what_if.what_if_demand,
    commands.operate,
    commands.transfer,
    commands.set_value,
    commands.move_voltage,
    commands.hang_tag,
    commands.lift_tag,
    commands.apply_earth,
    commands.remove_earth,
    commands.report_fault,
    commands.report_repair,
    commands.start_workflow,
    optimal_flow.optimal_power_flow,
    corrective.relieve_violations,
    remedies.plan_remedy,
    forecasts.forecast_load,
    forecasts.forecast_renewable,
    short_circuit.short_circuit,
    dispatch.economic_dispatch,
    commitment.unit_commitment,
    reserve.query_reserve,
    trading.plan_bids,
    health.assess_health,
    outage_plan.plan_outage,
    recovery.return_to_normal,
    recovery.shed_load,
    recovery.pick_up_load,
    handover.shift_report,
    recall.recent_events,
    recall.search_memory,
)

_SHORTCUTS = {
    **dict.fromkeys(("element_state", "find_elements", "list_elements"), "query_grid"),
    **dict.fromkeys(("find_extreme", "loaded_above", "grid_totals"), "query_grid"),
    **dict.fromkeys(("what_if_operate", "what_if_transfer", "what_if_set"), "simulate"),
    "what_if_demand": "simulate",
}
"""This maps each narrow tool to the general one that covers it."""


def is_shortcut(tool: Tool) -> bool:
    return tool.is_built_in and tool.name in _SHORTCUTS


def short_list(tools: Mapping[str, Tool]) -> dict[str, Tool]:
    """Returns the tools to offer a model, which leave out those that another of them covers."""
    return {name: tool for name, tool in tools.items() if _SHORTCUTS.get(name) not in tools}


def is_command(tool: Tool) -> bool:
    """Tells whether the tool proposes just what an operator ordered, and plans nothing itself."""
    return tool.function.__module__ == commands.__name__
