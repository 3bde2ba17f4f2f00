"""The terminal. Nothing heavy is imported until a command needs it."""

import sys

from eneros_llm.cli.interrupts import INTERRUPTED
from eneros_llm.cli.streams import guard_streams


def main() -> None:
    output = guard_streams()
    try:
        from eneros_llm.cli.program import run_program

        exit_code = run_program(output)
    except KeyboardInterrupt:  # before any command has begun, or after it has ended
        sys.exit(INTERRUPTED)
    sys.exit(exit_code)
