"""Agents that a language model drives."""

from eneros_llm.agents.reasoning.agent import (
    NO_LESSON_KEY,
    NOTES_KEY,
    ReasoningAgent,
    all_notes,
    latest_notes,
)
from eneros_llm.agents.reasoning.briefing import earlier_steps
from eneros_llm.agents.reasoning.chat import ChatPlace
from eneros_llm.agents.reasoning.triage import Triage

__all__ = [
    "NOTES_KEY",
    "NO_LESSON_KEY",
    "ChatPlace",
    "ReasoningAgent",
    "Triage",
    "all_notes",
    "earlier_steps",
    "latest_notes",
]
