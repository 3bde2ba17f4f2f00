"""Typed tools: functions of a snapshot that answer a question or return a plan."""

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

from pydantic import BaseModel

from eneros_llm.concurrency import (
    allowed_folder,
    context_value,
    current_caller,
    on_worker_sync,
    preemption_point,
)
from eneros_llm.domain import (
    ENGLISH_ONLY,
    EnerosError,
    InputError,
    NotFoundError,
    ToolError,
    cause_of,
    checked,
    suggest,
    validated,
)
from eneros_llm.grid import Snapshot, scaled_changes
from eneros_llm.i18n import Text
from eneros_llm.tools.from_langchain import (
    is_compiled_graph,
    is_langchain_tool,
    parts_of_graph,
    parts_of_tool,
)
from eneros_llm.tools.paths import confine_paths
from eneros_llm.tools.reports import Plan

if TYPE_CHECKING:
    from langchain_core.tools import BaseTool

in_tool: ContextVar[bool] = ContextVar("in_tool", default=False)


@runtime_checkable
class Invocable(Protocol):
    """A LangChain tool or a compiled graph, named so that neither library has to be imported."""

    def invoke(self, input: Any, /) -> Any: ...


class Context(Protocol):
    """What a call needs of the `ToolContext` that it passes on to the tool's function."""

    @property
    def snapshot(self) -> Snapshot: ...
    def count_call(self) -> None: ...


@dataclass(frozen=True)
class Tool:
    """A function of a snapshot, with the models of its arguments and of its result."""

    name: str
    description: str
    arguments: type[BaseModel]
    result: type[BaseModel]
    function: Callable[..., Any]
    examples: tuple[str, ...] = ()
    """Requests that it answers, which guide a small model to it."""

    @classmethod
    def of(cls, given: object) -> "Tool":
        """Returns a tool of ours as it is, or makes one of a LangChain tool or a graph."""
        if is_langchain_tool(given):
            return cls(*parts_of_tool(given))
        if is_compiled_graph(given):
            return cls(*parts_of_graph(given))
        if not isinstance(given, Tool):
            raise InputError(
                "{given!r:.60} is not a tool. Decorate the function with @tool.", given=given
            )
        return given

    @property
    def headline(self) -> str:
        return self.description.partition("\n")[0]

    @property
    def is_built_in(self) -> bool:
        return self.function.__module__.startswith(f"{__package__}.builtin.")

    @property
    def is_planner(self) -> bool:
        return issubclass(self.result, Plan)

    def parse(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        what = Text("Arguments of {tool}", tool=self.name)
        given = confine_paths(self.arguments, arguments, what)
        return dict(validated(self.arguments, given, what, ENGLISH_ONLY))

    def bind(self, arguments: Mapping[str, Any]) -> Callable[[Context], Any]:
        """Binds arguments that the site's own code wrote, which may therefore name any file."""
        with context_value(allowed_folder, None):
            parsed = self.parse(arguments)
        return lambda ctx: on_worker_sync(partial(self._run, ctx, copy.deepcopy(parsed)))

    def __call__(self, ctx: Context, /, **arguments: Any) -> Any:
        return on_worker_sync(partial(self._run, ctx, self.parse(arguments)))

    def _run(self, ctx: Context, parsed: dict[str, Any]) -> Any:
        preemption_point()
        ctx.count_call()
        try:
            with context_value(in_tool, True):
                result = self.result.model_validate(self.function(ctx, **parsed))
            if isinstance(result, Plan) and result.proposal.changes:
                scaled = scaled_changes(ctx.snapshot, result.proposal.changes)
                return result.model_copy(update={"scaled_changes": scaled})
            return result
        except EnerosError:
            raise
        except Exception as error:
            why = cause_of(error)
            raise ToolError("The tool {name} failed: {why}", name=self.name, why=why) from error

    def for_langchain(self, context: Callable[[], Context]) -> "BaseTool":
        """Wraps the tool for a model, which is sent each sentence of a result once, in English."""
        from langchain_core.tools import StructuredTool, ToolException

        def run(**arguments: Any) -> str:
            try:
                return str(self(context(), **arguments).model_dump_json(context=ENGLISH_ONLY))
            except EnerosError as error:
                raise ToolException(str(error)) from error

        return StructuredTool(
            name=self.name,
            description=self.description,
            args_schema=self.arguments.model_json_schema(),
            func=run,
            handle_tool_error=True,
        )


class Toolbox:
    """A site's tools, by name."""

    def __init__(self, tools: Iterable[Tool]) -> None:
        self._tools: dict[str, Tool] = {}
        for each in tools:
            self.add(each)

    @checked
    def add(self, new: Tool | Invocable) -> None:
        """Add a function with `@tool`, a LangChain tool or a compiled graph, until the site closes.

        Raises:
            InputError: It is not a tool, or another has its name.
        """
        new = Tool.of(new)
        if self._tools.setdefault(new.name, new) is not new:
            raise InputError("Two tools are called {name!r}. Rename one.", name=new.name)

    def __getitem__(self, name: str) -> Tool:
        if name not in self._tools:
            hint = suggest(str(name), self._tools)
            if current_caller.get():  # a server's caller has no terminal there, and no eneros.toml
                raise NotFoundError("No tool is called {name!r:.60}. {hint}", name=name, hint=hint)
            raise NotFoundError(
                "No tool is called {name!r:.60}. {hint} `eneros tools` lists them all. "
                "Your own go under [site] tools in eneros.toml.",
                name=name,
                hint=hint,
            )
        return self._tools[name]

    def __contains__(self, name: object) -> bool:
        return name in self._tools

    def __iter__(self) -> Iterator[Tool]:
        return iter(self._tools.values())
