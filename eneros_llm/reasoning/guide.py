"""Leads a small model to one tool call.

Left to itself, such a model turns "is switch 14 open?" into a command. So it is shown the nearest
example requests, and its grammar holds only their tools and the request's own ids and figures.
"""

import asyncio
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage

from eneros_llm.memory import Embedder
from eneros_llm.reasoning.models import Reasoner
from eneros_llm.reasoning.request import Request, ToolCall
from eneros_llm.reasoning.shortlist import Example, Intent, Ranked, shortlist
from eneros_llm.reasoning.slots import Slot, slots
from eneros_llm.tools import Reading, Tool, read

ASK = "ask_operator"
_AGAIN = "same_again"
_SURE_ENOUGH = 0.12
_CLOSE_BEHIND = 0.1
_NEARLY_NEAREST = 0.7
_MOST_CHOICES = 3
_PROMPT = "Turn each request of a power grid's operator into one tool call."


async def choose_call(
    request: Request,
    tools: Mapping[str, Tool],
    reasoner: Reasoner,
    embedder: Embedder,
    *,
    may_ask: bool,
) -> ToolCall:
    """The call that the request means. With `may_ask`, that can be a question for the operator."""
    if request.confirmed and request.confirmed["name"] in tools:
        choices = [Ranked(Intent.of(request.confirmed["name"], request.confirmed["args"]), 1, [])]
    elif request.reading.is_only_mentions:
        return _again(request, tools, repeat=False)
    else:
        choices = await asyncio.to_thread(_choices, request, tools, embedder, may_ask)
    if not choices:
        return ToolCall(name=ASK, args={})
    best = choices[0].intent
    if best.tool == _AGAIN:
        return _again(request, tools)
    if best.tool == ASK:
        return ToolCall(name=ASK, args={})
    if missing := _missing(tools[best.tool], best, request):
        return ToolCall(name=ASK, args={"missing": missing})
    choices = [
        c
        for c in choices
        if c.intent.tool in tools and not _missing(tools[c.intent.tool], c.intent, request)
    ]
    schemas = _schemas([choice.intent for choice in choices], tools, request)
    messages = [
        SystemMessage(_PROMPT),
        *_shots(choices, tools),
        HumanMessage(request.reading.canonical),
    ]
    reply = await reasoner.reply(messages, schemas, must_call=True)
    calls = [ToolCall(name=call["name"], args=call["args"]) for call in reply.tool_calls]
    return calls[0] if calls else ToolCall(name=ASK, args={})


def _choices(
    request: Request, tools: Mapping[str, Tool], embedder: Embedder, may_ask: bool
) -> list[Ranked]:
    own = [example for tool in tools.values() for example in _own_examples(tool)]
    own += [
        Example(text, Intent.of(call["name"], call["args"]))
        for text, call in request.phrasings.items()
        # One that stands for an element by a nickname is used only word for word.
        if ":" not in "".join(map(str, call["args"].values()))
    ]
    offered = {*tools, *((ASK, _AGAIN) if may_ask else ())}
    ranked = shortlist(embedder, tuple(own)).rank(request.reading.masked)
    fitting = [
        r
        for r in ranked
        if r.intent.tool in offered and _has_room(tools.get(r.intent.tool), request)
    ]
    # A site's own tool has few examples, so its score runs low. Its name or its nearness counts.
    words = set(re.findall(r"[^\W_]+", request.reading.text))
    rare = [r for r in fitting if r.intent.tool in tools and not tools[r.intent.tool].is_built_in]
    if named := [r for r in rare if set(r.intent.tool.lower().split("_")) <= words]:
        return named[:1]
    if nearest := [r for r in rare if r.nearness == 1]:
        return nearest
    if not fitting or (may_ask and fitting[0].score < _SURE_ENOUGH):
        return []
    close = [r for r in fitting[:_MOST_CHOICES] if r.score >= fitting[0].score - _CLOSE_BEHIND]
    return close + [r for r in rare if r.nearness > _NEARLY_NEAREST and r not in close][:1]


def _own_examples(tool: Tool) -> Iterator[Example]:
    if not tool.is_built_in:
        for text in (*tool.examples, tool.name.replace("_", " "), tool.description.split("\n")[0]):
            yield Example(text, Intent(tool.name))


def _has_room(tool: Tool | None, request: Request) -> bool:
    """A request that names an element is not answered by a built-in tool that would ignore it."""
    if not (tool and request.reading.elements) or not tool.is_built_in:
        return True
    return bool({"element", "elements", "query"} & set(slots(tool).values()))


def _missing(tool: Tool, intent: Intent, request: Request) -> Slot | None:
    schema = _narrowed(tool, intent, request.reading, _elements(request))
    required = (name for name, field in tool.arguments.model_fields.items() if field.is_required())
    return next((slots(tool)[name] for name in required if name not in schema), None)


def _elements(request: Request) -> list[str]:
    return [str(ref) for ref in request.elements]


def _narrowed(tool: Tool, intent: Intent, reading: Reading, elements: list[str]) -> dict[str, Any]:
    """Each argument's schema, cut down to what the request offers for it, if anything."""
    fixed, figures = json.loads(intent.fixed), reading.figures
    whole = tool.arguments.model_json_schema()["properties"]
    narrowed: dict[str, Any] = {}
    for name, slot in slots(tool).items():
        required = tool.arguments.model_fields[name].is_required()
        offers: list[Any] = []
        if slot == "unit" and (units := [figure.unit for figure in figures if figure.unit]):
            offers = list(units)
        elif name in fixed:
            place = int(fixed[name][1:]) if str(fixed[name]).startswith("$") else 0
            offers = elements[place - 1 : place] if place else [fixed[name]]
        elif slot in ("element", "elements") and (required or reading.elements):
            offers = [*elements] if slot == "element" else [elements] * bool(elements)
        elif slot == "figure" and ("query" not in slots(tool).values()):
            ids = [] if tool.is_built_in else [ref.index for ref in reading.elements]
            offers = [int(f.value) if f.value.is_integer() else f.value for f in figures] + ids
        elif slot == "query":
            offers = [reading.text]
        elif slot == "other" and required:
            narrowed[name] = whole[name]
        if offers:
            narrowed[name] = {"enum": offers}
    return narrowed


def _schemas(
    intents: list[Intent], tools: Mapping[str, Tool], request: Request
) -> list[dict[str, Any]]:
    """One function for each tool, which takes any of its shortlisted forms."""
    forms: dict[str, list[dict[str, Any]]] = {}
    for intent in intents:
        properties = _narrowed(tools[intent.tool], intent, request.reading, _elements(request))
        form = {
            "type": "object",
            "properties": properties,
            "required": [*properties],
            "additionalProperties": False,
        }
        forms.setdefault(intent.tool, []).append(form)
    return [
        {
            "name": name,
            "description": ""
            if tools[name].is_built_in
            else tools[name].description.split("\n")[0],
            "parameters": {
                **(own[0] if len(own) == 1 else {"type": "object", "anyOf": own}),
                "$defs": tools[name].arguments.model_json_schema().get("$defs", {}),
            },
        }
        for name, own in forms.items()
    ]


def _shots(choices: list[Ranked], tools: Mapping[str, Tool]) -> Iterator[BaseMessage]:
    """Each choice's nearest example, the likeliest last, where a small model heeds it most."""
    for intent, _, nearest, _ in reversed(choices):
        for reading in map(read, nearest[:1]):
            offers = _narrowed(tools[intent.tool], intent, reading, [*map(str, reading.elements)])
            arguments = {
                name: offer["enum"][0] for name, offer in offers.items() if "enum" in offer
            }
            yield HumanMessage(reading.canonical)
            yield AIMessage(
                "", tool_calls=[{"name": intent.tool, "args": arguments, "id": "example"}]
            )


def _again(request: Request, tools: Mapping[str, Tool], *, repeat: bool = True) -> ToolCall:
    """The last call, on the elements or with the figure that are named now."""
    last, figures = request.thread.last_call if repeat else None, request.reading.figures
    tool = tools.get(last["name"]) if last else None
    own = slots(tool) if tool else {}
    takes_figure = "figure" in own.values() and "query" not in own.values()
    named = request.reading.elements or ([] if takes_figure else request.bare_ids)
    places = [name for name, slot in own.items() if slot in ("element", "elements")]
    if last and (len(places) == 1 if named else takes_figure and figures):
        arguments = dict(last["args"])
        for name, slot in own.items():
            if named and name in places:
                arguments[name] = str(named[0]) if slot == "element" else [*map(str, named)]
            elif figures and takes_figure and slot == "figure":
                arguments[name] = figures[0].value
            elif figures and figures[0].unit and slot == "unit":
                arguments[name] = figures[0].unit
        return ToolCall(name=last["name"], args=arguments)
    if named and "element_state" in tools:
        return ToolCall(name="element_state", args={"elements": [*map(str, named)]})
    return ToolCall(name=ASK, args={})


def as_phrasing(call: Mapping[str, Any], tool: Tool, reading: Reading) -> ToolCall | None:
    """A confirmed call, less what the same words will supply next time. None if they cannot."""
    named, figures = [str(ref) for ref in reading.elements], [f.value for f in reading.figures]
    fixed = {}
    for name, value in call["args"].items():
        slot = slots(tool).get(name)
        if slot == "element" and value in named:
            fixed[name] = f"${named.index(value) + 1}"
        elif slot in ("element", "elements") and named:
            if value != named:
                return None
        elif slot == "figure":
            if value is not None and value not in figures:
                return None
        else:
            fixed[name] = value
    return ToolCall(name=call["name"], args=fixed)
