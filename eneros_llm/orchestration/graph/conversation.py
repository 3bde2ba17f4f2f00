"""What a conversational graph does beyond others: it reads a message, and it replies."""

from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, RemoveMessage

from eneros_llm.agents import NOTES_KEY, latest_notes
from eneros_llm.domain import InputError, Pending, Tag
from eneros_llm.i18n import Text, joined, render
from eneros_llm.language import parse_text
from eneros_llm.orchestration.graph.state import GraphState, reasons, reports
from eneros_llm.orchestration.services import SiteServices
from eneros_llm.reasoning import (
    Notes,
    OperatorRequest,
    Thread,
    as_phrasing,
    check_length,
    phrasing_key,
    replies,
)

_KEPT_MESSAGES = 100
_SHOWN_MESSAGES = 10
_SHOWN_CHARACTERS = 1000


def turn_input(state: GraphState) -> dict[str, Any]:
    """Returns the latest message as a request, with what the turn before it left."""
    *earlier, latest = state.get("messages") or [AIMessage("")]
    if not isinstance(latest, HumanMessage):
        raise InputError(
            'Send a message, as in {"messages": [{"role": "user", "content": "..."}]}.'
        )
    notes = _notes(state)
    shown = [m for m in earlier[-_SHOWN_MESSAGES:] if m.type in ("human", "ai") and m.text]
    return {
        "request": check_length(str(latest.text)),
        "history": [[message.type, message.text[:_SHOWN_CHARACTERS]] for message in shown],
        "thread": (notes.thread if notes else Thread()).model_dump(mode="json"),
    }


def reply(state: GraphState, services: SiteServices, pending: Pending | None = None) -> str | None:
    """Returns the reply to the operator, in the request's language, if a model took part."""
    told, given, notes = reports(state), state.get("input", {}), _notes(state)
    failed = [r for r in told.values() if r["status"] == "failed"]
    if not notes:
        if "history" not in given:
            return None
        thread = Thread(**given.get("thread", {}))
        request = OperatorRequest(given.get("request", ""), services.gateway.snapshot(), thread)
        return render(joined((why for r in failed for why in r["reasons"]), "\n"), request.language)
    if pending:
        rest = replies.describe_undone(notes, is_waiting=True)
        lines = [*notes.summaries, *rest, replies.read_back(pending)]
    elif notes.proposed:
        steps, verdicts = services.history(state.get("run", ""))
        now = services.gateway.snapshot().margins
        with services.ledger.transaction(write=False) as tx:
            tagged = tx.entries(state.get("run"), kinds=["tagged"])
        tags = [Tag(**tag) for entry in tagged for tag in entry.detail["tags"]]
        account = replies.describe_outcome(steps, verdicts, told, now, notes, tags)
        mishaps = (why for r in failed if NOTES_KEY in r for why in r["reasons"])
        lines = [*notes.summaries, account, *mishaps]
    elif notes.about_waiting:
        lines = [notes.answer or "", Text("No command is waiting. Nothing was changed.")]
    elif notes.answer:
        lines = [notes.answer, *replies.describe_undone(notes)]
    else:
        lines = [*reasons(state), Text("Nothing was changed.")]
    return render(joined([*lines, replies.attribution(notes.used)], "\n"), notes.thread.language)


def closing_messages(state: GraphState, answer: str) -> list[BaseMessage]:
    """Returns the reply, and removals of old messages, as each checkpoint holds the whole list."""
    old = state.get("messages", [])[:-_KEPT_MESSAGES]
    return [*(RemoveMessage(id=str(message.id)) for message in old), AIMessage(answer)]


def tools_used(state: GraphState) -> tuple[str, ...]:
    return tuple(
        dict.fromkeys(t for r in reports(state).values() if NOTES_KEY in r for t in r["tools"])
    )


def learn_phrasing(state: GraphState, services: SiteServices) -> None:
    """Remembers the words that led to a read-back, once the operator has approved it."""
    notes, given = _notes(state), state.get("input", {})
    if not (notes and notes.thread.last_call and len(notes.proposed) == len(notes.used) == 1):
        return
    if notes.undone or notes.unanswered:  # the words meant more than the one call
        return
    with services.ledger.transaction(write=False) as tx:
        answers = tx.entries(state.get("run"), kinds=["approved", "declined"])
    if not answers or answers[0].kind == "declined" or answers[0].detail.get("in_advance"):
        return
    call, before = notes.thread.last_call, Thread(**given["thread"])
    if call["name"] not in services.tools:
        return
    network = services.gateway.network
    said = parse_text(given["request"], network)
    # "Open it" and "and line 13?" mean something else on another day.
    repeats = (before.last_call or {}).get("name") == call["name"]
    stands_alone = said.elements and not (said.is_only_mentions or repeats or before.unclear)
    readings = [said] if stands_alone else []
    if before.unclear:
        first = parse_text(before.unclear, network)
        readings += [first] if first.elements or _is_a_nickname(first.text) else []
    for reading in readings:
        if phrasing := as_phrasing(call, services.tools[call["name"]], reading):
            services.memory.confirm_phrasing(phrasing_key(reading), dict(phrasing))


def _is_a_nickname(text: str) -> bool:
    """Whether the text is long enough to name one thing, as "open the mill road tie" is."""
    return len(text.split()) >= 4 if text.isascii() else len(text) >= 7


def _notes(state: GraphState) -> Notes | None:
    return latest_notes(reports(state).values())
