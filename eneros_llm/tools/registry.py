"""Typed tools: functions of a snapshot that answer a question or return a plan."""

import copy
import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, get_type_hints, overload

from pydantic import BaseModel, ConfigDict, create_model, field_validator

from eneros_llm.concurrency import give_way, holding, off_the_loop, open_folder
from eneros_llm.domain import (
    Bilingual,
    EnerosError,
    InputError,
    NotFoundError,
    Proposal,
    ScaledChange,
    Sentence,
    ToolError,
    cause_of,
    checked,
    suggest,
    validated,
)
from eneros_llm.grid import scaled_changes
from eneros_llm.tools.context import ToolContext as ToolContext
from eneros_llm.tools.paths import confined

if TYPE_CHECKING:
    from langchain_core.tools import BaseTool


class Plan(Bilingual):
    """The result of a planning tool. In a workflow its proposal goes to the gate."""

    summary: Sentence
    proposal: Proposal = Proposal()
    """May be given as a list of changes."""
    failure: Sentence | None = None
    """Why the step counts as failed, even once the proposal has been carried out."""
    scaled_changes: tuple[ScaledChange, ...] = ()
    """The changes whose value is not the power that flows. The tool need not fill it in."""

    @field_validator("proposal", mode="before")
    @classmethod
    def _from_changes(cls, given: Any) -> Any:
        return Proposal.of(given) if isinstance(given, list | tuple) else given


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    arguments: type[BaseModel]
    result: type[BaseModel]
    function: Callable[..., Any]
    examples: tuple[str, ...] = ()
    """Requests that it answers, which guide a small model to it."""

    @property
    def is_built_in(self) -> bool:
        return self.function.__module__.startswith(f"{__package__}.")

    @property
    def is_planner(self) -> bool:
        return issubclass(self.result, Plan)

    def parse(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        what = f"Arguments of {self.name}"
        return dict(validated(self.arguments, confined(self.arguments, arguments, what), what))

    def given(self, arguments: Mapping[str, Any]) -> Callable[[ToolContext], Any]:
        """The tool with arguments that the site's own code wrote, which may name any file."""
        with holding(open_folder, None):
            parsed = self.parse(arguments)
        return lambda ctx: off_the_loop(partial(self._run, ctx, copy.deepcopy(parsed)))

    def __call__(self, ctx: ToolContext, /, **arguments: Any) -> Any:
        return off_the_loop(partial(self._run, ctx, self.parse(arguments)))

    def _run(self, ctx: ToolContext, parsed: dict[str, Any]) -> Any:
        give_way()
        ctx._count_call()
        try:
            result = self.result.model_validate(self.function(ctx, **parsed))
            if isinstance(result, Plan) and result.proposal.changes:
                scaled = scaled_changes(ctx.snapshot, result.proposal.changes)
                return result.model_copy(update={"scaled_changes": scaled})
            return result
        except EnerosError:
            raise
        except Exception as error:
            raise ToolError(f"The tool {self.name} failed: {cause_of(error)}") from error

    def for_langchain(self, context: Callable[[], ToolContext]) -> "BaseTool":
        from langchain_core.tools import StructuredTool, ToolException

        def run(**arguments: Any) -> str:
            try:
                return str(self(context(), **arguments).model_dump_json())
            except EnerosError as error:
                raise ToolException(str(error)) from error

        return StructuredTool(
            name=self.name,
            description=self.description,
            args_schema=self.arguments.model_json_schema(),
            func=run,
            handle_tool_error=True,
        )


@overload
def tool(function: Callable[..., BaseModel], /) -> Tool: ...
@overload
def tool(*, examples: Iterable[str]) -> Callable[[Callable[..., BaseModel]], Tool]: ...
@checked
def tool(
    function: Callable[..., BaseModel] | None = None, /, *, examples: Iterable[str] = ()
) -> Any:
    """Make a tool of `def name(ctx: ToolContext, argument: type, ...) -> PydanticModel`.

    The docstring describes it to people and to models. One that returns a `Plan` is a planner.
    """
    if function is None:
        said = (examples,) if isinstance(examples, str) else tuple(examples)
        return lambda function: replace(tool(function), examples=said)
    name, description = function.__name__, inspect.getdoc(function)
    hints = get_type_hints(function, include_extras=True)
    parameters = list(inspect.signature(function).parameters.values())
    result = hints.get("return")
    if inspect.iscoroutinefunction(function):
        raise InputError(f"The tool {name} must be a plain function. Remove `async`.")
    if not description:
        raise InputError(f"The tool {name} needs a docstring that says what it does.")
    if not parameters or hints.get(parameters[0].name, ToolContext) is not ToolContext:
        raise InputError(f"The tool {name} needs `ctx: ToolContext` as its first parameter.")
    if not (inspect.isclass(result) and issubclass(result, BaseModel)):
        raise InputError(f"The tool {name} needs a pydantic model as its return annotation.")
    fields: dict[str, Any] = {}
    for parameter in parameters[1:]:
        if parameter.name not in hints:
            raise InputError(f"The tool {name} needs a type annotation on {parameter.name!r}.")
        default = ... if parameter.default is parameter.empty else parameter.default
        fields[parameter.name] = hints[parameter.name], default
    config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)
    return Tool(
        name, description, create_model(name, __config__=config, **fields), result, function
    )


class Toolbox:
    """A site's tools, by name."""

    def __init__(self, tools: Iterable[Tool]) -> None:
        self._tools: dict[str, Tool] = {}
        for each in tools:
            self.add(each)

    @checked
    def add(self, new: Tool) -> None:
        if not isinstance(new, Tool):
            raise InputError(f"{new!r:.60} is not a tool. Decorate the function with @tool.")
        if self._tools.setdefault(new.name, new) is not new:
            raise InputError(f"Two tools are called {new.name!r}. Rename one.")

    def __getitem__(self, name: str) -> Tool:
        if name not in self._tools:
            raise NotFoundError(
                f"No tool is called {name!r:.60}. {suggest(str(name), self._tools)} "
                "`eneros tools` lists them all. Your own go under [site] tools in eneros.toml."
            )
        return self._tools[name]

    def __contains__(self, name: object) -> bool:
        return name in self._tools

    def __iter__(self) -> Iterator[Tool]:
        return iter(self._tools.values())
