"""The terminal. Nothing heavy is imported until a command needs it."""

import sys

from eneros_llm.cli.streams import drain, guard_streams

FAILED, INTERRUPTED = 1, 130


def main() -> None:
    output = guard_streams()
    try:
        exit_code = _run()
        drain()
    except KeyboardInterrupt:  # before any command has begun, or after it has ended
        sys.exit(INTERRUPTED)
    # A reader that has left, as `head` does, wanted no more.
    if output.failure and not isinstance(output.failure, BrokenPipeError):
        print(
            "Error: The command ran to its end, but its output is lost: "
            f"{output.failure.strerror}. `eneros audit` shows what it did.",
            file=sys.stderr,
        )
        exit_code = exit_code or FAILED
    sys.exit(exit_code)


def _run() -> int | str | None:
    from eneros_llm.cli.program import app

    try:
        app(prog_name="eneros")
    except SystemExit as end:
        return end.code
    return 0
