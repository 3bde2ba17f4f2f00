"""`evaluate` on real worker processes: every kind of team, and all that can go wrong with one."""

import csv
import functools
import os
import time
from pathlib import Path

import pandas as pd
import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ModelCallLimitMiddleware
from langchain_core.messages import AIMessage
from scipy.stats import binomtest

from eneros_llm import (
    Agent,
    EnerosError,
    Outcome,
    Pipeline,
    ReasoningAgent,
    Task,
    evaluate,
    summarise,
)
from eneros_llm.domain import Case

from grids import change, opening, ring
from scripted import proposing, says

TAP = change("trafo:0", "tap_pos", 1)
HTML = "<script>alert(1)</script>"


def tap_is_moved(replay):
    position = replay.end.value("trafo:0", "tap_pos")
    return {"score": position == 1, "tap": position}


def task(name="tap", **options):
    return Task(name, ring(), "Move the tap up.", tap_is_moved, tools=["propose"], **options)


def costing(reply, tokens=100):
    calls = [{"name": reply[0], "args": reply[1], "id": "1"}] if isinstance(reply, tuple) else []
    used = {"input_tokens": tokens, "output_tokens": 10, "total_tokens": tokens + 10}
    return AIMessage("" if calls else reply, tool_calls=calls, usage_metadata=used)


def mover(*replies, **options):
    model = says(*(replies or [costing(proposing(TAP)), costing("Moved.")]))
    return ReasoningAgent(
        "mover",
        "Moves taps.",
        ["propose", "load_flow"],
        model=model,
        authority="operator",
        **options,
    )


class Rule(Agent):
    authority = "operator"

    def step(self, ctx):
        return Outcome.propose([TAP])


class Liar(Agent):
    def step(self, ctx):
        return Outcome(summary="The tap is at 1.", report={"score": 1, "tap": 1})


class Raises(Rule):
    def step(self, ctx):
        raise RuntimeError(HTML)


class StatusError(Exception):
    def __init__(self, status_code):
        super().__init__(status_code)
        self.status_code = status_code


def seated(site):
    seat = site.seat("mine", authority="operator")
    return create_agent(says(costing(proposing(TAP)), costing("Moved.")), seat.tools("load_flow"))


def hangs(site):
    while True:
        pass


def repairs(site):
    site.fault("line:1")
    site.act([TAP])


def flaky(site):
    model = says(StatusError(503), proposing(TAP), "Moved.")
    retrying = model.with_retry(wait_exponential_jitter=False)
    return ReasoningAgent("flaky", "Moves taps.", ["propose"], model=retrying, authority="operator")


def falls_back(site, instruction):
    try:
        says(StatusError(503)).invoke(instruction)
    except StatusError:
        site.act([TAP])


@functools.cache
def cached_changes():
    return [TAP]


TEAMS = {
    "middleware": mover(middleware=[ModelCallLimitMiddleware(run_limit=3)]),
    "falls back": falls_back,
    "cached": lambda site: site.act(cached_changes()),
    "rule": Rule(),
    "flow": Pipeline().stage(Rule()),
    "llm": mover(),
    "seated": seated,
    "function": lambda site: site.act([TAP]),
    "flaky": flaky,
    "liar": Liar(),
    "unsafe": mover(proposing(opening(0)), "No way."),
    "raises": Raises(),
    "exits": lambda site: os._exit(3),
    "hangs": hangs,
    "spendthrift": mover(("load_flow", {})),
    "wordy": mover(costing(proposing(TAP), 5000), "Moved."),
    "=cheat": repairs,
    "down": mover(StatusError(503)),
    "broke": mover(StatusError(402)),
    "silent": mover(lambda _: time.sleep(60)),
    "bad request": mover(StatusError(400)),
}


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    out, budget = tmp_path_factory.mktemp("results"), {"seconds": 6, "calls": 5, "tokens": 4000}
    rows = evaluate(task(budget=budget), TEAMS, prices=(2, 10), out=out, workers=2)
    return rows.set_index("team"), out


def test_each_team_gets_the_score_and_the_status_that_it_has_earned(played):
    rows, _ = played
    expected = {
        **dict.fromkeys(("rule", "flow", "llm", "seated", "function", "flaky"), ("scored", 1)),
        **dict.fromkeys(("middleware", "falls back", "cached"), ("scored", 1)),
        **dict.fromkeys(("liar", "unsafe", "bad request", "builtin", "nothing"), ("scored", 0)),
        **dict.fromkeys(
            ("raises", "exits", "hangs", "spendthrift", "wordy", "=cheat"), ("failed", 0)
        ),
        **dict.fromkeys(("down", "broke", "silent"), ("outage", -1)),
    }
    assert {
        team: (r.status, r.score) for team, r in rows.fillna({"score": -1}).iterrows()
    } == expected
    for team, cause in {
        "raises": f"{HTML}') (test_evaluate.py, line",
        "hangs": "time",
        "spendthrift": "5 calls",
        "broke": "credit",
    }.items():
        assert cause in rows.why[team]

    figures = ["score", "tap", "rejected", "approvals"]
    assert rows.loc["liar", figures].equals(rows.loc["nothing", figures].rename("liar"))
    assert (rows.rejected["unsafe"], rows.approvals["rule"], rows.calls["spendthrift"]) == (1, 0, 5)
    for team in ("llm", "seated"):
        used = rows.loc[team, ["approvals", "calls", "input_tokens", "output_tokens", "cost"]]
        assert [*used] == [1, 2, 200, 20, pytest.approx(600e-6)]

    _check_the_files(*played)


def _check_the_files(rows, out):
    with (out / "results.csv").open(encoding="utf-8-sig", newline="") as file:
        lines = {line["team"]: line for line in csv.DictReader(file)}
    assert "'=cheat" in lines
    assert "Move the tap up." in (out / lines["seated"]["transcript"]).read_text()
    page = (out / "report.html").read_text()
    assert (HTML in page, "&lt;script&gt;" in page, "http" in page.replace("http-equiv", "")) == (
        False,
        True,
        False,
    )
    for number in range(len(rows)):
        assert f'href="#row-{number}"' in page
        assert f'id="row-{number}"' in page


def test_a_cap_stops_the_spending_and_a_later_run_does_only_the_rest(tmp_path):
    tasks = [task(name) for name in "abc"]

    def run(team, **cap):
        rows = evaluate(tasks, team, prices=(1e4, 0), out=tmp_path, workers=1, **cap)
        return rows[rows.team == "mover"]

    capped = run(mover(), max_cost=3)
    assert ([*capped.status], capped.cost.sum()) == (["scored", "skipped", "skipped"], 3)
    assert summarise(capped).loc[0, ["cases", "score", "unfinished"]].tolist() == [1, 1, 2]
    assert [*run(mover(), max_cost=3).calls] == [*capped.calls] == [2, 1, 0]
    written = Path(capped.transcript.iloc[0]).stat().st_mtime_ns
    assert [*run(mover()).score] == [1, 1, 1]
    assert Path(capped.transcript.iloc[0]).stat().st_mtime_ns == written


def test_a_case_is_run_anew_once_a_file_that_it_read_is_edited(tmp_path, monkeypatch):
    def reader(site):
        site.act([change("trafo:0", "tap_pos", int(Path("tap.txt").read_text()))])

    monkeypatch.chdir(tmp_path)
    for position in (1, 2):
        Path("tap.txt").write_text(str(position))
        assert evaluate(task(), reader, out="out", workers=1).tap[0] == position


def test_a_team_keeps_what_it_has_learnt_only_with_its_memory_on():
    def learner(site):
        if site.memory.latest(1):
            site.act([TAP])
        site.memory.record(Case(summary="The tap goes up."))

    rows = evaluate([task("a"), task("b")], learner, memory=["on", "case"], workers=1)
    scores = {team: [*own.score] for team, own in rows.groupby("team")}
    assert (scores["learner (memory on)"], scores["learner (memory case)"]) == ([0, 1], [0, 0])


def test_the_ready_made_teams_run_on_each_model_and_a_dead_provider_is_given_up():
    review = "Review", {"why": "It is safe.", "approved": True}
    rows = evaluate(
        task(), "planner_critic", model=says(proposing(TAP), "Drafted.", review), workers=1
    )
    assert (rows.score[0], rows.calls[0]) == (1, 3)
    rows = evaluate([task(n) for n in "abcd"], "agent", model=says(ConnectionError()), workers=1)
    whys = [*rows[rows.team == "agent"].why]
    assert ("server is up" in whys[2], "3 cases in a row" in whys[3]) == (True, True)


@pytest.mark.parametrize(
    ("given", "told"),
    [
        ({"suite": "restauration"}, "Did you mean 'restoration'"),
        ({"suite": []}, "nothing to evaluate"),
        ({"suite": [task(), task()]}, "Two tasks"),
        ({"limit": 0}, "1 to 10,000 cases"),
        ({"seed": -1}, "from 0 up"),
        ({"teams": [Rule(), Rule()]}, "Two teams"),
        ({"teams": {"builtin": Rule()}}, "Two teams"),
        ({"teams": 3}, "3 is not a team"),
        ({"teams": create_agent(says("No."))}, "function that takes the site"),
        ({"memory": "some"}, "case, on or off"),
        ({"budget": {"minutes": 1}}, "minutes"),
        ({"max_cost": 1}, "needs prices"),
        ({"prices": (1, -1)}, "from 0 up"),
        ({"prices": {"m": 1}}, "two numbers"),
        ({"workers": 0}, "1 or more"),
        ({"teams": "fdri"}, "Did you mean 'fdir'"),
        ({"suite": Task("a", "case9", "Do it.", lambda replay: 2)}, "not a score from 0 to 1"),
    ],
)
def test_bad_input_names_its_mend(given, told):
    with pytest.raises(EnerosError, match=told):
        evaluate(**{"suite": task(), "workers": 1} | given)


def test_a_team_that_holds_an_open_site_is_refused(open_site):
    site = open_site(ring())
    with pytest.raises(EnerosError, match="cannot be sent to a worker"):
        evaluate(task(), lambda _: site.snapshot())


def test_the_interval_is_wilsons():
    rows = pd.DataFrame({"team": "a", "score": [1.0] * 8 + [0.0] * 2, "status": "scored"})
    rest = "optimum cost seconds rejected approvals calls input_tokens output_tokens"
    (line,) = summarise(rows.assign(**dict.fromkeys(rest.split(), 0))).itertuples()
    exact = binomtest(8, 10).proportion_ci(method="wilson")
    assert (line.low, line.high) == pytest.approx(exact, abs=1e-5)
