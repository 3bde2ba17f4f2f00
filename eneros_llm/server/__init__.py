"""The console, the HTTP API and MCP.

Nothing is imported here, so that each command loads only the server that it needs.
"""
