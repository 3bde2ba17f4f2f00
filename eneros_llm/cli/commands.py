"""What every command shares: its options, its way to a site, and how it fails."""

import inspect
import json
import logging
import shlex
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, redirect_stdout
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from eneros_llm.cli.collector import resume_collection
from eneros_llm.cli.interrupts import INTERRUPTED, stopping_promptly
from eneros_llm.cli.screen import Screen
from eneros_llm.domain import EnerosError, InputError, ModelError, QuotaError, StateError, ToolError
from eneros_llm.i18n import Language, Text, render, terminal_language, with_chinese

if TYPE_CHECKING:
    from eneros_llm.concurrency import Clock
    from eneros_llm.site import Site, SiteSpec

CONFIG_FILE = Path("eneros.toml")
FAILED, BAD_INPUT, REFUSED = 1, 2, 3

app = typer.Typer(
    help="Operate a simulated power grid with agents, behind a safety gate.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@dataclass(frozen=True)
class Options:
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Default: ./eneros.toml, if present.")
    ] = None
    grid: Annotated[
        str | None,
        typer.Option(
            metavar="NAME|FILE", help="A network's name or a file. Alone, a scratch copy."
        ),
    ] = None
    state: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="The folder that holds the ledger.")
    ] = None
    tenant: Annotated[
        str | None, typer.Option(metavar="NAME", help="One of the site's tenants.")
    ] = None
    yes: Annotated[bool, typer.Option("--yes", help="Approve all that needs it.")] = False
    json: Annotated[bool, typer.Option("--json", help="Print one JSON document.")] = False
    language: Annotated[
        Language, typer.Option(envvar="ENEROS_LANGUAGE", help="Show it all in this language.")
    ] = "en"


@dataclass(frozen=True)
class Result:
    document: Any
    """What `--json` prints."""
    exit_code: int = 0


@dataclass
class Call:
    """One use of a command: its shared options, its screen and its site."""

    options: Options
    screen: Screen
    opened: "SiteSpec | None" = None
    """The site, once it is open and the command can therefore have changed something."""

    def spec(self) -> "SiteSpec":
        from eneros_llm.site import find_site

        options = self.options
        config = options.config or (CONFIG_FILE if CONFIG_FILE.exists() else None)
        spec = find_site(config, options.grid, options.state, options.tenant)
        if options.state and not (options.grid or options.config) and spec.has_state:
            # A folder that was named knows its own grid better than a file that was only found.
            return replace(spec, grid=None)
        return spec

    @contextmanager
    def open(self, *, existing: bool = False, clock: "Clock | None" = None) -> Iterator["Site"]:
        from eneros_llm.site import Site, removed_on_bad_input

        spec, options = self.spec(), self.options
        if existing and not spec.has_state:
            raise no_record_error(spec.folder, Text("No state is named"))
        if options.state and not (options.grid or options.config or spec.has_state):
            # Or a slip in the folder's name would pass for a site on which nothing has happened.
            self.say_on_stderr(
                Text("{folder} holds no record yet, so a new one begins.", folder=options.state),
                "yellow",
            )
        with removed_on_bad_input(spec), Site(spec, clock=clock) as site:
            self.opened = spec
            resume_collection()
            yield site

    def open_persistent(self, what: Text) -> AbstractContextManager["Site"]:
        if not self.spec().folder:
            raise InputError(
                "{what} on a scratch copy would be gone at once. Add --state FOLDER.", what=what
            )
        return self.open()

    def say_on_stderr(self, text: Text, style: str) -> None:
        """Prints the text on standard error, unless `--json` was given."""
        Screen(self.options.language, quiet=self.options.json, stderr=True).say(text, style)

    def site_flags(self) -> list[str]:
        """Returns the flags with which another command reaches the same site."""
        options = self.options
        given = {"--config": options.config, "--state": options.state, "--tenant": options.tenant}
        return [word for flag, path in given.items() if path for word in (flag, str(path))]

    def interrupted(self) -> Result:
        self.screen.stop_following()
        if not (self.opened and self.opened.has_state):
            return self.failure(Text("Interrupted."), INTERRUPTED)
        told = Text("Interrupted. Nothing is lost, and `eneros resume` finishes what was begun.")
        return self.failure(told, INTERRUPTED)

    def failure(self, error: object, exit_code: int) -> Result:
        """Shows the error. An `eneros resume` that it advises gets the flags of this site."""
        resuming = f"`{shlex.join(['eneros', 'resume', *self.site_flags()])}`"
        message = Text.pair(
            *(render(error, each).replace("`eneros resume`", resuming) for each in ("en", "zh"))
        )
        Screen(self.screen.language, stderr=True).say(Text("Error: {error}", error=message), "red")
        return Result({"status": "failed", "error": message}, exit_code)


class _WarningFormatter(logging.Formatter):
    """Formats the log's warnings. A message that is a `Text` is shown in the command's language."""

    language: Language = "en"

    def formatMessage(self, record: logging.LogRecord) -> str:
        return render(Text("Warning: {message}", message=record.message), self.language)


def command(
    function: Callable[..., Result], group: typer.Typer = app, *, is_long_running: bool = False
) -> Callable[..., Result]:
    """Register `function(call, ...)` as a command, with the shared options after its own."""
    shared = inspect.signature(Options).parameters

    def run(**given: Any) -> None:
        options = Options(**{name: given.pop(name) for name in shared})
        (handler := logging.StreamHandler()).setFormatter(warnings := _WarningFormatter())
        warnings.language = options.language
        logging.basicConfig(handlers=[handler])
        call, stdout = Call(options, Screen(options.language, quiet=options.json)), sys.stdout
        terminal_language.set(options.language)

        def tell(result: Result) -> None:
            if options.json:
                from pydantic_core import to_json

                document = json.loads(to_json(with_chinese(result.document), inf_nan_mode="null"))
                print(json.dumps(document, indent=2), file=stdout, flush=True)

        if is_long_running:
            resume_collection()
        stopping = stopping_promptly(lambda: tell(call.interrupted()))
        try:
            with (
                nullcontext() if is_long_running else stopping,
                # A user's agent or tool may print, and that must not spoil the JSON.
                redirect_stdout(sys.stderr if options.json else stdout),
            ):
                result = function(call, **given)
        except EnerosError as error:
            result = call.failure(error, _exit_code(error, call))
        except KeyboardInterrupt:
            result = call.interrupted()
        tell(result)
        raise typer.Exit(result.exit_code)

    own = list(inspect.signature(function).parameters.values())[1:]
    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (*own, *shared.values())]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    group.command(function.__name__, help=function.__doc__, short_help=function.__doc__)(run)
    return function


long_running_command = partial(command, is_long_running=True)
"""Registers a command that goes on until it is stopped, and has its own use for Ctrl-C."""


def _exit_code(error: EnerosError, call: Call) -> int:
    if isinstance(error, QuotaError):
        return REFUSED
    was_cut_short = isinstance(error, StateError) and call.opened
    return FAILED if was_cut_short or isinstance(error, ToolError | ModelError) else BAD_INPUT


def no_record_error(folder: Path | None, if_unnamed: Text) -> InputError:
    where = Text("{folder} holds no record yet", folder=folder) if folder else if_unnamed
    return InputError("{where}. Name a site's folder with --state.", where=where)


def read_pair(word: str) -> tuple[str, Any]:
    """Parses `key=value`. The value is JSON if it reads as JSON, and otherwise text."""
    key, equals, text = word.partition("=")
    if not (key and equals):
        raise InputError("{word!r:.60} is not of the form key=value.", word=word)
    try:
        return key, json.loads(text.lower() if text.lower() in ("true", "false") else text)
    except (ValueError, RecursionError):
        return key, text


def read_pairs(words: Iterable[str] | None) -> dict[str, Any]:
    return dict(map(read_pair, words or ()))
