"""The `eneros` program, with all its commands."""

from importlib import import_module
from typing import Annotated

import typer

import eneros_llm
from eneros_llm.cli.commands import app

__all__ = ["app"]

# Each module registers its commands, in the order that --help shows them.
for _module in ("runs", "up", "serving", "chat", "tools", "records", "files", "memory"):
    import_module(f"eneros_llm.cli.{_module}")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"eneros {eneros_llm.__version__}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass
