"""Asks an operator about one permit, on LangGraph's `interrupt`."""

from itertools import count
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.types import Interrupt, interrupt
from pydantic import BaseModel, Field, StrictBool

from eneros_llm.domain import InputError, validated
from eneros_llm.i18n import Text, with_chinese
from eneros_llm.ledger import Permit
from eneros_llm.orchestration.services import SiteServices

_RESUMED_BY_ID = "__pregel_resume_map"
"""Where LangGraph keeps the answers that were addressed to interrupt ids."""


class ApprovalAnswer(BaseModel):
    approve: StrictBool
    permit: str | None = None
    by: str | None = Field(default=None, max_length=100)


def obtain_answer(
    services: SiteServices, permit: Permit, config: RunnableConfig, read_back: str | None
) -> Permit:
    """Pause until the permit has an answer. An unclear one is asked for again, with `error`."""
    card = permit.as_pending().model_dump(mode="json")
    card |= {"read_back": read_back} if read_back else {}
    card["answer_with"] = {"permit": permit.id, "approve": True}
    form = ApprovalAnswer.model_json_schema()
    form["properties"]["permit"] = {"type": "string", "default": permit.id}
    replies = count()
    while permit.state == "waiting":
        reply = interrupt(card, response_schema=form)
        addressed = _is_addressed(reply, next(replies), config)
        try:
            given = reply if isinstance(reply, dict) else {"approve": reply}
            answer = validated(ApprovalAnswer, given, Text("The answer"))
            if not _is_meant_for(permit, answer, addressed, services):
                raise InputError("The answer may have been meant for another permit.")
        except InputError as error:
            why = Text("{error} Nothing was done. Answer as `answer_with` shows.", error=error)
            card = card | with_chinese({"error": why})
        else:
            by = answer.by or services.user
            permit = services.gate.answer(permit.id, approve=answer.approve, by=by) or permit
    return permit


def _is_addressed(reply: Any, number: int, config: RunnableConfig) -> bool:
    """Whether this very reply was sent to its interrupt's id. Earlier ones are replayed too."""
    conf = config.get("configurable", {})
    namespace = conf["checkpoint_ns"] + (f"|{number}" if number else "")
    by_id = conf.get(_RESUMED_BY_ID) or {}
    return bool(by_id.get(Interrupt.from_ns(None, namespace).id) == reply)


def _is_meant_for(
    permit: Permit, answer: ApprovalAnswer, addressed: bool, services: SiteServices
) -> bool:
    """Whether the answer is for this permit. A bare yes may be stale, unless none came before."""
    if answer.permit is not None:
        return answer.permit == permit.id
    if addressed or not answer.approve:
        return True
    with services.ledger.transaction(write=False) as tx:
        asked = [p.id for p in tx.permits_of(permit.place.thread) if p.verdict.approval_reasons]
    return asked == [permit.id]
