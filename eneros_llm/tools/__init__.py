"""The tool registry and the built-in tools."""

from eneros_llm.tools.builtin import BUILT_IN_TOOLS, is_command
from eneros_llm.tools.builtin.analysis.what_if import SIMULATED_BY
from eneros_llm.tools.builtin.inspection.elements import readings_of
from eneros_llm.tools.context import ToolContext, ToolServices
from eneros_llm.tools.decorator import tool
from eneros_llm.tools.paths import confined
from eneros_llm.tools.registry import Tool, Toolbox
from eneros_llm.tools.reports import Plan, flow_report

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
    "is_command",
    "readings_of",
    "tool",
]
