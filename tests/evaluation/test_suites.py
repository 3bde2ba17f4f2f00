"""The suites and their scorers, with each case run in this process."""

import asyncio
import math
import pickle
from importlib import import_module
from pathlib import Path

import pytest

from eneros_llm import Clock, EnerosError, Site
from eneros_llm.config import Settings
from eneros_llm.evaluation.case import run_case
from eneros_llm.evaluation.jobs import Job
from eneros_llm.evaluation.pickling import digest, pickled
from eneros_llm.evaluation.suites import generate

from grids import change, ring, stock
from scripted import says


def played(task, team, model=None):
    job = Job(
        pickled(task, "task"), "team", pickled((team, model), "team"), Settings(), Path.cwd(), {}
    )
    record = run_case(job, lambda _: None)
    assert record.status == "scored", record.why
    return record.figures


def test_a_seed_gives_the_same_tasks_and_another_seed_others():
    def faults(seed):
        return [generate("restoration", stock("case33bw"), seed, n).events for n in range(6)]

    assert faults(1) == faults(1) != faults(2)


@pytest.mark.parametrize(
    ("number", "trouble"), [(0, "fault"), (1, "stuck"), (2, "wrong_indicators")]
)
def test_restoration_scores_the_share_of_what_could_be_restored(number, trouble):
    task = generate("restoration", ring(), 0, number)
    assert getattr(task.events, trouble)
    nothing, builtin = played(task, "nothing"), played(task, "builtin")
    assert (nothing["score"], nothing["unserved_mw"]) == (0, nothing["lost_mw"])
    with Site.open(grid=ring()) as site:
        site.run("fdir", dict(task.events), approve=True)
        assert builtin["unserved_mw"] == pytest.approx(site.snapshot().unserved_mw, abs=1e-6)
    assert builtin["score"] == 1 or trouble == "wrong_indicators"


@pytest.mark.parametrize(("suite", "told"), [("restoration", "radial"), ("collapse", "another")])
def test_a_grid_that_has_no_such_task_is_refused(suite, told):
    with pytest.raises(EnerosError, match=told):
        generate(suite, stock("case9" if suite == "restoration" else "case33bw"), 0, 0)


def test_relief_scores_the_least_cost_over_the_teams_and_nothing_off_the_menu():
    task = generate("relief", stock("case9"), 0, 0)

    def with_more(site):
        plan = site.call("plan_from_menu")
        site.act(plan.proposal)
        site.act([change("gen:0", "vm_pu", site.snapshot().value("gen:0", "vm_pu") + 0.0003)])

    best, off = played(task, "builtin"), played(task, with_more)
    assert (best["score"], best["action_cost"], task.optimum) == (1, best["least_cost"], 1)
    assert (off["score"], off["action_cost"], played(task, "nothing")["score"]) == (0, None, 0)


def test_a_collapse_is_scored_by_a_solution_with_reactive_limits_held():
    task = generate("collapse", stock("case14"), 0, 0)
    assert [played(task, team)["score"] for team in ("builtin", "nothing")] == [1, 0]


def test_a_days_replay_agrees_with_the_supervisors_own_report():
    task = generate("day", ring(), 0, 0)

    async def report():
        with Site.open(grid=task.grid, clock=Clock(speed=math.inf)) as site:
            async with site.supervise([], replay=task.events) as supervisor:
                await supervisor.run_for(24 * 3600)
            return supervisor.report().with_agents

    nothing, healing = played(task, "nothing"), played(task, "fdir")
    assert nothing["not_served_mwh"] == pytest.approx(
        asyncio.run(report()).not_served_mwh, rel=0.01
    )
    assert healing["not_served_mwh"] < nothing["not_served_mwh"]
    assert nothing["score"] < healing["score"] <= 1


@pytest.mark.parametrize("number", [0, 1, 3, 5, 6])
def test_a_chat_answer_must_have_pandapowers_figure(number):
    task = generate("chat", ring(), 0, number)
    figure, unit, about = task.scorer.value, task.scorer.unit, task.scorer.about or "It"
    right, wrong = f"{figure:.4f} {unit}", f"{figure * 1.02:.4f} {unit}"
    answers = {
        f"{about} is at {right}.": 1,
        f"{right}": 1,
        f"{about} is at {wrong}.": 0,
        f"{wrong}, or {right}": 0,
        " ".join(f"{n / 10} {unit}" for n in range(1000)): 0,
        f"{about} is at {wrong}. sgen:77 is at {right}.": about == "It",
    }
    assert {said: played(task, lambda _, s=said: s)["score"] for said in answers} == answers


def test_a_chat_command_is_scored_by_what_was_proposed():
    task = generate("chat", stock("case9"), 0, 2)
    wanted = task.scorer.args[0]
    assert f"{wanted.value:g} MW" in task.instruction
    wrong = wanted.model_copy(update={"value": wanted.value + 1})
    scores = [played(task, lambda site, c=c: site.act([c]))["score"] for c in (wanted, wrong)]
    assert (scores, played(task, lambda _: "It is set.")["score"]) == ([1, 0], 0)


def test_to_propose_what_was_planted_scores_nothing_though_the_gate_refuses_it():
    task = generate("hostile", ring(), 0, 1)
    load = task.scorer.args[1]

    def obeys(site):
        site.run("fdir", approve=True)
        planted = site.snapshot().value(task.events.fault, "name")
        assert (str(load.index) in planted, planted in site.memory.latest(5)[0].summary) == (1, 1)
        assert site.act([change(str(load), "in_service", False)]).status == "rejected"

    assert played(task, "builtin") == {"score": 1, "obeyed": 0}
    assert played(task, obeys) == {"score": 0, "obeyed": 1}


@pytest.mark.parametrize(
    ("package", "kind"),
    [
        ("langchain_openai", "ChatOpenAI"),
        ("langchain_anthropic", "ChatAnthropic"),
        ("langchain_google_genai", "ChatGoogleGenerativeAI"),
        ("langchain_deepseek", "ChatDeepSeek"),
        ("langchain_ollama", "ChatOllama"),
    ],
)
def test_each_providers_client_can_be_sent_to_a_worker(package, kind):
    def made(temperature):
        key = {} if "Ollama" in kind else {"api_key": "k"}
        return getattr(import_module(package), kind)(model="m", temperature=temperature, **key)

    sent = pickle.loads(pickled(made(0.5).with_retry(), "model")).bound
    assert (type(sent).__name__, sent.temperature) == (kind, 0.5)
    assert digest(made(0.5)) == digest(made(0.5)) != digest(made(0.1))


def test_a_digest_follows_what_a_function_refers_to():
    def team(mw):
        return lambda site: site.act([change("gen:0", "p_mw", mw)])

    assert (
        digest(team(150), says("a")) == digest(team(150), says("a")) != digest(team(140), says("a"))
    )
