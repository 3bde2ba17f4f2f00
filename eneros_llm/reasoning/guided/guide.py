"""Leads a small model to the tool calls that a request means.

The model writes a reading of the request. Code checks that the reading leaves nothing out, and
turns it into typed calls. Where either is in doubt, the operator is asked.
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Any

from langchain_core.messages import HumanMessage

from eneros_llm.concurrency import on_worker
from eneros_llm.domain import InputError
from eneros_llm.i18n import Text
from eneros_llm.reasoning.guided.actions import command_calls, what_if_calls
from eneros_llm.reasoning.guided.derived import with_the_whole
from eneros_llm.reasoning.guided.doubts import LEAST_TO_WITHDRAW, doubt
from eneros_llm.reasoning.guided.forms import argument_schemas, function_schema, missing_slot
from eneros_llm.reasoning.guided.omissions import beyond_the_model, omission
from eneros_llm.reasoning.guided.plain import follow_up_reading, plain_reading
from eneros_llm.reasoning.guided.queries import question_calls
from eneros_llm.reasoning.guided.reader import Reader
from eneros_llm.reasoning.guided.reading import ASKING, Reading, Statement, statements_of
from eneros_llm.reasoning.guided.terms import ACTIONS, TABLES
from eneros_llm.reasoning.request import prompts
from eneros_llm.reasoning.request.measures import figures_for
from eneros_llm.reasoning.request.request import OperatorRequest, ToolCall
from eneros_llm.reasoning.request.slots import slots
from eneros_llm.tools import Tool

_ABOUT_THE_WAITING = {"cancel": prompts.WITHDRAW, "confirm": prompts.EXPLAIN_APPROVAL}


@dataclass(frozen=True)
class Guidance:
    """The calls that a request means, or else the reply that asks back or says that it cannot."""

    calls: list[ToolCall]
    question: str = ""
    reading: str = ""


@dataclass(frozen=True)
class Guide:
    """Turns a request into calls."""

    reader: Reader
    request: OperatorRequest

    async def guidance(self) -> Guidance:
        try:
            return await self._guidance()
        except InputError as error:
            return Guidance([], Text("{error}", error=error))

    async def _guidance(self) -> Guidance:
        request, tools = self.request, self.reader.tools
        if (confirmed := request.confirmed) and confirmed["name"] in tools:
            return Guidance([await self._filled(tools[confirmed["name"]], confirmed["args"])])
        plain = plain_reading(request.reading) if "query_grid" in tools else None
        if request.leans_back:
            again = follow_up_reading(request)
            plain = again or (plain if request.reading.elements else None)
        reading = Reading(plain) if plain else await self.reader.read(request)
        if reading.text in _ABOUT_THE_WAITING and reading.probability >= LEAST_TO_WITHDRAW:
            return Guidance([ToolCall(name=_ABOUT_THE_WAITING[reading.text], args={})])
        if not (statements := statements_of(reading.text)):
            return Guidance([], self._why_not(reading.text))
        if self.reader.may_ask and (objection := self._objection(reading, statements)):
            return Guidance([], objection)
        if statements[0].verb == "go_ahead":
            statements = self._supposed_before()
        calls = []
        for kind, part in groupby(statements, lambda each: each.kind):
            if kind == "study":
                calls += [await self._study(each) for each in part]
            else:
                calls += await on_worker(partial(self._calls, kind, [*part]))
        if self.reader.may_ask and (dropped := omission(statements, request)):
            return Guidance([], dropped)
        return Guidance(calls, reading=reading.text)

    def _objection(self, reading: Reading, statements: list[Statement]) -> Text | None:
        said, tools = self.request.reading, self.reader.tools
        kinds = {each.kind for each in statements}
        if "command" in kinds and said.deferral:
            return prompts.not_scheduled(said.deferral)
        studies = [tools[each.verb] for each in statements if each.kind == "study"]
        is_supposed = said.terms & {"if", "event", "full"} or said.figures
        supposes = "what-if" in kinds and bool(is_supposed)
        if not kinds & {"command", "report"} and (
            limit := beyond_the_model(said, studies, supposes=supposes)
        ):
            return limit
        acts = bool(kinds & {"command", "report"}) or any(tool.is_planner for tool in studies)
        return doubt(reading, statements, said, acts)

    def _calls(self, kind: str, statements: list[Statement]) -> list[ToolCall]:
        grid, terms = self.request.grid, self.request.reading.terms
        if kind in ("command", "report"):
            return command_calls(statements, grid, terms, self.request.reason)
        if kind == "what-if":
            return what_if_calls(statements, grid, terms)
        asked = with_the_whole(statements) if "share" in terms else statements
        return [call for each in asked for call in question_calls(each, grid, terms)]

    def _supposed_before(self) -> list[Statement]:
        """Returns the what-if of the turn before as commands, which are read back like any."""
        supposed = [s for s in statements_of(self.request.thread.reading) if s.verb not in ASKING]
        for each in supposed:
            each.kind = "command"
        return supposed

    async def _study(self, study: Statement) -> ToolCall:
        """Returns a study's call, and notes in the statement what it took from the request."""
        tool, said = self.reader.tools[study.verb], self.request.reading
        call = await self._filled(tool, {k: _typed(tool, k, v) for k, v in study.options.items()})
        takes_all = not tool.is_built_in or "query" in slots(tool).values()
        written = json.dumps(call["args"])
        heeded = takes_all or tool.name == "relieve_violations"
        study.elements = [ref for ref in said.elements if heeded or f'"{ref}"' in written]
        taken = (figures_for(tool, name, said).get(value) for name, value in _numbers(call["args"]))
        study.figures = said.figures if takes_all else [figure for figure in taken if figure]
        return call

    async def _filled(self, tool: Tool, fixed: Mapping[str, Any]) -> ToolCall:
        """Fills a tool's arguments from the request. The model is asked only for a choice."""
        said = self.request.reading
        schemas = argument_schemas(tool, fixed, said, self.request.elements)
        if slot := missing_slot(tool, schemas):
            raise InputError(prompts.question_for(slot))
        if all(len(schema.get("enum", ())) == 1 for schema in schemas.values()):
            return ToolCall(name=tool.name, args={n: s["enum"][0] for n, s in schemas.items()})
        asked, offered = [HumanMessage(said.canonical)], function_schema(tool, schemas)
        arguments = await self.reader.reasoner.choose(asked, offered)
        if any(arguments.get(n) not in s["enum"] for n, s in schemas.items() if "enum" in s):
            raise InputError(prompts.question_for(None))
        return ToolCall(name=tool.name, args={n: v for n, v in arguments.items() if n in schemas})

    def _why_not(self, reading: str) -> Text:
        said = self.request.reading
        if said.deferral and (
            reading == "later" or (reading == "unclear" and said.terms & ACTIONS)
        ):
            return prompts.not_scheduled(said.deferral)
        is_forbidden = "negation" in said.terms and said.terms & ACTIONS and said.elements
        if reading in ("later", "remark") or (is_forbidden and reading != "cannot"):
            return Text("I did not take that for an order to act now, so nothing was proposed.")
        if (
            limit := beyond_the_model(said)
            if reading == "cannot" or "unknowable" in said.terms
            else None
        ):
            return limit
        if reading == "cannot":
            return Text(
                "The model of the grid does not hold that. It has the present power flow and the "
                "equipment's electrical data."
            )
        if said.terms & {"raise", "lower"} and self.request.elements and not said.figures:
            return prompts.question_for("figure")
        lacks_an_element = said.terms & ACTIONS and (said.terms & TABLES.keys() or said.refers_back)
        return prompts.question_for("element" if lacks_an_element and not said.elements else None)


def _typed(tool: Tool, name: str, written: str) -> Any:
    """Returns an option of a reading as its tool takes it."""
    with suppress(ValueError):
        return json.loads(written)
    is_a_list = "items" in json.dumps(tool.arguments.model_json_schema()["properties"][name])
    return [written] if is_a_list else written


def _numbers(arguments: Mapping[str, Any]) -> list[tuple[str, float]]:
    return [(name, value) for name, value in arguments.items() if isinstance(value, int | float)]
