from eneros_llm.tools.registry import Tool

DISPATCH_TOOLS: tuple[Tool, ...] = ()
