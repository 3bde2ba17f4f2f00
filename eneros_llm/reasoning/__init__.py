"""The only caller of a chat model."""

from eneros_llm.reasoning.advice import advise
from eneros_llm.reasoning.guided.forms import as_phrasing
from eneros_llm.reasoning.models.reasoner import Reasoner
from eneros_llm.reasoning.models.source import ModelSource
from eneros_llm.reasoning.notes import Notes
from eneros_llm.reasoning.request.request import OperatorRequest, Thread, check_length, phrasing_key
from eneros_llm.reasoning.tool_loop import Colleague, ToolLoop

__all__ = [
    "Colleague",
    "ModelSource",
    "Notes",
    "OperatorRequest",
    "Reasoner",
    "Thread",
    "ToolLoop",
    "advise",
    "as_phrasing",
    "check_length",
    "phrasing_key",
]
