"""Standard output and error that can neither stop a command nor hold it up."""

import errno
import io
import os
import select
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

_FULL_PIPE_SECS = 5
"""How long a full pipe that is set not to block is given to make room."""
_writer = ThreadPoolExecutor(1, "eneros-output")
"""One thread writes both streams, which keeps their order."""


class OutputStream(io.FileIO):
    """Discards what follows its first failure. A slow reader holds up only the writing thread."""

    failure: OSError | None = None

    def write(self, data: Any, /) -> int:
        chunk = bytes(data)
        if not self.isatty():  # at a terminal, a question must show before its answer is read
            with suppress(RuntimeError):  # Python is shutting down
                _writer.submit(self._write_all, chunk)
                return len(chunk)
        self._write_all(chunk)
        return len(chunk)

    def _write_all(self, chunk: bytes) -> None:
        try:
            while chunk and not self.failure:
                try:
                    chunk = chunk[os.write(self.fileno(), chunk) :]
                except BlockingIOError:
                    if not select.select([], [self], [], _FULL_PIPE_SECS)[1]:
                        raise
        except OSError as error:
            # Windows calls a pipe whose reader has left an invalid argument.
            has_left = sys.platform == "win32" and error.errno == errno.EINVAL
            self.failure = BrokenPipeError() if has_left else error


def guard_streams() -> OutputStream:
    """Puts `OutputStream` under both streams, and returns standard output's."""
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:  # or the next file to be opened would take its number
            os.dup2(os.open(os.devnull, os.O_RDWR), number)
    sys.stdin = sys.stdin or io.StringIO()
    outputs = [OutputStream(number, "w", closefd=False) for number in (1, 2)]
    sys.stdout, sys.stderr = (
        stream  # only Python's own stream writes Unicode to a Windows console
        if sys.platform == "win32" and stream and stream.isatty()
        else io.TextIOWrapper(
            io.BufferedWriter(output),
            getattr(stream, "encoding", None),
            errors="backslashreplace",  # the encoding may have no Chinese
            line_buffering=True,
        )
        for output, stream in zip(outputs, (sys.stdout, sys.stderr), strict=True)
    )
    return outputs[0]


def drain(timeout_secs: float | None = None) -> None:
    """Waits until all that has been printed is written."""
    sys.stdout.flush()
    sys.stderr.flush()
    with suppress(TimeoutError):
        _writer.submit(lambda: None).result(timeout_secs)
