"""Nothing that becomes of a run's output cuts the run short."""

import os
import subprocess
import sys
from datetime import timedelta

import pytest

from eneros_llm import Clock, Replay, Site

from clients.serving import wait_until
from grids import ring

CHATTY = """
import sys
from pathlib import Path
from eneros_llm.cli import main
from eneros_llm.cli.commands import Result, command

@command
def chatty(call):
    "Prints more than a pipe holds, in each way that a command or a user's agent does."
    for _ in range(3):
        call.screen.say("x" * 100)
        print("y" * 50_000, flush=True)
        print("z" * 50_000, file=sys.stderr)
    Path("ended").write_text(str(sys.stdin.isatty() or sys.stdout.isatty()))
    return Result({})

main()
"""


@pytest.fixture
def chatty(tmp_path):
    (tmp_path / "chatty.py").write_text(CHATTY)
    return lambda line, **streams: subprocess.Popen(
        ["sh", "-c", f"exec {sys.executable} chatty.py chatty {line}"], cwd=tmp_path, **streams
    )


@pytest.fixture
def broken_pipe():
    reading, writing = os.pipe()
    os.close(reading)
    yield writing
    os.close(writing)


def test_self_healing_goes_on_after_its_reader_has_left(tmp_path, broken_pipe):
    Site.open(grid=ring(), state=tmp_path).close()
    line = [sys.executable, "-m", "eneros_llm", "run", "fdir", "--fault", "line:1"]
    ended = subprocess.run([*line, "--state", tmp_path], stdout=broken_pipe, stderr=broken_pipe)
    with Site.open(state=tmp_path) as site:
        assert (ended.returncode, site.audit()[-1].detail.get("status")) == (0, "completed")
        assert site.snapshot().unserved_mw == 0


@pytest.mark.parametrize(
    ("line", "exit_code"),
    [("<&- >&- 2>&-", 0), (">/dev/null 2>/dev/full", 0), (">/dev/full 2>e", 1)],
)
def test_a_closed_or_full_stream_stops_no_command(chatty, tmp_path, line, exit_code):
    assert (chatty(line).wait(60), (tmp_path / "ended").exists()) == (exit_code, True)
    assert not exit_code or "its output is lost: No space" in (tmp_path / "e").read_text()


def test_a_reader_that_stalls_holds_nothing_up_and_misses_nothing(chatty, tmp_path):
    with chatty("2>&1", stdout=subprocess.PIPE, text=True) as process:
        try:
            wait_until((tmp_path / "ended").exists, 30)
        finally:
            lines = process.stdout.read().split()
    assert [(line[0], len(line)) for line in lines] == [
        ("x", 100),
        ("y", 50_000),
        ("z", 50_000),
    ] * 3


def failing(error):
    def progress(_):
        raise error

    return progress


@pytest.mark.parametrize("error", [BrokenPipeError(), SystemExit(1)])
def test_a_listener_that_raises_is_logged_once_and_the_run_goes_on(open_site, caplog, error):
    site = open_site(ring())
    run = site.run("fdir", {"fault": "line:1"}, progress=failing(error))
    assert (run.status, site.snapshot().unserved_mw) == ("completed", 0)
    assert caplog.text.count("`progress` function raised") == 1


async def test_nor_does_it_stop_a_replay(open_site):
    site = open_site(ring(), clock=Clock(speed=float("inf")))
    (emergency,) = (agent for agent in site.agents if agent.name == "emergency")
    replay = Replay(faults={"line:1": timedelta(seconds=1)})
    async with site.supervise(emergency, progress=failing(KeyError()), replay=replay) as supervisor:
        await supervisor.run_for(60)
    assert (site.snapshot().unserved_mw, site.snapshot().revision > 1) == (0, True)
