"""Loopback servers that speak model providers' protocols, and enforce their documented rules."""

from providers.anthropic import Anthropic
from providers.chat_completions import Compatible, DeepSeek, OpenAI
from providers.gemini import Gemini
from providers.ollama import Ollama
from providers.responses import OpenAIResponses
from providers.server import THOUGHT, Reply

PROVIDERS = [OpenAI, OpenAIResponses, Anthropic, Gemini, DeepSeek, Ollama, Compatible]

__all__ = [
    "PROVIDERS",
    "THOUGHT",
    "Anthropic",
    "Compatible",
    "DeepSeek",
    "Gemini",
    "Ollama",
    "OpenAI",
    "OpenAIResponses",
    "Reply",
]
