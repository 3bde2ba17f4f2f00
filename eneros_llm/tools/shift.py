from eneros_llm.tools.registry import Tool

SHIFT_TOOLS: tuple[Tool, ...] = ()
