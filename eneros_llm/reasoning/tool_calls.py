"""Runs a tool call that a model wrote, if its ids and figures are ones that it was given."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

from eneros_llm.domain import ENGLISH_ONLY, KIND_NAMES, EnerosError, LedgerLostError, Proposal, Ref
from eneros_llm.i18n import Text, render, term
from eneros_llm.reasoning.request.measures import figures_for
from eneros_llm.reasoning.request.request import OperatorRequest, ToolCall
from eneros_llm.reasoning.request.slots import elements_in, slots
from eneros_llm.tools import Plan, Tool, ToolContext
from eneros_llm.tools.builtin.analysis.what_if import SIMULATED_BY

MAX_RESULT_CHARACTERS = 4000
_MOST_ITEMS = 12


@dataclass(frozen=True)
class Observation:
    """The result of one call, as it is told to the model and to the operator."""

    for_model: str
    for_operator: str
    succeeded: bool = False
    is_question: bool = False
    """The operator must say more. The model does not get another guess."""
    proposal: Proposal | None = None
    subject: list[Ref] = field(default_factory=list)
    """What a follow-up's "it" would mean."""
    shown: list[Ref] = field(default_factory=list)


def run_tool_call(
    ctx: ToolContext,
    tool: Tool,
    arguments: dict[str, Any],
    request: OperatorRequest,
    seen: Collection[Ref] | None,
) -> Observation:
    """Runs the call. `seen` is what earlier results showed, and None lifts the check on ids."""
    try:
        parsed = tool.parse(arguments)
        if seen is not None and (question := _ask_if_invented(tool, parsed, request, seen)):
            return Observation(question, question, is_question=True)
        result = tool(ctx, **arguments)
    except LedgerLostError:  # the step is taken again when the run goes on
        raise
    except EnerosError as error:
        return Observation(f"Error: {error}", term("tool error", "{error}", error=error))
    proposal = result.proposal if isinstance(result, Plan) and result.proposal.actions() else None
    shown = list(dict.fromkeys(elements_in(result)))
    return Observation(
        for_model=bounded_json(result),
        for_operator=_summary(result),
        succeeded=True,
        proposal=proposal,
        subject=list(elements_in(parsed)) or (shown if len(shown) == 1 else []),
        shown=shown[: 10 * _MOST_ITEMS],
    )


def omits_named_element(
    calls: list[ToolCall], tools: Mapping[str, Tool], request: OperatorRequest
) -> bool:
    """Tells whether the commands act on one named element and omit another of its kind."""
    written = json.dumps([call["args"] for call in calls if tools[call["name"]].is_planner])
    used = [ref for ref in request.reading.elements if f'"{ref}"' in written]
    kinds = {ref.element for ref in used}
    return any(ref.element in kinds and ref not in used for ref in request.reading.elements)


def bounded_json(result: BaseModel) -> str:
    """Writes a result as JSON of a bounded size, whatever the size of the grid."""
    fields = result.model_dump(mode="json", exclude={"summary_zh"}, context=ENGLISH_ONLY)
    for most in (_MOST_ITEMS, 3, 0):
        text = json.dumps(_truncate(fields, most), ensure_ascii=False)
        if len(text) <= MAX_RESULT_CHARACTERS:
            return text
    return json.dumps(_truncate({"summary": _summary(result)}, 0), ensure_ascii=False)


def _summary(result: BaseModel) -> Text:
    """Returns a result's `summary` with its `summary_zh`, or its JSON if it has no summary."""
    said = str(getattr(result, "summary", "") or result.model_dump_json(context=ENGLISH_ONLY))
    chinese = getattr(result, "summary_zh", "") or render(said, "zh")
    if chinese == said:
        chinese = term("tool result", "{result}", result=said).zh
    return Text.pair(said[:MAX_RESULT_CHARACTERS], chinese[:MAX_RESULT_CHARACTERS])


def _truncate(value: Any, most: int) -> Any:
    if isinstance(value, dict):
        return {key: _truncate(item, most) for key, item in value.items()}
    if isinstance(value, list):
        more = [f"and {len(value) - most} more"] if len(value) > most else []
        return [*(_truncate(item, most) for item in value[:most]), *more]
    if isinstance(value, float):
        return round(value, 6)
    return value[: MAX_RESULT_CHARACTERS // 2] if isinstance(value, str) else value


def _ask_if_invented(
    tool: Tool, arguments: dict[str, Any], request: OperatorRequest, seen: Collection[Ref]
) -> str | None:
    """Returns a question, if the call has an id or a figure that the operator never gave.

    A query may follow up what a tool showed. A command may not: that text can come from a file.
    """
    confirmed = request.confirmed["args"].values() if request.confirmed else ()
    nicknamed = {
        str(each) for value in confirmed for each in (value if isinstance(value, list) else [value])
    }
    given = {*request.elements, *request.bare_ids}
    if not tool.is_planner:
        given |= {*seen, *request.thread.focus}
    elif SIMULATED_BY.get(tool.name) == (request.thread.last_call or {}).get("name", ""):
        given |= {*request.thread.focus}
    invented = (r for r in elements_in(arguments) if r not in given and str(r) not in nicknamed)
    if ref := next(invented, None):
        kind = KIND_NAMES.get(ref.element, ref.element)
        return Text("Which {kind} do you mean? Give its id or its name.", kind=kind)
    if not tool.is_planner:
        return None
    figures = {abs(figure.value) for figure in request.reading.figures}
    if "element" not in slots(tool).values():
        figures |= {ref.index for ref in request.reading.elements}
    repeated = (request.thread.last_call or {}).get("args", {})
    for name, slot in slots(tool).items():
        value, default = arguments[name], tool.arguments.model_fields[name].default
        one_notch = value == 1 and arguments.get("how") in ("up", "down")
        if slot != "figure" or one_notch or value in (default, repeated.get(name)):
            continue
        if abs(value) not in {*figures, *figures_for(tool, name, request.reading)}:
            return Text("What {argument} do you want? Give the figure.", argument=name)
    return None
