"""The MCP server, which gives an assistant the site's tools."""

from eneros_llm.server.mcp.service import McpService, serve_stdio

__all__ = ["McpService", "serve_stdio"]
