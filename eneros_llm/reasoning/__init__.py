"""The only caller of a chat model."""

from eneros_llm.reasoning.advice import advise
from eneros_llm.reasoning.guided.forms import as_phrasing
from eneros_llm.reasoning.models.source import ModelSource, Reasoner
from eneros_llm.reasoning.notes import Notes
from eneros_llm.reasoning.request.request import Request, Thread, check_length, phrasing_key
from eneros_llm.reasoning.tool_loop import Colleague, Dialogue

__all__ = [
    "Colleague",
    "Dialogue",
    "ModelSource",
    "Notes",
    "Reasoner",
    "Request",
    "Thread",
    "advise",
    "as_phrasing",
    "check_length",
    "phrasing_key",
]
