"""Follows a page of the manual as its reader would."""

import io
import os
import re
import shlex
from contextlib import redirect_stdout
from pathlib import Path
from typing import NamedTuple

from typer.main import get_command

from eneros_llm.cli.program import app

from clients.terminal import invoke

ROOT = Path(__file__).parents[2]
_BLOCK = re.compile(r'^```(\w+)(?: title="(.+)")?\n((?s:.*?))^```', re.M)
_APPROVE = "Approve? [y/N] "


class Block(NamedTuple):
    language: str
    file: str
    """The name under which the reader is told to save it."""
    text: str


def blocks(page):
    return [Block(*found) for found in _BLOCK.findall(page.read_text(encoding="utf-8"))]


def commands(block):
    lines = block.text.replace("\\\n", " ").splitlines()
    return [line for line in map(str.strip, lines) if line]


def words(line):
    return shlex.split(line.removesuffix("&"), comments=True)


def parse_flags(line):
    """Raises if a line that begins with `eneros` has a command or a flag that it lacks."""
    command, (name, *rest) = get_command(app), words(line)
    while hasattr(command, "commands"):
        name, *rest = rest
        command = command.commands[name]
    command.make_context(name, rest)


def follow(steps, do_other):
    """Saves the files, runs the code and the commands, and checks the output that is shown.

    `do_other` gets each command but `cd` and `eneros`, and may return a change to later Python.
    """
    output, change = "", None
    for block, after in zip(steps, [*steps[1:], None], strict=True):
        if block.file:
            Path(block.file).write_text(block.text, encoding="utf-8")
        elif block.language == "python":
            with redirect_stdout(io.StringIO()) as printed:
                exec(change(block.text) if change else block.text, {"__name__": "__main__"})
            output = printed.getvalue()
        elif block.language == "sh":
            output = ""
            for line in commands(block):
                match words(line):
                    case ["cd", folder]:
                        os.chdir(folder)
                    case ["eneros", "chat", *flags]:
                        output += _chat(flags, after.text)
                    case ["eneros", *arguments] if arguments[0] != "serve":
                        output += _eneros(arguments)
                    case other:
                        change = do_other(other) or change
        elif block.language == "text":
            _assert_shown(block.text, output)


def _eneros(arguments, typed=None):
    result = invoke(arguments, typed)
    assert result.exit_code == 0, result.output
    return result.output


def _chat(flags, transcript):
    """Types what the transcript's operator typed."""
    typed = re.findall(rf"^(?:> |{re.escape(_APPROVE)})(.*\n)", transcript, re.M)
    return _eneros(["chat", *flags], "".join(typed))


def _assert_shown(shown, output):
    """The lines come in this order. `...` stands for anything, and spacing does not count."""
    rest = " ".join(output.split())
    for part in re.split(rf"\n|\.\.\.|(?<={re.escape(_APPROVE)})", shown):
        if part := " ".join(part.split()):
            assert part in rest, f"{part!r} is not where it should be in:\n{output}"
            rest = rest.partition(part)[2]
