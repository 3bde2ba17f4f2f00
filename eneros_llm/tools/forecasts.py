from eneros_llm.tools.registry import Tool

FORECAST_TOOLS: tuple[Tool, ...] = ()
