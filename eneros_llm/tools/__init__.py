"""The tool registry and the built-in tools."""

from eneros_llm.tools.faults import isolate_fault, locate_fault, restore_supply
from eneros_llm.tools.registry import Plan, Tool, Toolbox, ToolContext, ToolError, tool
from eneros_llm.tools.reports import flow_report
from eneros_llm.tools.studies import check_constraints, load_flow, query_topology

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

BUILT_IN_TOOLS = (
    load_flow,
    check_constraints,
    query_topology,
    locate_fault,
    isolate_fault,
    restore_supply,
)
