"""The terminal. Nothing heavy is imported until a command needs it."""

import sys

INTERRUPTED = 130


def main() -> None:
    try:
        from eneros_llm.cli.program import app

        app(prog_name="eneros")
    except KeyboardInterrupt:  # before any command has begun
        sys.exit(INTERRUPTED)
