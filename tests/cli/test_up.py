import signal
import subprocess
import sys

import pandapower as pp
import pytest

from eneros_llm.cli.replays import read_duration

from clients.terminal import eneros
from grids import ring

OWN_AGENTS = """
from eneros_llm import Agent, Outcome

class Clerk(Agent):
    interval = 600
    async def step(self, ctx):
        if ctx.shared.increment("rounds") > 20:
            raise RuntimeError("[bold]worn out")
        return Outcome(summary=f"round {ctx.shared.get('rounds')}")

clerk = Clerk()
"""


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")
    pp.to_json(ring(), "ring.json")
    (tmp_path / "own.py").write_text(OWN_AGENTS)
    (tmp_path / "eneros.toml").write_text("[site]\ngrid = 'ring.json'\nagents = ['own.py']\n")


def test_up_heals_a_standing_trip_and_reports_each_agents_health():
    assert "Tripped: switch:0." in eneros("fault line:1")
    shown = eneros("up --for 1h --speed inf")
    assert "close switch:13" in shown
    assert ["clerk", "stopped", "50", "7"] in [line.split()[:4] for line in shown.splitlines()]
    assert "Energy not served, MWh 0.000 3.000" in " ".join(shown.split())

    ended = eneros("up --for 1d --speed inf --json", 1)
    (clerk,) = [each for each in ended["agents"] if each["name"] == "clerk"]
    assert (ended["status"], clerk["state"], clerk["steps"]) == ("failed", "failed", 13)
    assert "worn out" in ended["alarms"][0]["text"]
    assert "alarm: it has failed" in eneros("audit --last 1")


def test_a_quota_refusal_has_its_own_exit_code_and_a_tenant_its_own_record(tmp_path):
    with (tmp_path / "eneros.toml").open("a") as config:
        config.write("[tenants.small]\nquotas.agents = 1\n[agents.clerc]\npriority = 1")
    assert "[quotas] agents = 1" in eneros("up --for 0 --tenant small", 3)
    assert eneros("audit --tenant small --json")[-1]["kind"] == "quota"
    assert "no record yet" in eneros("audit", 2)
    assert "[agents.clerc] names no agent that is up. Did you mean 'clerk'?" in eneros("up --for 0")


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90", 90), ("1.5 s", 1.5), ("1H30m", 5400), ("5min", 300), ("2d", 172_800)],
)
def test_a_duration_is_read_as_people_write_it(text, seconds):
    assert read_duration(text) == seconds


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("up --for soon", "not a length of time"),
        ("up --for -5s", "not a length of time"),
        ("up --speed 0", "speed is above 0"),
        ("up --speed inf", "say how long"),
        ("up --for 1h --fault line:1@2h", "comes after the end"),
        ("up --for 1h --fault line:1@noon", "not a length of time"),
        ("up --for 1h --start tomorrow", "Write it as 2016-06-15"),
        ("fault line:1 --grid ring.json", "Add --state"),
    ],
)
def test_bad_input_names_the_mend(line, message):
    assert message in eneros(line, 2)


def test_a_signal_drains_and_ends_it_cleanly():
    command = [sys.executable, "-u", "-m", "eneros_llm", "up"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as up:
        try:
            assert "agents are up" in up.stdout.readline()
            up.send_signal(signal.SIGTERM)
            said = up.communicate(timeout=60)[0]
        finally:
            up.kill()
    assert (up.returncode, said.count("stopped"), "round 1" in said) == (0, 8, True)


STUBBORN = """
import asyncio, signal
from eneros_llm import Agent

class Stubborn(Agent):
    interval = 600
    async def step(self, ctx):
        for _ in range(2):
            await asyncio.sleep(0.1)
            signal.raise_signal(signal.SIGTERM)
        await asyncio.sleep(20)

stubborn = Stubborn()
"""


def test_a_second_signal_cuts_the_drain_short_and_says_how_to_go_on(tmp_path):
    (tmp_path / "own.py").write_text(STUBBORN)
    said = eneros("up", 130)
    assert "Nothing is lost, and `eneros resume` finishes" in said
    assert "has failed" not in said
