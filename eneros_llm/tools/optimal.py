from eneros_llm.tools.registry import Tool

OPTIMAL_TOOLS: tuple[Tool, ...] = ()
