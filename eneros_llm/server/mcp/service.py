"""The site's tools for an assistant, by MCP. It can propose, and nothing here can approve."""

import asyncio
import inspect
import json
import os
import shlex
import signal
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from importlib.metadata import version
from typing import Any

from anyio import wrap_file
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server
from pydantic import BaseModel, Field
from pydantic_core import to_json

from eneros_llm.domain import (
    ENGLISH_ONLY,
    Change,
    EnerosError,
    InputError,
    Proposer,
    Run,
    Value,
    validated,
)
from eneros_llm.i18n import Text, listed, without_chinese
from eneros_llm.server.limits import RequestLimits, check_data
from eneros_llm.server.mcp.progress import reporting_progress
from eneros_llm.server.mcp.results import Results, bounded_text
from eneros_llm.server.tokens import ASSISTANT
from eneros_llm.server.tool_calls import ToolCalls
from eneros_llm.site import Site

_ASSISTANT = Proposer(name=ASSISTANT, authority="operator", origin="model")
_MOST_CHANGES = 30
_INSTRUCTIONS = (
    "These tools study a simulated power grid. Elements are written like line:12. Only `propose` "
    "can lead to a change: a safety gate judges it, and then a human operator must approve it."
)
_ONLY_PLANS = "It only returns a plan. To ask for it, give the plan's changes to `propose`."


class propose(Value):
    """Ask for changes to the grid, in order. An unsafe one is refused, with the reasons.

    A safe one waits for a human operator's approval, which you cannot give. Nothing has changed
    until `get_run` says that it is completed.
    """

    changes: list[Change] = Field(
        description="Each is a cell of a pandapower table, such as "
        '{"element": "switch", "index": 14, "field": "closed", "value": false}. The power that '
        "flows is p_mw or q_mvar times the element's scaling: `set_value` gives the change for a "
        "power, and `scaled_changes` in a result gives the power for a change."
    )


class get_run(Value):
    """What has come of a proposal: whether it still waits, was declined, or was carried out."""

    id: str = Field(description="The id that `propose` gave")


class get_rest(Value):
    """Read on in a result that was too large to send whole, and so has a note under `_cut`."""

    id: str = Field(description="The id in `_cut`")
    path: str = Field(default="", description="A part's path, such as /rows")
    offset: int = Field(
        default=0, ge=0, description="The part's `shown`, or the last page's `next_offset`"
    )


_OWN_TOOLS = {model.__name__: model for model in (propose, get_run, get_rest)}


class McpService:
    def __init__(self, site: Site, flags: list[str] | None) -> None:
        """Takes the `flags` that lead another command to this site, or None for a scratch copy."""
        if taken := [name for name in _OWN_TOOLS if name in site.tools]:
            raise InputError(
                "MCP has a tool of its own called {name}. Rename the site's.", name=taken[0]
            )
        self._site, self._flags = site, flags
        self._calls, self._results = ToolCalls(), Results()
        self.server = Server[Any](
            "eneros",
            version=version("eneros_llm"),
            instructions=_INSTRUCTIONS,
            on_list_tools=self._list,
            on_call_tool=self._call,
        )

    async def _list(self, *_: object) -> types.ListToolsResult:
        described = [
            (t.name, f"{t.description}\n\n{_ONLY_PLANS * t.is_planner}".strip(), t.arguments)
            for t in self._site.tools
        ]
        described += [
            (name, inspect.getdoc(model) or "", model) for name, model in _OWN_TOOLS.items()
        ]
        return types.ListToolsResult(
            tools=[
                types.Tool(
                    name=name,
                    description=description,
                    input_schema=arguments.model_json_schema(),
                    annotations=types.ToolAnnotations(
                        read_only_hint=arguments is not propose, open_world_hint=False
                    ),
                )
                for name, description, arguments in described
            ]
        )

    async def _call(
        self, ctx: ServerRequestContext[Any], asked: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            check_data(asked.name)
            check_data(arguments := asked.arguments or {})
            if len(to_json(arguments)) > RequestLimits.body_bytes:
                raise InputError(
                    "Arguments are at most {most:,} bytes. Split them.",
                    most=RequestLimits.body_bytes,
                )
            with reporting_progress(ctx.session.report_progress):
                return await self._in_turn(asked.name, arguments)
        except EnerosError as error:
            said = types.TextContent(text=bounded_text(str(error)))
            return types.CallToolResult(content=[said], is_error=True)

    async def _in_turn(self, name: str, arguments: dict[str, Any]) -> types.CallToolResult:
        """Answers on a thread when a slot is free. A call that is cancelled frees it at once.

        A study then stops at its next `preemption_point`. A proposal runs to its end on the loop's
        own executor, which the loop waits for as it closes.
        """
        answer = partial(self._answer, name, arguments)
        with self._site.internals.acting_for(_ASSISTANT):
            if name != "propose":
                return await self._calls.run(name, _ASSISTANT, answer)
            async with self._calls.slot(name):
                return await asyncio.to_thread(answer)

    def _answer(self, name: str, arguments: dict[str, Any]) -> types.CallToolResult:
        what = f"Arguments of {name}"
        if name == "propose":
            run = self._site.act(validated(propose, arguments, what).changes)
            return self._result(
                run, self._outcome(run), failed=run.status in ("rejected", "failed")
            )
        if name == "get_run":
            run = self._site.internals.runs.result(validated(get_run, arguments, what).id)
            return self._result(run, self._outcome(run))
        if name == "get_rest":
            return _wrapped(self._results.page(**dict(validated(get_rest, arguments, what))))
        return self._result(self._site.call(name, **arguments))

    def _result(self, result: BaseModel, *words: str, failed: bool = False) -> types.CallToolResult:
        """Wraps a result. A model reads it, so of the Chinese it keeps only the summary."""
        data = json.loads(result.model_dump_json(context=ENGLISH_ONLY))
        if isinstance(result, Run):
            data["reports"] = without_chinese(data["reports"])
        if isinstance(summary := getattr(result, "summary", None), Text):
            data["summary_zh"] = summary.zh
        return _wrapped(self._results.bounded(data), *words, failed=failed)

    def _outcome(self, run: Run) -> str:
        if not run.pending:
            done = f"{len(run.steps)} steps were carried out" if run.steps else "nothing changed"
            lines = [f"The proposal is {run.status}, and {done}.", *run.reasons]
            if run.status == "completed" and run.steps and run.verdicts:
                lines.append(f"Done: {listed(run.verdicts[-1].shown_steps(), _MOST_CHANGES)}.")
            return "\n".join(lines)
        how = "This site is a scratch copy, so nobody can give it: that takes --state FOLDER."
        if self._flags is not None:
            words = shlex.join(["eneros", "approve", run.pending.id, *self._flags])
            how = f"Tell the operator, who can answer in the console or with: {words}"
        what = listed(run.pending.verdict.shown_steps(), _MOST_CHANGES)
        return (
            f"Nothing has changed yet. It waits for an operator's approval. {how}\nIt would {what}."
        )


def _wrapped(data: Any, *words: str, failed: bool = False) -> types.CallToolResult:
    texts = (to_json(data).decode(), *map(bounded_text, words))
    return types.CallToolResult(
        content=[types.TextContent(text=each) for each in texts],
        structured_content=data if isinstance(data, dict) else None,
        is_error=failed,
    )


def serve_stdio(
    open_site: Callable[[], AbstractContextManager[Site]], flags: list[str] | None
) -> None:
    """Serves until the client closes standard input. The protocol takes over standard output."""
    # A site's files may print as they load, and so may a solver's own library.
    wire = open(os.dup(1), "w", encoding="utf-8", newline="\n")  # noqa: SIM115, PTH123
    os.dup2(2, 1)
    # On Ctrl-C, Python would wait for the thread that reads standard input.
    signal.signal(signal.SIGINT, signal.SIG_DFL)

    async def serve(server: Server[Any]) -> None:
        async with stdio_server(stdout=wrap_file(wire)) as (reading, writing):
            await server.run(reading, writing, server.create_initialization_options())

    with wire, open_site() as site:
        asyncio.run(serve(McpService(site, flags).server))
