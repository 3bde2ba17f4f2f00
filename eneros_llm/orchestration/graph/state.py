"""Graph state. It is small, plain JSON, and the gateway believes none of it."""

import operator
from collections.abc import Mapping
from typing import Annotated, Any, Literal, NotRequired, cast

from langchain_core.messages import AnyMessage
from langgraph.channels import EphemeralValue
from langgraph.graph import MessagesState, add_messages
from pydantic import BaseModel, Field, create_model
from pydantic.json_schema import SkipJsonSchema
from typing_extensions import TypedDict

from eneros_llm.domain import RunStatus
from eneros_llm.i18n import chinese_beside, text_at
from eneros_llm.orchestration.flows.base import Result

Stage = Literal["step", "project", "approve", "execute", "done"]
_Ephemeral = Annotated[Any, EphemeralValue]
_Hidden = Annotated[Any, SkipJsonSchema(), EphemeralValue]


class StepState(TypedDict, total=False):
    """How far one step has come on its way through the gate."""

    next: Stage
    status: Literal["success", "failed", "rejected", "escalated"]
    summary: str
    summary_zh: str | None
    report: dict[str, Any]
    reasons: list[str]
    reasons_zh: list[str] | None
    proposal: dict[str, Any]
    permit: str
    backing_out: bool
    under_way: bool
    """Its proposal is the rest of one that has begun."""
    stranded: bool
    """It stopped in a state that may only be passed through, and could not back out."""
    reconsider: bool
    hand_to: str | None
    window: list[Any]
    """The last few items of the agent's short-term memory, for whoever watches the graph."""
    letters: list[str]
    """The messages that it published for other steps, packed."""
    lapses: int
    goes_on: bool
    since: int | None
    """The visit from which its permits make up its `verdict`. With None it is given no verdict."""
    verdict: dict[str, Any] | None
    draft: dict[str, Any] | None
    delegation: dict[str, Any] | None
    """The task whose result it waits for."""
    is_delegated: bool
    """It works for another member of its team, who answers for how that ends."""
    reply: dict[str, Any] | None
    is_past: bool
    """It belongs to an earlier round of a loop."""
    passed_on: bool
    """Its last node has run, so the steps after it have been woken."""


def _merged(steps: dict[str, StepState], updates: dict[str, StepState]) -> dict[str, StepState]:
    return steps | {name: steps.get(name, StepState()) | step for name, step in updates.items()}


class GraphOutput(TypedDict, total=False):
    run: str
    status: RunStatus
    path: Annotated[list[str], operator.add]
    steps: list[dict[str, Any]]
    reports: dict[str, dict[str, Any]]
    reasons: list[str]
    answer: str | None
    answered: bool


class ChatOutput(GraphOutput, total=False):
    messages: Annotated[list[AnyMessage], add_messages]


class GraphState(ChatOutput, total=False):
    # What a caller sends lasts for one step, so no agent and no later run on the thread sees it.
    fault: Annotated[Any, EphemeralValue]
    stuck: Annotated[Any, EphemeralValue]
    missing_indicators: Annotated[Any, EphemeralValue]
    wrong_indicators: Annotated[Any, EphemeralValue]
    parameters: Annotated[Any, EphemeralValue]
    input: dict[str, Any]
    lanes: Annotated[dict[str, StepState], _merged]
    """Each step's state, by its name."""
    waiting_turn: dict[str, Any] | None
    """The state of the conversation's turn that waited for an approval when this one began."""
    later_turn: dict[str, Any] | None
    """The run and the context of the latest turn that was answered while this one waited."""
    started_run: str | None
    """The run of the workflow that this turn started."""
    joined_as: str | None
    """For a seat's proposal inside a step, its place in that step's run."""


class GraphInput(BaseModel):
    """What befalls the simulated plant as the run begins."""

    fault: str | None = Field(None, description="A line, transformer or bus, such as line:161")
    stuck: list[str] = Field([], description="Switches that will not move, such as switch:12")
    missing_indicators: list[str] = Field([], description="Switches whose indicators stay silent")
    wrong_indicators: list[str] = Field([], description="Switches whose indicators read wrongly")


class ChatInput(MessagesState):
    parameters: NotRequired[dict[str, Any]]


def input_schema(inputs: type[BaseModel] | None) -> type[BaseModel]:
    """Returns the form that Studio shows: the plant's scenario and the flow's `parameters`."""
    if inputs and not inputs.model_fields:
        return GraphInput
    parameters: Any = (inputs or dict[str, Any], Field(None, description="What ctx.input holds"))
    beside: dict[str, Any] = dict.fromkeys(top_level_keys(inputs), (_Hidden, None))
    return create_model("Input", __base__=GraphInput, parameters=parameters, **beside)


def input_keys(inputs: type[BaseModel]) -> list[str]:
    return [field.alias or name for name, field in inputs.model_fields.items()]


def top_level_keys(inputs: type[BaseModel] | None) -> list[str]:
    """Returns the inputs that may also stand beside `parameters`, as they do in `site.run`.

    LangGraph drops a key that it does not know, and the run would go on with the default.
    """
    names = input_keys(inputs) if inputs else []
    return [n for n in names if n not in GraphState.__annotations__ and not n.startswith("_")]


def begin_schema(inputs: type[BaseModel] | None) -> Any:
    """Returns the schema that `begin` reads: the state, and the inputs beside `parameters`."""
    loose = dict.fromkeys(top_level_keys(inputs), _Ephemeral)
    return cast(Any, TypedDict)("Opening", GraphState.__annotations__ | loose, total=False)


def results(state: GraphState) -> dict[str, Result]:
    """Returns how each finished step of this round ended, but for a team's specialists."""
    return {
        name: "success" if step["status"] == "escalated" else step["status"]
        for name, step in state.get("lanes", {}).items()
        if step.get("next") == "done" and "status" in step
        if not (step.get("is_past") or step.get("delegation") or step.get("is_delegated"))
    }


def reports(state: GraphState) -> dict[str, dict[str, Any]]:
    def added(step: Mapping[str, Any]) -> dict[str, Any]:
        return {key: step[key] for key in ("verdict", "draft", "reply", "is_past") if step.get(key)}

    steps = state.get("lanes", {}).items()
    return {name: step.get("report", {}) | added(step) | outcome_of(step) for name, step in steps}


def public_reports(state: GraphState) -> dict[str, dict[str, Any]]:
    """Returns the reports without what steps pass only to each other."""
    return {
        name: {key: value for key, value in report.items() if not key.startswith("_")}
        for name, report in reports(state).items()
    }


def reasons(state: GraphState) -> list[str]:
    """Returns the steps' reasons, but for those of earlier rounds and those that a lead retells."""
    return [
        why
        for step in state.get("lanes", {}).values()
        if step.get("stranded") or not (step.get("is_past") or _is_retold(step))
        for why in text_at(step, "reasons", [])
    ]


def _is_retold(step: StepState) -> bool:
    return step.get("is_delegated", False) and step.get("status") in ("failed", "rejected")


def outcome_of(step: Mapping[str, Any]) -> dict[str, Any]:
    """Returns a step's status, summary and reasons, with their Chinese in them and beside them."""
    said = {key: text_at(step, key, None) for key in ("status", "summary", "reasons")}
    return said | chinese_beside(said)


def storable(step: StepState) -> StepState:
    """Readies an update for checkpoints, and clears the Chinese of the words that it replaces."""
    cleared = {f"{key}_zh": None for key in ("summary", "reasons") if key in step}
    return cast(StepState, {**step, **cleared, **chinese_beside(step)})
