"""`eneros eval`, in a process of its own."""

import json
import subprocess
import sys
from pathlib import Path

import pandapower as pp
import pytest

from clients.serving import wait_until
from clients.terminal import eneros
from grids import ring

TEAMS = """
import os, time
from pathlib import Path
from eneros_llm import Task, tool, ToolContext

def mine(site):
    with open("calls.txt", "a") as calls:
        print(f"{os.getpid():9}", file=calls)
    print("This must not spoil the JSON.")
    while Path("hold").exists() and Path("calls.txt").stat().st_size == 30:
        time.sleep(0.05)
    site.run("fdir")

whole = lambda replay: not replay.end.unserved_mw
tasks = [
    Task(f"故障 {n}", "ring.json", "Restore.", whole, events={"fault": f"line:{n}"})
    for n in (1, 2)
]
"""


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pp.to_json(ring(), "ring.json")
    Path("teams.py").write_text(TEAMS, encoding="utf-8")


def has_ended(pid):
    status = Path(f"/proc/{pid}/status")
    return not status.exists() or "zombie" in status.read_text()


def test_after_a_kill_no_finished_case_is_repeated_and_the_table_is_the_same():
    line = "eval restoration --grid ring.json --limit 4 --team teams.py:mine --workers 1 --json"
    calls, hold = Path("calls.txt"), Path("hold")
    hold.touch()
    with subprocess.Popen([sys.executable, "-m", "eneros_llm", *line.split()]) as first:
        wait_until(lambda: calls.exists() and len(calls.read_text().split()) == 3)
        first.kill()
    wait_until(lambda: has_ended(calls.read_text().split()[0]))
    hold.unlink()
    again = subprocess.run([sys.executable, "-m", "eneros_llm", *line.split()], capture_output=True)
    resumed = json.loads(again.stdout)
    assert (again.returncode, resumed["resumed"], len(calls.read_text().split())) == (0, 6, 5)

    def table(rows):
        return [
            {k: v for k, v in row.items() if k not in ("seconds", "transcript")} for row in rows
        ]

    whole = eneros(f"{line} --out elsewhere")
    assert (whole["resumed"], table(whole["rows"])) == (0, table(resumed["rows"]))
    assert [each["team"] for each in whole["summary"]] == ["mine", "builtin", "nothing"]
    assert Path(resumed["report"]) == Path("eneros-results/restoration/report.html").absolute()


def test_a_file_of_tasks_is_scored_and_told_in_chinese():
    shown = eneros("eval teams.py --out scores.html --language zh --workers 1")
    assert ("得分" in shown, "1.000" in shown) == (True, True)
    assert "故障 2" in Path("scores.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("line", "told"),
    [
        ("restoration --price cheap", "not a price"),
        ("restoration --price 1", "two numbers"),
        ("restoration --team teams.py", "defines no 'team'"),
        ("restoration --team gone.py:mine", "Cannot load gone.py"),
        ("restoration --model openai:gpt-5", "OPENAI_API_KEY"),
        ("restoration --grid ring.json --out ring.json", "Cannot write"),
        ("restoration --timeout 0", "seconds"),
    ],
)
def test_a_slip_is_told_before_any_case(line, told, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    assert told in " ".join(eneros(f"eval {line}", 2).split())
