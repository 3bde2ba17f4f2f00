"""Leads a small model to the tool calls that a request means.

Left to itself, such a model turns "is switch 14 open?" into a command. So it is shown the nearest
example requests, and its grammar holds only their tools and the request's own ids and figures.
"""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial

from langchain_core.messages import HumanMessage, SystemMessage

from eneros_llm.concurrency import no_heartbeat, on_worker
from eneros_llm.language import ParsedText
from eneros_llm.memory import Embedder
from eneros_llm.reasoning.guided.followups import (
    AGAIN,
    ASK,
    GO_AHEAD,
    repeat_call,
    simulated_command,
)
from eneros_llm.reasoning.guided.forms import few_shots, function_schemas, missing_slot
from eneros_llm.reasoning.guided.shortlist import Example, Intent, RankedIntent, shortlist
from eneros_llm.reasoning.models.source import Reasoner
from eneros_llm.reasoning.request.request import OperatorRequest, ToolCall
from eneros_llm.reasoning.request.slots import slots
from eneros_llm.tools import Tool
from eneros_llm.tools.builtin import is_command
from eneros_llm.tools.builtin.analysis.what_if import SIMULATED_BY
from eneros_llm.tools.builtin.switching.commands import report_fault

_SURE_ENOUGH = 0.12
_SURE_OF_A_CLAUSE = 0.35
_CLOSE_BEHIND = 0.05
_NEARLY_NEAREST = 0.7
_MOST_CHOICES = 3
_MOST_CLAUSES = 6
_NOT_FOR_WHAT_IFS = ("element_state", "recent_events")
_PROMPT = "Turn each request of a power grid's operator into one tool call."

Part = tuple[OperatorRequest, list[RankedIntent]]
"""A request or one of its clauses, with the likeliest kinds of call for it."""


@dataclass(frozen=True)
class Guide:
    """Turns a request into calls, by shortlisting them and letting the model choose."""

    tools: Mapping[str, Tool]
    reasoner: Reasoner
    embedder: Embedder
    may_ask: bool
    """Whether there is an operator, so that a call can be a question for them."""

    async def calls(self, request: OperatorRequest) -> list[ToolCall]:
        if request.confirmed and request.confirmed["name"] in self.tools:
            confirmed = Intent.of(request.confirmed["name"], request.confirmed["args"])
            return [await self._call(request, [RankedIntent(confirmed, 1)])]
        if request.reading.is_only_mentions:
            return [repeat_call(request, self.tools, repeat=False)]
        with no_heartbeat():  # it may load the embedder
            parts = await on_worker(partial(self._split, request))
        # A remark on the grid beside a command is easily taken for a fault, and so is asked about.
        if len(parts) > 1 and any(found[0].intent.tool == report_fault.name for _, found in parts):
            return [ToolCall(name=ASK, args={"missing": "one at a time"})]
        return [await self._call(*part) for part in parts]

    async def _call(self, request: OperatorRequest, choices: list[RankedIntent]) -> ToolCall:
        tools, best = self.tools, choices[0].intent if choices else Intent(ASK)
        if best.tool == AGAIN:
            return repeat_call(request, tools)
        if best.tool == GO_AHEAD:
            return simulated_command(request)
        if best.tool == ASK:
            return ToolCall(name=ASK, args={})
        if slot := missing_slot(tools[best.tool], best, request):
            return ToolCall(name=ASK, args={"missing": slot})
        choices = [choice for choice in choices if self._is_complete(choice.intent, request)]
        asked = HumanMessage(request.reading.canonical)
        messages = [SystemMessage(_PROMPT), *few_shots(choices, tools), asked]
        offered = function_schemas([choice.intent for choice in choices], tools, request)
        reply = await self.reasoner.reply(messages, offered, must_call=True)
        calls = [ToolCall(name=call["name"], args=call["args"]) for call in reply.tool_calls]
        return calls[0] if calls else ToolCall(name=ASK, args={})

    def _split(self, request: OperatorRequest) -> list[Part]:
        """Splits the request if it is plainly several questions or commands."""
        whole, clauses = self._choices(request), request.clauses()
        if not 1 < len(clauses) <= _MOST_CLAUSES or request.reading.is_hypothetical:
            return [(request, whole)]
        parts = [(clause, self._choices(clause)) for clause in clauses]
        clear = [
            (clause, found)
            for clause, found in parts
            if found
            and found[0].score >= _SURE_OF_A_CLAUSE
            and self._is_complete(found[0].intent, clause)
        ]
        meant = [found[0].intent.tool for _, found in clear]
        first = whole[0].intent if whole else None
        if len(clear) == len(parts) and {*meant} <= SIMULATED_BY.keys():
            # A transfer opens before it closes, whichever was said first.
            is_transfer = first and first.tool == "transfer" and len(request.elements) == 2
            return [(request, whole)] if is_transfer else clear
        if len(clear) == len(parts) and self._are_separate(clear):
            return clear
        only_asks = not any(self.tools[name].is_planner for name in meant)
        if len(clear) > 1 and only_asks and (not first or first.tool in meant):
            return clear
        return [(request, whole)]

    def _are_separate(self, parts: list[Part]) -> bool:
        """Tells whether the clauses hold commands, and none goes on about another's element."""
        named = [ref for clause, _ in parts for ref in {*clause.reading.elements}]
        tools = [self.tools[found[0].intent.tool] for _, found in parts]
        planners = [tool for tool in tools if tool.is_planner]
        are_commands = bool(planners) and all(map(is_command, planners))
        return are_commands and len({*named}) == len(named)

    def _choices(self, request: OperatorRequest) -> list[RankedIntent]:
        tools, fitting = self.tools, self._ranked(request, request.reading.supposition.masked)
        # A site's own tool has few examples, so its score runs low. Its name or nearness counts.
        words = set(re.findall(r"[^\W_]+", request.reading.text))
        own = [
            r for r in fitting if r.intent.tool in tools and not tools[r.intent.tool].is_built_in
        ]
        if named := [r for r in own if set(r.intent.tool.lower().split("_")) <= words]:
            return named[:1]
        if nearest := [r for r in own if r.nearness == 1]:
            return nearest
        if fitting and fitting[0].intent.tool == AGAIN and (variant := self._variant(request)):
            return [variant]
        if not fitting or (self.may_ask and fitting[0].score < _SURE_ENOUGH):
            return []
        close = [r for r in fitting[:_MOST_CHOICES] if r.score >= fitting[0].score - _CLOSE_BEHIND]
        return close + [r for r in own if r.nearness > _NEARLY_NEAREST and r not in close][:1]

    def _variant(self, request: OperatorRequest) -> RankedIntent | None:
        """Returns the last query in another form, for a follow-up such as "and the highest?"."""
        last, reading = request.thread.last_call, request.reading
        if not last or reading.elements or reading.figures:
            return None
        for ranked in self._ranked(request, f"{request.thread.last_request} {reading.masked}"):
            intent = ranked.intent
            if intent.tool == last["name"] and not intent.fits(last["args"]):
                return None if self.tools[intent.tool].is_planner else ranked
        return None

    def _ranked(self, request: OperatorRequest, masked: str) -> list[RankedIntent]:
        own = [example for tool in self.tools.values() for example in _own_examples(tool)]
        own += [
            Example(text, Intent.of(call["name"], call["args"]))
            for text, call in request.phrasings.items()
            # One that stands for an element by a nickname is used only word for word.
            if ":" not in "".join(map(str, call["args"].values()))
        ]
        ranked = shortlist(self.embedder, tuple(own)).rank(masked)
        offered = {*self.tools, *((ASK, AGAIN, GO_AHEAD) if self.may_ask else ())}
        return [
            r
            for r in _rescore_by_wording(ranked, request.reading)
            if r.intent.tool in offered and _takes_elements(self.tools.get(r.intent.tool), request)
        ]

    def _is_complete(self, intent: Intent, request: OperatorRequest) -> bool:
        return intent.tool in self.tools and not missing_slot(
            self.tools[intent.tool], intent, request
        )


def _rescore_by_wording(ranked: list[RankedIntent], reading: ParsedText) -> list[RankedIntent]:
    """Moves the score of a call that the wording rules out to its twin, such as its what-if."""
    scores = {r.intent: r.score for r in ranked}
    is_hypothetical, gives_a_target = reading.is_hypothetical, reading.gives_a_target
    for r in ranked:
        tool, fixed = r.intent.tool, json.loads(r.intent.fixed)
        if is_hypothetical and tool == "report_fault":
            tool, fixed = "operate", {"action": "open"}
        if is_hypothetical:
            tool = SIMULATED_BY.get(tool, tool)
        if gives_a_target and "how" in fixed and tool != "what_if_demand":
            fixed["how"] = "to"
        twin = Intent.of(tool, fixed)
        if twin != r.intent and twin in scores:
            scores[twin] += max(scores.pop(r.intent), 0)
        elif is_hypothetical and tool in _NOT_FOR_WHAT_IFS and reading.elements:
            del scores[r.intent]
    kept = (r._replace(score=scores[r.intent]) for r in ranked if r.intent in scores)
    return sorted(kept, key=lambda r: -r.score)


def _own_examples(tool: Tool) -> Iterator[Example]:
    if not tool.is_built_in:
        for text in (*tool.examples, tool.name.replace("_", " "), tool.headline):
            yield Example(text, Intent(tool.name))


def _takes_elements(tool: Tool | None, request: OperatorRequest) -> bool:
    """Tells whether the tool would heed the elements that the request names, if it names any."""
    if not (tool and request.reading.elements) or not tool.is_built_in:
        return True
    return bool({"element", "elements", "query"} & set(slots(tool).values()))
