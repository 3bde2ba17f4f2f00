"""The tool registry and the built-in tools."""

from eneros_llm.tools.builtin.analysis.short_circuit import SHORT_CIRCUIT_TOOLS
from eneros_llm.tools.builtin.analysis.what_if import SIMULATED_BY, WHAT_IF_TOOLS
from eneros_llm.tools.builtin.inspection.elements import ELEMENT_TOOLS, readings_of
from eneros_llm.tools.builtin.inspection.grid_state import STUDY_TOOLS
from eneros_llm.tools.builtin.inspection.handover import SHIFT_TOOLS
from eneros_llm.tools.builtin.inspection.overview import OVERVIEW_TOOLS
from eneros_llm.tools.builtin.inspection.recall import RECALL_TOOLS
from eneros_llm.tools.builtin.maintenance.outage_plan import MAINTENANCE_TOOLS
from eneros_llm.tools.builtin.optimisation.optimal_flow import OPTIMAL_TOOLS
from eneros_llm.tools.builtin.scheduling.dispatch import DISPATCH_TOOLS
from eneros_llm.tools.builtin.scheduling.forecasts import FORECAST_TOOLS
from eneros_llm.tools.builtin.scheduling.trading import TRADING_TOOLS
from eneros_llm.tools.builtin.switching.commands import COMMAND_TOOLS
from eneros_llm.tools.builtin.switching.faults import FAULT_TOOLS
from eneros_llm.tools.builtin.switching.recovery import RECOVERY_TOOLS
from eneros_llm.tools.context import ToolServices
from eneros_llm.tools.paths import confined
from eneros_llm.tools.registry import Plan, Tool, Toolbox, ToolContext, tool
from eneros_llm.tools.reports import flow_report

__all__ = [
    "BUILT_IN_TOOLS",
    "SIMULATED_BY",
    "Plan",
    "Tool",
    "ToolContext",
    "ToolServices",
    "Toolbox",
    "confined",
    "flow_report",
    "readings_of",
    "tool",
]

BUILT_IN_TOOLS = (
    *STUDY_TOOLS,
    *FAULT_TOOLS,
    *ELEMENT_TOOLS,
    *OVERVIEW_TOOLS,
    *WHAT_IF_TOOLS,
    *COMMAND_TOOLS,
    *OPTIMAL_TOOLS,
    *FORECAST_TOOLS,
    *SHORT_CIRCUIT_TOOLS,
    *DISPATCH_TOOLS,
    *TRADING_TOOLS,
    *MAINTENANCE_TOOLS,
    *RECOVERY_TOOLS,
    *SHIFT_TOOLS,
    *RECALL_TOOLS,
)
