"""Agents' short-term windows, and long-term memory in Chroma."""

from eneros_llm.memory.embedder import Embedder
from eneros_llm.memory.hub import fetched, is_local
from eneros_llm.memory.longterm import Memory
from eneros_llm.memory.window import AgentMemory

__all__ = ["AgentMemory", "Embedder", "Memory", "fetched", "is_local"]
