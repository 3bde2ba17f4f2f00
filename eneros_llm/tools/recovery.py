from eneros_llm.tools.registry import Tool

RECOVERY_TOOLS: tuple[Tool, ...] = ()
