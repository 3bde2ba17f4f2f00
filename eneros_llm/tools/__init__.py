"""The tool registry and the built-in tools."""

from eneros_llm.tools.faults import FAULT_TOOLS
from eneros_llm.tools.registry import Plan, Tool, Toolbox, ToolContext, ToolError, tool
from eneros_llm.tools.reports import flow_report
from eneros_llm.tools.studies import STUDY_TOOLS

__all__ = [
    "BUILT_IN_TOOLS",
    "Plan",
    "Tool",
    "ToolContext",
    "ToolError",
    "Toolbox",
    "flow_report",
    "tool",
]

BUILT_IN_TOOLS = (*STUDY_TOOLS, *FAULT_TOOLS)
