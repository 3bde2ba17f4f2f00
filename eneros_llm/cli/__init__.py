"""The terminal. Nothing heavy is imported until a command needs it."""

from importlib import import_module

from eneros_llm.cli.commands import app

__all__ = ["app", "main"]

# Each module registers its commands, in the order that --help shows them.
for _module in ("runs", "up", "serving", "chat", "tools", "records", "files", "memory"):
    import_module(f"{__name__}.{_module}")


def main() -> None:
    app(prog_name="eneros")
