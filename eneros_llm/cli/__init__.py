"""The terminal. Nothing heavy is imported until a command needs it."""

import io
import sys

INTERRUPTED = 130


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # its encoding may have no Chinese
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        from eneros_llm.cli.program import app

        app(prog_name="eneros")
    except KeyboardInterrupt:  # before any command has begun
        sys.exit(INTERRUPTED)
