"""What an LLM agent keeps of its work: items in its window, and lessons among its cases."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any

from eneros_llm.domain import Case, Proposal, QuotaError
from eneros_llm.memory import AgentMemory

_ITEM_CHARACTERS = 500
_MOST_LISTED = 10
_ENDINGS = {
    "rejected": "The gate rejected it",
    "declined": "The operator declined it",
    "stuck": "It could not be finished",
}


def note_observation(memory: AgentMemory, now: datetime, call: str, found: str) -> None:
    memory.push({"time": _minute(now), "called": call, "found": _short(found)})


def note_answer(memory: AgentMemory, now: datetime, request: str, answer: str) -> None:
    memory.push({"time": _minute(now), "request": _short(request), "answer": _short(answer)})


def note_verdict(
    memory: AgentMemory, now: datetime, proposal: Proposal, verdict: Mapping[str, Any]
) -> None:
    """Puts a proposal and its end in the window. One that was not carried out is a lesson too."""
    actions = _short(", ".join(proposal.actions()[:_MOST_LISTED]))
    reasons = _short("; ".join(verdict["reasons"][:3]))
    item = {"time": _minute(now), "proposed": actions, "verdict": verdict["status"]}
    memory.push(item | ({"reasons": reasons} if reasons else {}))
    status = "rejected" if verdict["decision"] == "rejected" else verdict["status"]
    if ending := _ENDINGS.get(status):
        lesson = f"The proposal was: {actions}. {ending}: {reasons}."
        with suppress(QuotaError):  # the audit has the refusal, and the run must go on
            store_case(memory, _with_request(proposal.reason, lesson), "lesson")


def note_failed_plan(memory: AgentMemory, request: str, tool: str, failure: str) -> None:
    with suppress(QuotaError):
        lesson = f"The plan of {tool} failed: {_short(failure)}"
        store_case(memory, _with_request(request, lesson), "lesson")


def store_case(memory: AgentMemory, text: str, kind: str) -> Case:
    """Keeps a text as the agent's case, once however often it comes. It loads no model."""
    digest = hashlib.sha256(f"{memory.agent}\n{text}".encode(errors="replace")).hexdigest()[:24]
    case = Case(summary=text, kind=kind, agent=memory.agent, source=f"{kind}:{digest}")
    return memory.shared.record(case)


def _with_request(request: str, lesson: str) -> str:
    """Gives the request a paragraph of its own, which a similar request finds best."""
    return f"{_short(request)}\n\n{lesson}".strip()


def _short(text: str) -> str:
    return f"{text:.{_ITEM_CHARACTERS}}"


def _minute(now: datetime) -> str:
    return f"{now:%Y-%m-%d %H:%M}"
