"""Runs `eneros` in a real process of its own, and lets something go wrong in it.

A point is the start of a transaction, its commit, or a change to a file of the state folder.
Between two points nothing is stored, so dying at each of them leaves every state that can be left.
"""

import ctypes
import json
import os
import resource
import signal
import sqlite3
import sys
import threading
from dataclasses import dataclass
from itertools import count
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

STATE = ".eneros"
_FILE_EVENTS = {"open", "os.mkdir", "os.rename", "os.remove", "os.rmdir", "sqlite3.connect"}
_PATIENCE_SECS = 300

processes = get_context("forkserver")


def preload(*more):
    """Imported once, in the process from which each command is forked."""
    processes.set_forkserver_preload(
        ["eneros_llm.site", "eneros_llm.cli.program", "chardet", *more]
    )


preload()


@dataclass(frozen=True)
class Mishap:
    point: int | None = None
    signal: int = signal.SIGKILL
    after_secs: float = 0
    """From the point, so that it can also die inside SQLite or Chroma."""
    room_bytes: int | None = None
    """No file can grow past this."""
    is_unprivileged: bool = False
    """Even root is held to a file's permissions."""
    barrier: object = None


@dataclass
class Ended:
    code: int
    document: object
    errors: str
    points: list[str]


class Command:
    def __init__(self, home, line, mishap=None):
        self._notes = TemporaryDirectory()
        given = home, line, mishap or Mishap(), Path(self._notes.name)
        self._process = processes.Process(target=_run, args=given, daemon=True)
        self._process.start()

    def ended(self):
        self._process.join(_PATIENCE_SECS)
        if self._process.is_alive():
            self._process.kill()
            raise TimeoutError("the command hangs")
        with self._notes as notes:
            out, errors, points = (Path(notes, n).read_text() for n in ("out", "err", "points"))
        document = json.loads(out) if out.endswith(("}\n", "]\n")) else None
        return Ended(self._process.exitcode, document, errors, points.splitlines())


def run(home, line, mishap=None):
    return Command(home, line, mishap).ended()


def _run(home, line, mishap, notes):
    from eneros_llm.cli.program import app

    os.chdir(home)
    for number, name in enumerate(("out", "err"), 1):
        os.dup2(os.open(notes / name, os.O_WRONLY | os.O_CREAT), number)
    _count_points(mishap, os.open(notes / "points", os.O_WRONLY | os.O_CREAT))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if mishap.room_bytes is not None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (mishap.room_bytes, mishap.room_bytes))
    if mishap.is_unprivileged and os.geteuid() == 0:
        version_3_of_this_process, none = (ctypes.c_uint32 * 2)(0x20080522), (ctypes.c_uint32 * 6)()
        assert ctypes.CDLL(None).capset(version_3_of_this_process, none) == 0
    if mishap.barrier:
        mishap.barrier.wait()
    app([*line.split(), "--json"], prog_name="eneros")


def _count_points(mishap, log):
    numbers, connect = count(), sqlite3.connect

    def reach(what):
        if mishap.room_bytes is None:
            os.write(log, f"{what}\n".encode())
        if next(numbers) != mishap.point:
            return
        strike = threading.Timer(mishap.after_secs, os.kill, (os.getpid(), mishap.signal))
        strike.daemon = True
        strike.start()
        if not mishap.after_secs and mishap.signal == signal.SIGKILL:
            strike.join()

    def on_event(event, given):
        if event in _FILE_EVENTS and STATE in str(given[0]):
            reach(f"{event} {Path(given[0]).name}")

    def traced(path, *given, **options):
        def on_statement(text):
            if text.strip() in ("BEGIN IMMEDIATE", "COMMIT") and is_writing(text.strip()):
                reach(f"{text.strip()} {Path(path).name}")

        def is_writing(text, began=[False]):  # noqa: B006
            was, began[0] = began[0], text != "COMMIT"
            return was or began[0]

        db = connect(path, *given, **options)
        db.set_trace_callback(on_statement)
        return db

    sys.addaudithook(on_event)
    sqlite3.connect = traced
