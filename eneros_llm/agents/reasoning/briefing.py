"""What an LLM agent is told beside its request: its place, its run so far and its memory."""

import json
import logging
from collections import defaultdict
from collections.abc import Collection, Mapping
from itertools import islice
from typing import Any

from eneros_llm.agents.context import AgentContext
from eneros_llm.domain import EnerosError, LedgerLostError, RecalledCase, Ref, plain
from eneros_llm.i18n import Text
from eneros_llm.reasoning import current_journal
from eneros_llm.rules.devices import OPERABLE

log = logging.getLogger(__name__)

_BYTES_PER_TOKEN = 3
"""A Chinese character is three bytes and about a token, and JSON is about as dense."""
_SMALLEST_ITEM_TOKENS = 10
_LEAST_SIMILARITY = 0.35
_CASE_CHARACTERS = 1500
_QUERY_CHARACTERS = 1000
_MESSAGE_CHARACTERS = 8000
_MOST_OF_A_KIND = 12
_TOLD = ("verdict", "structured_response", "reply")


def describe_place(ctx: AgentContext) -> str:
    """Tells the agent who it is to the gate, what it may operate and who its neighbours are."""
    me, grid = ctx.proposer, ctx.snapshot
    said = [f"Your name is {me.name}."]
    if me.authority == "observer":
        said.append("You only observe, and the gate rejects any change of yours.")
    elif me.jurisdiction is None:
        said.append(f"You have {me.authority} authority over the whole grid.")
    else:
        by_kind: dict[str, list[Ref]] = defaultdict(list)
        for ref in sorted(grid.network.areas.covered(me.jurisdiction)):
            if ref.element == "switch" and not grid.value(ref, "closed"):
                by_kind["open switches"].append(ref)
            elif ref.element in OPERABLE:
                by_kind[ref.element].append(ref)
        areas = ", ".join(map(str, me.jurisdiction)) or "empty"
        said.append(f"You have {me.authority} authority, and your jurisdiction is {areas}.")
        owned = "; ".join(_few(kind, refs) for kind, refs in by_kind.items())
        said.append(f"You can operate only these: {owned or 'nothing'}.")
    if ctx.step_info.specialists:
        said.append("You lead a team. Give your specialists their tasks with delegate.")
    if me.position:
        said.append(f"You stand at {me.position}.")
        if neighbours := ctx.neighbours(across_ties=True)[:_MOST_OF_A_KIND]:
            said.append(f"Your neighbours are {', '.join(neighbours)}.")
    return " ".join(said)


def _few(kind: str, refs: list[Ref]) -> str:
    if len(refs) > _MOST_OF_A_KIND:
        return f"{len(refs)} of the kind {kind}"
    return ", ".join(map(str, refs)) + (" (open)" if kind == "open switches" else "")


def briefing(ctx: AgentContext, **parts: Any) -> str:
    """Writes the parts that are not empty as JSON, with the message that the step is for."""
    data = {key.replace("_", " "): value for key, value in parts.items() if value}
    if message := ctx.message:
        fields = plain(message)
        if len(text := json.dumps(fields, ensure_ascii=False)) > _MESSAGE_CHARACTERS:
            fields = text[:_MESSAGE_CHARACTERS]
        about = {"from": ctx.sender, "type": type(message).__name__, "fields": fields}
        data["the message for you"] = about
    return json.dumps(data, ensure_ascii=False) if data else ""


def earlier_steps(reports: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """Returns what each step of the run has said, drafted and been told by the gate, whole."""
    steps = {}
    for name, report in reports.items():
        told = {"summary": report["summary"], **{key: report.get(key) for key in _TOLD}}
        if report["status"] != "success":
            told |= {"status": report["status"], "reasons": report["reasons"]}
        if draft := report.get("draft"):
            told["draft"] = draft.get("changes")
        if told := {key: value for key, value in told.items() if value}:
            steps[f"{name} (last round)" if report.get("is_past") else name] = told
    return steps


def window(ctx: AgentContext) -> list[Any]:
    """Returns as many of the window's latest items as fit in `[agent] window_tokens`."""
    tokens = ctx.settings.agent.window_tokens
    room, kept = tokens * _BYTES_PER_TOKEN, []
    for item in reversed(ctx.memory.last_n(tokens // _SMALLEST_ITEM_TOKENS)):
        if (room := room - len(json.dumps(item, ensure_ascii=False).encode())) < 0:
            break
        kept.append(item)
    return kept[::-1]


def recall(ctx: AgentContext, request: str, agents: Collection[str]) -> list[str]:
    """Returns the cases most like the request, of these agents' and everyone's.

    An agent can work without them, so a memory that is out of order only warns.
    """
    if not (most := ctx.settings.agent.recalled_cases):
        return []
    query = f"{request} {ctx.message or ''}"[:_QUERY_CHARACTERS].strip()
    only = next(iter(agents)) if len(agents) == 1 else None
    try:
        hits = ctx.memory.shared.search(query, most if only else 4 * most, agent=only)
    except LedgerLostError:
        raise
    except EnerosError as error:
        log.warning(Text("No cases were recalled. {error}", error=error))
        return []
    fit = (h for h in hits if h.score >= _LEAST_SIMILARITY and (not h.agent or h.agent in agents))
    cases = [
        RecalledCase(kind=hit.kind, summary=hit.summary[:_CASE_CHARACTERS], score=hit.score)
        for hit in islice(fit, most)
    ]
    if cases:
        current_journal().note("recalled", cases=cases)
    return [f"{case.kind}: {case.summary}" for case in cases]
