"""The functions by which an LLM agent keeps a case, delegates and gives a typed answer."""

import json
import re
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, TypeVar

from pydantic import BaseModel

from eneros_llm.agents.context import AgentContext, Specialist
from eneros_llm.concurrency import on_worker
from eneros_llm.domain import Delegation, InputError, plain, suggest, validated
from eneros_llm.reasoning import (
    MAX_REQUEST_CHARACTERS,
    AgentTurn,
    Function,
    store_case,
    ungrounded_figures,
)

Model = TypeVar("Model", bound=BaseModel)

_HAS_A_UNIT = re.compile(r"(^|_)([mk](w|wh|var|va)|pu|percent|kv|ka)$")


def storing(ctx: AgentContext, turn: AgentTurn) -> Function:
    async def run(given: dict[str, Any]) -> str:
        text = _text(given, "text")
        _require_sources(text, turn)
        await on_worker(partial(store_case, ctx.memory, text, "case"))
        return "Stored."

    about = "Keep what you have learnt, so that you are reminded of it in a similar case."
    return Function("store_case", about, _object(text={"type": "string"}), run)


def delegating(turn: AgentTurn, specialists: Mapping[str, Specialist]) -> Function:
    async def run(given: dict[str, Any]) -> Delegation:
        to, task = require_among(given.get("agent"), specialists), _text(given, "task")
        is_sourced = not ungrounded_figures(task, turn.sources())
        return Delegation(to=to, task=task, is_sourced=is_sourced)

    whose = " ".join(f"{name}: {each.role}" for name, each in specialists.items())
    about = f"Give one of your specialists a task in full words, and get its result. {whose}"
    agent = {"type": "string", "enum": [*specialists]}
    schema = _object(agent=agent, task={"type": "string"})
    return Function("delegate", about, schema, run, informs=True)


def responding(turn: AgentTurn, form: type[BaseModel]) -> Function:
    """Returns the function that takes the agent's `response_format`, and ends its work."""

    async def run(given: dict[str, Any]) -> str:
        response = read_typed(form, given, turn)
        if turn.plans or any(each.name != form.__name__ for each in turn.all_owed):
            raise InputError("Give the final answer last, in a reply of its own.")
        turn.notes.structured_response = fields = plain(response.model_dump(mode="json"))
        turn.notes.answer = "\n".join(f"{name}: {_shown(each)}" for name, each in fields.items())
        return "Noted."

    about = f"Give your final answer. {description_of(form)}".strip()
    return Function(form.__name__, about, schema_of(form), run, is_required=True)


def _shown(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def read_typed(kind: type[Model], given: Mapping[str, Any], turn: AgentTurn) -> Model:
    """Validates what a model wrote. Its texts, and its fields with a unit, need sources."""
    made = validated(kind, given, kind.__name__)
    _require_sources(
        " ; ".join(_claims("", made.model_dump(mode="json", exclude_unset=True))), turn
    )
    return made


def _claims(name: str, value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _claims(str(key), each)
    elif isinstance(value, list):
        for each in value:
            yield from _claims(name, each)
    elif isinstance(value, str):
        yield value
    elif value and not isinstance(value, bool) and _HAS_A_UNIT.search(name):
        yield f"{value:.10g} {name.rpartition('_')[2]}"


def _require_sources(text: str, turn: AgentTurn) -> None:
    if figures := ungrounded_figures(text, turn.sources()):
        raise InputError(
            "No tool's result has these figures: {figures}. Look them up, or leave them out.",
            figures=", ".join(figures[:10]),
        )


def require_among(name: object, agents: Mapping[str, Any]) -> str:
    if not isinstance(name, str) or name not in agents:
        hint = suggest(str(name), agents)
        raise InputError("No agent called {name!r:.60} can be asked. {hint}", name=name, hint=hint)
    return name


def description_of(kind: type[BaseModel]) -> str:
    return " ".join((vars(kind).get("__doc__") or "").split())


def schema_of(kind: type[BaseModel]) -> dict[str, Any]:
    schema = kind.model_json_schema()
    return {key: value for key, value in schema.items() if key not in ("title", "description")}


def _text(given: Mapping[str, Any], key: str) -> str:
    text = given.get(key)
    if not (isinstance(text, str) and 0 < len(text.strip()) <= MAX_REQUEST_CHARACTERS):
        raise InputError(
            "`{key}` takes words, up to {most} characters.", key=key, most=MAX_REQUEST_CHARACTERS
        )
    return text.strip().encode(errors="replace").decode()


def _object(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": [*properties]}
