"""Runs a tool call that a model wrote, if its ids and figures are ones that it was given."""

import json
import logging
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

from eneros_llm.domain import (
    ENGLISH_ONLY,
    KIND_NAMES,
    EnerosError,
    InputError,
    LedgerLostError,
    Proposal,
    Ref,
    ToolError,
)
from eneros_llm.i18n import Text, render, term
from eneros_llm.reasoning.attempts import elements_named
from eneros_llm.reasoning.command_checks import is_own_words, objection
from eneros_llm.reasoning.request.measures import figures_for
from eneros_llm.reasoning.request.prompts import NOT_UNDERSTOOD, question_for
from eneros_llm.reasoning.request.request import OperatorRequest
from eneros_llm.reasoning.request.slots import elements_in, slots
from eneros_llm.tools import Plan, Tool, ToolContext
from eneros_llm.tools.builtin import is_command
from eneros_llm.tools.builtin.analysis.what_if import SIMULATED_BY
from eneros_llm.tools.builtin.inspection.queries import QueryResult

log = logging.getLogger(__name__)

MAX_RESULT_CHARACTERS = 4000
_PAGE_SIZES = (50, 25, 12, 6, 3, 1, 0)
_MOST_SHOWN = 120


@dataclass(frozen=True)
class Observation:
    """The result of one call, as it is told to the model and to the operator."""

    for_model: str
    for_operator: str
    succeeded: bool = False
    is_question: bool = False
    """The operator must say more. The model does not get another guess."""
    proposal: Proposal | None = None
    reason: str = ""
    failure: str = ""
    """Why a planner holds that its plan does not do the job."""
    subject: list[Ref] = field(default_factory=list)
    """What a follow-up's "it" would mean."""
    shown: list[Ref] = field(default_factory=list)
    result: BaseModel | None = None


def run_tool_call(
    ctx: ToolContext,
    tool: Tool,
    arguments: dict[str, Any],
    request: OperatorRequest,
    found_by: Mapping[str, str] | None,
    *,
    in_chat: bool,
) -> Observation:
    """Runs the call, and in chat holds what it proposes to the request's words.

    `found_by` has the elements that earlier results showed. None lifts the check on ids.
    """
    arguments, offset = split_offset(tool, arguments)
    try:
        parsed = tool.parse(arguments)
    except InputError as error:
        return Observation(f"Error: {error}", NOT_UNDERSTOOD)
    named, reason = [*elements_in(parsed)], parsed.get("reason", "") if is_command(tool) else ""
    unnamed = [] if found_by is None else _unnamed(tool, named, request)
    if found_by is not None and (
        question := _ask_if_invented(tool, parsed, request, unnamed, found_by)
    ):
        return Observation(question, question, is_question=True)
    if in_chat and not is_own_words(reason, request):
        mend = "Error: copy the reason from the request word for word, or leave it out."
        return Observation(mend, Text("What reason should be recorded?"))
    try:
        result = tool(ctx, **arguments)
    except LedgerLostError:  # the step is taken again when the run goes on
        raise
    except ToolError as error:
        log.info("The tool %s failed", tool.name, exc_info=True)
        said = Text("The tool {name} failed. `eneros tool {name}` shows why.", name=tool.name)
        return Observation(f"Error: {error}", said)
    except EnerosError as error:
        return Observation(f"Error: {error}", term("tool error", "{error}", error=error))
    proposal = result.proposal if isinstance(result, Plan) and result.proposal.actions() else None
    if proposal and in_chat and (why := objection(request.reading, proposal, named)):
        return Observation(why, why, is_question=True)
    if proposal and found_by and unnamed:
        finds = tuple((ref, found_by[str(ref)]) for ref in unnamed)
        proposal = proposal.model_copy(update={"unnamed": finds})
    for_model = bounded_json(result, offset, is_paged=pages_itself(tool))
    elements = list(dict.fromkeys([*elements_in(result), *_rows(result)]))
    is_ranked = parsed.get("order_by") and parsed.get("limit")
    return Observation(
        for_model=for_model,
        for_operator=_summary(result),
        succeeded=True,
        result=result,
        proposal=proposal,
        reason=reason.strip(),
        failure=(isinstance(result, Plan) and result.failure) or "",
        subject=elements[:1] if is_ranked else named or (elements if len(elements) == 1 else []),
        shown=[
            *dict.fromkeys([*elements[:_MOST_SHOWN], *({*elements} & {*elements_named(for_model)})])
        ],
    )


def split_offset(tool: Tool, arguments: dict[str, Any]) -> tuple[dict[str, Any], int]:
    """Returns the tool's own arguments, and where the page that the model asks for starts."""
    offset = arguments.get("offset")
    if not (pages_itself(tool) or tool.is_planner):
        arguments = {name: value for name, value in arguments.items() if name != "offset"}
    return arguments, max(offset, 0) if isinstance(offset, int) else 0


def bounded_json(result: BaseModel, offset: int = 0, *, is_paged: bool = False) -> str:
    """Writes a result as JSON of a bounded size. A list that is cut says where it goes on.

    Its lists start at `offset`, where they do so already if it `is_paged`.
    """
    fields = result.model_dump(mode="json", exclude={"summary_zh"}, context=ENGLISH_ONLY)
    if isinstance(result, Plan):  # what a plan does not declare only lengthens the prompt
        fields["proposal"] = result.proposal.model_dump(
            mode="json", exclude_defaults=True, context=ENGLISH_ONLY
        )
        fields = {k: v for k, v in fields.items() if v or k not in Plan.model_fields}
    if not is_paged:
        fields = {k: v[offset:] if isinstance(v, list) else v for k, v in fields.items()}
    goes_on = None if isinstance(result, Plan) else offset
    for most in _PAGE_SIZES:
        cut = {key: _truncate(value, most, goes_on) for key, value in fields.items()}
        if len(text := json.dumps(cut, ensure_ascii=False)) <= MAX_RESULT_CHARACTERS:
            return text
    return json.dumps(_truncate({"summary": _summary(result)}, 0), ensure_ascii=False)


def _rows(result: BaseModel) -> list[Ref]:
    """Returns the elements of a query's rows, which hold their ids as text."""
    rows = result.rows if isinstance(result, QueryResult) else ()
    return [Ref.parse(row["element"]) for row in rows if row.get("element")]


def is_foreign(tool: Tool) -> bool:
    """Tells whether a tool is a LangChain tool or a graph, which checks its own arguments."""
    return tool.arguments.model_config.get("extra") == "allow"


def pages_itself(tool: Tool) -> bool:
    fields = tool.arguments.model_json_schema()["properties"] if is_foreign(tool) else None
    return "offset" in (fields or tool.arguments.model_fields)


def _summary(result: BaseModel) -> Text:
    """Returns a result's `summary` with its `summary_zh`, or its JSON if it has no summary."""
    said = str(getattr(result, "summary", "") or result.model_dump_json(context=ENGLISH_ONLY))
    chinese = getattr(result, "summary_zh", "") or render(said, "zh")
    if chinese == said:
        chinese = term("tool result", "{result}", result=said).zh
    return Text.pair(said[:MAX_RESULT_CHARACTERS], chinese[:MAX_RESULT_CHARACTERS])


def _truncate(value: Any, most: int, offset: int | None = None) -> Any:
    if isinstance(value, dict):
        return {key: _truncate(item, most) for key, item in value.items()}
    if isinstance(value, list):
        how = "" if offset is None or not most else f": call again with offset={offset + most}"
        more = [f"and {len(value) - most} more{how}"] if len(value) > most else []
        return [*(_truncate(item, most) for item in value[:most]), *more]
    if isinstance(value, float):
        return round(value, 6)
    return value[: MAX_RESULT_CHARACTERS // 2] if isinstance(value, str) else value


def _unnamed(tool: Tool, elements: list[Ref], request: OperatorRequest) -> list[Ref]:
    """Returns those of a call's elements that the operator neither named nor pointed at."""
    confirmed = request.confirmed["args"].values() if request.confirmed else ()
    nicknamed = {
        str(each) for value in confirmed for each in (value if isinstance(value, list) else [value])
    }
    given = {*request.elements, *request.bare_ids}
    last_tool = (request.thread.last_call or {}).get("name", "")
    if not tool.is_planner or SIMULATED_BY.get(tool.name) == last_tool:
        given |= {*request.thread.focus}
    return [r for r in dict.fromkeys(elements) if r not in given and str(r) not in nicknamed]


def _ask_if_invented(
    tool: Tool,
    arguments: dict[str, Any],
    request: OperatorRequest,
    unnamed: list[Ref],
    found: Collection[str],
) -> str | None:
    """Returns a question, if the call has an id or a figure with no source.

    An id that a result held as a `Ref` has one. An id in a result's text has none, since that text
    can come from a file. A command's figures must be the operator's.
    """
    if ref := next((ref for ref in unnamed if str(ref) not in found), None):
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
            return question_for("figure")
    return None
