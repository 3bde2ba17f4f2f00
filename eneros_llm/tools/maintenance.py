from eneros_llm.tools.registry import Tool

MAINTENANCE_TOOLS: tuple[Tool, ...] = ()
