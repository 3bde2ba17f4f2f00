"""What a tool is, and a site's registry of them. The built-in ones are in `builtin`."""

from eneros_llm.tools.context import ToolContext, ToolServices
from eneros_llm.tools.decorator import tool
from eneros_llm.tools.paths import confine_paths
from eneros_llm.tools.registry import Invocable, Tool, Toolbox, in_tool
from eneros_llm.tools.reports import Plan, flow_report

__all__ = [
    "Invocable",
    "Plan",
    "Tool",
    "ToolContext",
    "ToolServices",
    "Toolbox",
    "confine_paths",
    "flow_report",
    "in_tool",
    "tool",
]
