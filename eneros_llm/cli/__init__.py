"""The terminal. Nothing heavy is imported until a command needs it."""

import gc
import sys

from eneros_llm.cli.collector import postpone_collection
from eneros_llm.cli.interrupts import INTERRUPTED
from eneros_llm.cli.streams import guard_streams


def main() -> None:
    postpone_collection()
    output = guard_streams()
    try:
        from eneros_llm.cli.program import run_program

        exit_code = run_program(output)
    except KeyboardInterrupt:  # before any command has begun, or after it has ended
        sys.exit(INTERRUPTED)
    gc.freeze()  # or the interpreter's last collections would go through every module
    sys.exit(exit_code)
