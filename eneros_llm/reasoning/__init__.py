"""The only caller of a chat model."""

from eneros_llm.reasoning.advice import advise
from eneros_llm.reasoning.grounding import ungrounded_figures
from eneros_llm.reasoning.guided.forms import as_phrasing
from eneros_llm.reasoning.journal import StepJournal
from eneros_llm.reasoning.lessons import note_answer, note_verdict, store_case
from eneros_llm.reasoning.loop.colleagues import Colleague
from eneros_llm.reasoning.loop.functions import Function
from eneros_llm.reasoning.loop.plans import proposal_of
from eneros_llm.reasoning.loop.turn import AgentTurn
from eneros_llm.reasoning.models.reasoner import Reasoner
from eneros_llm.reasoning.models.source import ChatModel, ModelSource
from eneros_llm.reasoning.notes import Notes
from eneros_llm.reasoning.recording import (
    RECORDER,
    BudgetCallback,
    ModelUse,
    TokenStreamer,
    current_journal,
    current_use,
    is_users_code,
)
from eneros_llm.reasoning.request.prompts import function_schema
from eneros_llm.reasoning.request.request import (
    MAX_REQUEST_CHARACTERS,
    OperatorRequest,
    Thread,
    check_length,
    phrasing_key,
)
from eneros_llm.reasoning.tool_calls import bounded_json, split_offset

__all__ = [
    "MAX_REQUEST_CHARACTERS",
    "RECORDER",
    "AgentTurn",
    "BudgetCallback",
    "ChatModel",
    "Colleague",
    "Function",
    "ModelSource",
    "ModelUse",
    "Notes",
    "OperatorRequest",
    "Reasoner",
    "StepJournal",
    "Thread",
    "TokenStreamer",
    "advise",
    "as_phrasing",
    "bounded_json",
    "check_length",
    "current_journal",
    "current_use",
    "function_schema",
    "is_users_code",
    "note_answer",
    "note_verdict",
    "phrasing_key",
    "proposal_of",
    "split_offset",
    "store_case",
    "ungrounded_figures",
]
