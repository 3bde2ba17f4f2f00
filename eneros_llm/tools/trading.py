from eneros_llm.tools.registry import Tool

TRADING_TOOLS: tuple[Tool, ...] = ()
