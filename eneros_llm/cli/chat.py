"""The commands that take requests in words: `ask` and `chat`."""

import re
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from eneros_llm.cli.commands import Call, Result, command, long_running_command
from eneros_llm.cli.runs import AllowOutage, answer_permit, finish_run
from eneros_llm.cli.tables import require_writable
from eneros_llm.cli.transcripts import TranscriptFile, write_transcript
from eneros_llm.domain import EnerosError
from eneros_llm.i18n import Language, Text, render

if TYPE_CHECKING:
    from eneros_llm.domain import Run
    from eneros_llm.site import Site

_OUTAGE_PREFIX = re.compile(r"^/outage(?![\w=-])", re.ASCII)
_YES = ("y", "yes", "是", "确认", "批准")
_NO = ("", "n", "no", "否", "不")
_GREETING = Text(
    "Ask in English or Chinese. Commands are read back, and wait for your approval.\n"
    "Start a line with /outage to declare that load may be left without supply. Ctrl-D leaves."
)


@command
def ask(
    call: Call,
    request: Annotated[list[str], typer.Argument(metavar="REQUEST")],
    thread: Annotated[str | None, typer.Option(help="Go on with this conversation.")] = None,
    allow_outage: AllowOutage = False,
    transcript: TranscriptFile = None,
) -> Result:
    """Ask one thing in English or Chinese, such as: eneros ask "Which line is most loaded?" """
    require_writable(transcript, ".json")
    with call.open() as site:
        run = _ask(call, site, " ".join(request), thread, allow_outage)
        return finish_run(call, site, run, transcript=transcript)


@long_running_command
def chat(
    call: Call,
    thread: Annotated[str, typer.Option(help="The conversation's name.")] = "terminal",
    transcript: TranscriptFile = None,
) -> Result:
    """Talk with the agents. With a state folder, the conversation survives a restart."""
    require_writable(transcript, ".json")
    screen, runs = call.screen, []
    with call.open() as site:
        screen.say(_GREETING, "dim")
        prompt = _make_prompt(call)
        waiting: str | None = None
        while (line := _read_line(prompt, screen.language, is_waiting=bool(waiting))) is not None:
            try:
                if waiting and line.lower() in (*_YES, *_NO):
                    permit, waiting = waiting, None
                    run = answer_permit(call, site, permit, yes=line.lower() in _YES)
                else:
                    request = _OUTAGE_PREFIX.sub("", line)
                    run = _ask(call, site, request, thread, request != line)
                if run.pending:
                    screen.show_approval(run)
                    waiting = run.pending.id
                else:
                    screen.show_outcome(run)
                    screen.show_usage(run)
                    runs.append(run)
                    waiting = waiting if waiting in [p.id for p in site.pending()] else None
                write_transcript(transcript, run)
            except EnerosError as error:
                screen.say(Text("Error: {error}", error=error), "red")
            except KeyboardInterrupt:
                screen.say(Text("Stopped."), "yellow")
    return Result({"runs": runs})


def _ask(call: Call, site: "Site", text: str, thread: str | None, allow_outage: bool) -> "Run":
    from eneros_llm.concurrency import at_the_terminal, context_value
    from eneros_llm.language import language_of

    call.screen.language = call.options.language
    try:
        with (
            call.screen.following(Text("Thinking")) as progress,
            context_value(at_the_terminal, True),
        ):
            return site.ask(
                text,
                thread=thread,
                allow_outage=allow_outage,
                approve=call.options.yes,
                progress=progress,
                tokens=call.screen.is_live,
            )
    except EnerosError:
        if language_of(text) == "zh":  # the error stands for the answer, so it takes its language
            call.screen.language = "zh"
        raise


def _make_prompt(call: Call) -> Callable[[str], str]:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):

        def echoing(question: str) -> str:
            line = input()
            call.screen.say(f"{question}{line}")
            return line

        return echoing
    from prompt_toolkit import PromptSession
    from prompt_toolkit.history import FileHistory

    folder = call.spec().folder
    return PromptSession[str](
        history=FileHistory(folder / "chat_history") if folder else None
    ).prompt


def _read_line(prompt: Callable[[str], str], language: Language, *, is_waiting: bool) -> str | None:
    """Returns the next line, or None to leave. While a command waits, that declines it instead."""
    question = render(Text("Approve? [y/N]"), language) if is_waiting else ">"
    while True:
        try:
            line = prompt(f"{question} ").strip()
        except KeyboardInterrupt:
            line = ""
        except EOFError:
            line = "exit"
        if line.lower().lstrip("/") in ("exit", "quit", "退出"):
            return "" if is_waiting else None
        if line or is_waiting:
            return line
