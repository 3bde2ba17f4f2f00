"""Notes in a step's journal what it was given and how it ended."""

import json
from typing import Any

from eneros_llm.agents import Outcome, StepInfo
from eneros_llm.domain import Delegation
from eneros_llm.messaging.wire import read_head
from eneros_llm.orchestration.flows.tasks import Task
from eneros_llm.reasoning import StepJournal


def note_start(journal: StepJournal, info: StepInfo, agent: str, *, is_first: bool) -> None:
    """Notes the run's request, or the reply for which the step has waited."""
    if is_first and isinstance(request := info.input.get("request"), str):
        journal.note("asked", text=request)
    if result := info.result:
        journal.note(
            "replied",
            agent=result["agent"],
            step="",
            to=agent,
            status=result["status"],
            text=result["summary"] or "",
            reasons=[why for why in result["reasons"] if why != result["summary"]],
            fields=result.get("reply") or result.get("structured_response") or {},
        )


def note_outcome(journal: StepJournal, outcome: Outcome, info: StepInfo, task: Task) -> None:
    """Notes what the step found, and to whom it passes the work."""
    report = outcome.report
    if isinstance(answer := report.get("answer"), str):
        journal.forget_words(answer)
    if task.repeats and "rounds" in report:
        status = "again" if outcome.hand_to else outcome.status
        journal.note("looped", round=report["rounds"], status=status, text=outcome.reason)
    elif outcome.delegation:
        journal.note("delegated", to=outcome.delegation.to, **_task_fields(outcome.delegation))
    elif outcome.proposal or not info.task:  # a specialist's last words come as its reply
        _note_finding(journal, outcome, task)
    if outcome.hand_to and not (task.repeats or outcome.proposal):
        journal.note("handed", to=outcome.hand_to)


def _note_finding(journal: StepJournal, outcome: Outcome, task: Task) -> None:
    report, typed = outcome.report, outcome.report.get("structured_response")
    found: dict[str, Any] = {
        "status": outcome.status,
        "text": outcome.summary,
        "reasons": [outcome.reason] if outcome.reason not in ("", outcome.summary) else [],
    }
    if report.get("checked") is False:
        found |= {"text": str(report.get("answer", "")), "is_checked": False}
    if isinstance(typed, dict):
        journal.note("found", None, **found | {"text": "", "fields": typed})
    elif outcome.summary or outcome.reason:
        journal.note("found", None, **found)
    elif task.is_users and (own := {k: v for k, v in report.items() if not k.startswith("_")}):
        journal.note_result("found", None, own, **found)


def _task_fields(asked: Delegation) -> dict[str, Any]:
    if not asked.message:
        return {"text": asked.task, "is_checked": False}
    head, _, fields = asked.message.partition("\n")
    return {"name": read_head(head.encode())["type"][0], "fields": json.loads(fields)}
