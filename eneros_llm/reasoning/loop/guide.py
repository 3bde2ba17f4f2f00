"""The middleware that takes a small model's place in the loop, and leads it by the guide."""

from typing import Any

from langchain.agents.middleware import AgentMiddleware, AgentState, hook_config
from langgraph.runtime import Runtime

from eneros_llm.i18n import Text
from eneros_llm.reasoning.guided.derived import DERIVED, calculations
from eneros_llm.reasoning.guided.guide import Guide
from eneros_llm.reasoning.guided.omissions import words_for
from eneros_llm.reasoning.guided.reader import Reader
from eneros_llm.reasoning.loop.turn import AgentTurn
from eneros_llm.reasoning.models.local import tool_call_message
from eneros_llm.tools.builtin import short_list


class GuideMiddleware(AgentMiddleware[AgentState[Any], AgentTurn]):
    """Makes a guided model's calls from its reading. The tools' own words are the answer.

    A small model's prose is slow and seldom sound.
    """

    @hook_config(can_jump_to=["tools", "end"])
    async def abefore_model(
        self, state: AgentState[Any], runtime: Runtime[AgentTurn]
    ) -> dict[str, Any]:
        turn = runtime.context
        has_begun = turn.notes.used or turn.notes.attempts
        calls = _derived_calls(turn) if has_begun else await _read_request(turn)
        if not calls:
            return {"jump_to": "end"}
        return {"messages": [turn.append(tool_call_message(calls))], "jump_to": "tools"}


async def _read_request(turn: AgentTurn) -> list[Any]:
    tools, workflows = short_list(turn.tools), tuple(turn.ctx.workflows)
    embedder = turn.memory.shared.embedder
    reader = Reader(tools, workflows, turn.reasoner, embedder, may_ask=turn.in_chat)
    guidance = await Guide(reader, turn.request).guidance()
    if guidance.question:
        turn.ask(guidance.question)
    if guidance.question or turn.settle_waiting(guidance.calls):
        return []
    turn.notes.thread.reading = guidance.reading
    turn.notes.thread.last_request = turn.request.reading.canonical
    return guidance.calls


def _derived_calls(turn: AgentTurn) -> list[Any]:
    """Returns the calls that derive a figure that was asked for. With none, it concludes."""
    notes, said = turn.notes, turn.request.reading
    wanted, used = said.terms & DERIVED, {tool for _, tool in notes.used}
    if (
        used == {"query_grid"}
        and "calculate" in turn.tools
        and (wanted or said.terms & {"change", "sum"})
    ):
        if calls := calculations(said.terms, notes.results_of("query_grid")):
            return calls
        for words in (words_for(term, said) for term in sorted(wanted)[:1]):
            notes.summaries += [Text('I could not work out "{words}" from that.', words=words)]
            notes.is_answered = False
    elif said.time and used == {"recent_events"}:
        notes.is_answered = any(r.get("entries") for _, r in notes.results_of("recent_events"))
    for forecast in ("forecast_load", "forecast_renewable"):  # with no history it has none
        notes.is_answered &= all(r.get("confidence") for _, r in notes.results_of(forecast))
    notes.answer = turn.tool_summaries()
    return []
