"""The middleware that checks each reply of the model before anything is run or shown."""

import json
import re
from contextlib import suppress
from typing import Any, NamedTuple, cast

from langchain.agents.middleware import AgentMiddleware, AgentState, hook_config
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, RemoveMessage
from langgraph.runtime import Runtime

from eneros_llm.domain import InputError, ModelError
from eneros_llm.i18n import Text, joined, render
from eneros_llm.language import language_of, parse_text
from eneros_llm.reasoning.grounding import claims_an_action, ungrounded_elements, ungrounded_figures
from eneros_llm.reasoning.loop.turn import AgentTurn
from eneros_llm.reasoning.models.completions import without_thinking
from eneros_llm.reasoning.request import prompts

_MOST_CALLS_AT_ONCE = 10
_EXECUTED = '"status": "executed"'
_OF_THE_PAST = ("recent_events", "shift_report", "search_memory")
_CALL_IN_WORDS = re.compile(r'</?tool_call>|\{\s*"name"\s*:[^{}]{1,80}"(arguments|parameters)"\s*:')
"""A server leaves a call in the reply's text when it cannot parse it."""


class Flaw(NamedTuple):
    """Why an answer is not shown. The operator is not told a figure that has no source."""

    for_model: str
    for_operator: str

    @classmethod
    def of(cls, why: str) -> "Flaw":
        return cls(why, why)


class GroundingMiddleware(AgentMiddleware[AgentState[Any], AgentTurn]):
    """Takes an answer whose figures have sources, and sends any other back to the model once."""

    @hook_config(can_jump_to=["model", "end"])
    async def aafter_model(
        self, state: AgentState[Any], runtime: Runtime[AgentTurn]
    ) -> dict[str, Any] | None:
        turn = runtime.context
        if turn.failure:
            raise turn.failure
        reply = next(each for each in reversed(state["messages"]) if isinstance(each, AIMessage))
        if len(reply.tool_calls) > _MOST_CALLS_AT_ONCE:
            raise ModelError(
                "The model made over {n} calls at once. Ask for less.", n=_MOST_CALLS_AT_ONCE
            )
        text = without_thinking(reply.text).strip()
        if reply.invalid_tool_calls:
            retort = _refuse_all(turn, reply)
        elif not reply.tool_calls:
            retort = await _demand_call(turn, text) if turn.owed else _conclude(turn, text)
        elif cannot := [call for call in reply.tool_calls if call["name"] == prompts.CANNOT]:
            retort = _conclude(turn, str(cannot[0]["args"].get("why", "")).strip(), cannot=True)
        elif turn.settle_waiting(reply.tool_calls):
            retort = []
        else:
            turn.keep(state["messages"])
            return None
        if not retort:
            return {"jump_to": "end"}
        said = [RemoveMessage(cast(str, reply.id)), *map(turn.append, retort)]
        return {"messages": said, "jump_to": "model"}


def _refuse_all(turn: AgentTurn, reply: AIMessage) -> list[BaseMessage]:
    """Runs none of a reply with a malformed call, as half of a command is not the command."""
    for broken in reply.invalid_tool_calls:
        turn.fail(broken, prompts.NOT_UNDERSTOOD)
    for call in reply.tool_calls:
        turn.fail(call, prompts.HELD_BACK)
    return [HumanMessage("Your tool call was not valid JSON. Write it again.")]


async def _demand_call(turn: AgentTurn, text: str) -> list[BaseMessage]:
    """Asks for the function that is owed, unless the words are its arguments as JSON."""
    owed = turn.all_owed[0]
    with suppress(ValueError, InputError):
        if isinstance(given := json.loads(text.strip("`").removeprefix("json")), dict):
            inner = given.get("arguments") if given.get("name") == owed.name else None
            await owed.run(inner if isinstance(inner, dict) else given)
            turn.notes.fulfilled.append(owed.name)
            turn.notes.answer = turn.notes.answer or text
            return []
    if turn.notes.is_corrected:
        raise ModelError(
            "The model of {agent} would not call {function}. Choose a model that calls tools.",
            agent=turn.agent,
            function=owed.name,
        )
    turn.notes.is_corrected = True
    return [AIMessage(text or "(nothing)"), HumanMessage(prompts.reminder_prompt(owed.name))]


def _conclude(turn: AgentTurn, text: str, *, cannot: bool = False) -> list[BaseMessage]:
    """Takes the model's answer, or returns the messages that send it back."""
    notes, is_question = turn.notes, text.endswith(("?", "？"))
    flaw = _flaw(turn, text, states_facts=not (cannot or is_question))
    if is_question and not (turn.in_chat or cannot or notes.proposed or notes.is_corrected):
        notes.is_corrected = True
        return [AIMessage(text), HumanMessage(prompts.NOBODY_TO_ASK)]
    # It might say "done" of a command that was not. What became of those is worded in code.
    is_undone = any(each.is_command for each in notes.undone)
    has_acted = notes.proposed or notes.fulfilled
    if is_undone or (flaw and has_acted) or (notes.proposed and turn.colleagues is not None):
        notes.answer = turn.tool_summaries() if notes.summaries or not turn.in_chat else ""
    elif not flaw:
        notes.answer = text
        notes.closing_words = text if notes.proposed else ""
        if cannot:
            notes.is_answered = False
        elif is_question and turn.in_chat:
            turn.ask(text)
        elif _claims_an_action(turn, text):  # it may be speaking of an earlier step
            remark = Text("[Nothing was changed just now.]")
            notes.answer = render(joined((text, remark), "\n"), turn.request.language)
        elif turn.in_chat and not notes.used:
            remark = Text("[Nothing was looked up in the grid, or changed.]")
            notes.answer = render(joined((text, remark), "\n"), turn.request.language)
    elif not notes.is_corrected:
        notes.is_corrected = True
        correction = prompts.correction_prompt(flaw.for_model)
        return [AIMessage(text or "(nothing)"), HumanMessage(correction)]
    else:
        _withhold(turn, flaw)
    return []


def _withhold(turn: AgentTurn, flaw: Flaw) -> None:
    withheld = Text("The model's answer is withheld, as {why}.", why=flaw.for_operator)
    if turn.notes.summaries:
        found = render(joined((withheld, Text("The tools found:"))), turn.request.language)
        turn.notes.answer, turn.notes.is_answered = f"{found}\n{turn.tool_summaries()}", False
    else:
        turn.ask(joined((withheld, (turn.in_chat and prompts.question_for(None)) or "")))


def _claims_an_action(turn: AgentTurn, text: str) -> bool:
    """Tells whether the words report a change that neither it nor its specialists have made."""
    results = (each.text for each in turn.notes.said() if each.type == "tool")
    if turn.notes.proposed or any(_EXECUTED in each for each in results):
        return False
    return claims_an_action(text, is_an_answer=turn.request.text.rstrip().endswith(("?", "？")))


def _has_heard_of_an_action(turn: AgentTurn) -> bool:
    is_recalled = any(tool in _OF_THE_PAST for _, tool in turn.notes.used)
    return is_recalled or bool(turn.history) or "executed" in turn.briefing


def _flaw(turn: AgentTurn, text: str, *, states_facts: bool) -> Flaw | None:
    if not text:
        return Flaw.of(Text("it has no words"))
    if _CALL_IN_WORDS.search(text):
        told = "it is a tool call written as words, and was not run. Call the tool"
        return Flaw(told, Text("it is a tool call that was not made"))
    sources = turn.sources()
    if figures := ungrounded_figures(text, sources):
        told = f"no tool's result has these figures: {', '.join(figures[:10])}"
        return Flaw(told, Text("it has a figure that no tool gave"))
    # What it has done is in its tools' results, and not in the list of what it may operate.
    named_in = [each for each in sources if each != turn.place or not turn.notes.proposed]
    named_in += [turn.role, *map(str, turn.request.elements)]
    if turn.notes.used and (elements := ungrounded_elements(text, named_in)):
        told = f"no tool's result names these elements: {', '.join(map(str, elements[:10]))}"
        return Flaw(told, Text("it names an element that no tool gave"))
    if _claims_an_action(turn, text) and not _has_heard_of_an_action(turn):
        return Flaw.of(Text("it says that something was changed, and nothing was"))
    if turn.request.language == "zh" and not turn.is_read_by_a_model and language_of(text) != "zh":
        return Flaw.of(Text("it is not in the request's language"))
    is_unstudied = states_facts and turn.in_chat and not turn.notes.used
    if is_unstudied and (
        turn.request.elements or parse_text(text, turn.ctx.snapshot.network).elements
    ):
        return Flaw.of(Text("it speaks of the grid, and nothing was looked up"))
    return None
