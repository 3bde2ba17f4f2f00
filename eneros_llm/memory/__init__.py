"""Agents' short-term windows, and long-term memory in Chroma."""

from eneros_llm.memory.embedder import Embedder
from eneros_llm.memory.hub import is_local, load_or_download
from eneros_llm.memory.longterm import Memory
from eneros_llm.memory.window import AgentMemory

__all__ = ["AgentMemory", "Embedder", "Memory", "is_local", "load_or_download"]
