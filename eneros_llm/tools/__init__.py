"""The tool registry and the built-in tools."""

from eneros_llm.tools.commands import COMMAND_TOOLS
from eneros_llm.tools.context import ToolServices
from eneros_llm.tools.dispatch import DISPATCH_TOOLS
from eneros_llm.tools.elements import ELEMENT_TOOLS, readings_of
from eneros_llm.tools.faults import FAULT_TOOLS
from eneros_llm.tools.forecasts import FORECAST_TOOLS
from eneros_llm.tools.maintenance import MAINTENANCE_TOOLS
from eneros_llm.tools.mentions import read
from eneros_llm.tools.optimal import OPTIMAL_TOOLS
from eneros_llm.tools.overview import OVERVIEW_TOOLS
from eneros_llm.tools.paths import confined
from eneros_llm.tools.reading import Reading
from eneros_llm.tools.recall import RECALL_TOOLS
from eneros_llm.tools.recovery import RECOVERY_TOOLS
from eneros_llm.tools.registry import Plan, Tool, Toolbox, ToolContext, tool
from eneros_llm.tools.reports import flow_report
from eneros_llm.tools.shift import SHIFT_TOOLS
from eneros_llm.tools.short_circuit import SHORT_CIRCUIT_TOOLS
from eneros_llm.tools.studies import STUDY_TOOLS
from eneros_llm.tools.trading import TRADING_TOOLS
from eneros_llm.tools.vocabulary import Language, language_of, zh, zh_listed
from eneros_llm.tools.what_if import SIMULATED_BY, WHAT_IF_TOOLS

__all__ = [
    "BUILT_IN_TOOLS",
    "SIMULATED_BY",
    "Language",
    "Plan",
    "Reading",
    "Tool",
    "ToolContext",
    "ToolServices",
    "Toolbox",
    "confined",
    "flow_report",
    "language_of",
    "read",
    "readings_of",
    "tool",
    "zh",
    "zh_listed",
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
