from eneros_llm.tools.registry import Tool

SHORT_CIRCUIT_TOOLS: tuple[Tool, ...] = ()
