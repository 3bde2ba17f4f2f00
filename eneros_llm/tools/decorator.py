"""`@tool`, which makes a `Tool` of a typed function."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, get_type_hints, overload

from pydantic import BaseModel, ConfigDict, create_model

from eneros_llm.domain import InputError, checked
from eneros_llm.tools.context import ToolContext
from eneros_llm.tools.registry import Invocable, Tool


@overload
def tool(function: Callable[..., BaseModel], /) -> Tool: ...
@overload
def tool(function: Invocable, /) -> Tool: ...
@overload
def tool(*, examples: Iterable[str]) -> Callable[[Callable[..., BaseModel]], Tool]: ...
@checked
def tool(
    function: Callable[..., BaseModel] | Invocable | None = None, /, *, examples: Iterable[str] = ()
) -> Any:
    """Make a tool of `def name(ctx: ToolContext, argument: type, ...) -> PydanticModel`.

    The docstring describes it to people and to models. One that returns a `Plan` is a planner.

    Args:
        function: A plain function with a docstring, and a type on each argument and on its result.
            A LangChain tool or a compiled graph is taken too.
        examples: Requests that the tool answers, which guide a small model to it.

    Raises:
        InputError: The function is async, or lacks its docstring, its `ctx` or a type.
    """
    if function is None:
        said = (examples,) if isinstance(examples, str) else tuple(examples)
        return lambda function: replace(tool(function), examples=said)
    if isinstance(function, Invocable):
        return Tool.of(function)
    name, description = function.__name__, inspect.getdoc(function)
    hints = get_type_hints(function, include_extras=True)
    parameters = list(inspect.signature(function).parameters.values())
    result = hints.get("return")
    if inspect.iscoroutinefunction(function):
        raise InputError("The tool {name} must be a plain function. Remove `async`.", name=name)
    if not description:
        raise InputError("The tool {name} needs a docstring that says what it does.", name=name)
    if not parameters or hints.get(parameters[0].name, ToolContext) is not ToolContext:
        raise InputError(
            "The tool {name} needs `ctx: ToolContext` as its first parameter.", name=name
        )
    if not (inspect.isclass(result) and issubclass(result, BaseModel)):
        raise InputError(
            "The tool {name} needs a pydantic model as its return annotation.", name=name
        )
    fields: dict[str, Any] = {}
    for parameter in parameters[1:]:
        if parameter.name not in hints:
            raise InputError(
                "The tool {name} needs a type annotation on {key!r}.", name=name, key=parameter.name
            )
        default = ... if parameter.default is parameter.empty else parameter.default
        fields[parameter.name] = hints[parameter.name], default
    config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)
    # A type that pydantic cannot take is an error at once in a user's tool.
    config["defer_build"] = function.__module__.startswith(f"{__package__}.builtin.")
    return Tool(
        name, description, create_model(name, __config__=config, **fields), result, function
    )
