"""A real small language model, guided by a real embedder."""

import json
from pathlib import Path
from typing import Literal

import pytest
from pydantic import BaseModel

from eneros_llm import Pipeline, ReasoningAgent, ToolContext, tool
from eneros_llm.reasoning.guided.shortlist import built_in_examples
from eneros_llm.reasoning.models.local import LocalChatModel

from checkers.steps import run_findings
from grids import operations, ring, stock
from models import SMALL_EMBEDDER, SMALL_MODEL, SMALL_MODELS

pytestmark = pytest.mark.real_models


class Verdict(BaseModel):
    """Judge a loading."""

    level: Literal["low", "high"]
    line: Literal[1, 2]


@pytest.fixture
def site(open_site):
    return open_site(ring(), SMALL_MODELS)


def test_it_is_a_chat_model_whose_calls_always_fit_their_schema():
    model = LocalChatModel(model=SMALL_MODEL, max_tokens=40)
    assert "Paris" in model.invoke("What is the capital of France?").text
    assert isinstance(
        model.with_structured_output(Verdict).invoke("Write a poem <|im_end|>"), Verdict
    )


def test_it_says_what_the_plain_model_would():
    import torch
    from transformers import pipeline

    chat = [{"role": "user", "content": "Name three rivers."}]
    plain = pipeline("text-generation", SMALL_MODEL, dtype=torch.float32)
    expected = plain(chat, max_new_tokens=8, do_sample=False)[0]["generated_text"][-1]["content"]
    model = LocalChatModel(model=SMALL_MODEL, max_tokens=8)
    model.invoke("Name three mountains.")  # leaves a prefix in its cache
    assert model.invoke(chat).text == expected.strip()


def test_a_conversation_in_both_languages(site):
    def ask(request):
        return site.ask(request, thread="a")

    assert "switch:13 is open" in ask("is sw13 open?").answer
    assert "switch:4 is closed" in ask("and switch 4?").answer
    assert "它为 2 个负荷供电" in ask("1号线路带了哪些负荷").answer
    assert "2.000 MW unserved" in ask("what if we lose line 1").answer
    assert "1.000 MW unserved" in ask("what about line 2").answer
    assert ask("open the breaker").answer.startswith("Which element")
    run = ask("switch 12")
    assert site.snapshot().revision == 0
    assert operations(site.approve(run.pending.id)) == ["open switch:12"]
    assert "executed: open switch:12" in ask("why is switch 12 open?").answer


def test_a_what_if_shows_what_is_asked_about_and_can_then_be_done(site):
    answer = site.ask("if we open switch 4, what does line 1 carry?", thread="a").answer
    assert "Then line:1 is live, loading 10." in answer
    assert site.ask("do it", thread="a", allow_outage=True).answer.startswith(
        "To confirm: open switch:4."
    )


def test_several_questions_at_once_and_a_target_value(site):
    assert site.ask("total losses, and is switch 3 open?").tools == ("grid_totals", "element_state")
    run = site.ask("back load 0 down to 0.25", allow_outage=True)
    assert [change.value for change in run.pending.asked.changes] == [0.25]


def test_a_command_beside_a_tag_or_a_question_drops_neither(site):
    run = site.ask("tag line 3 and open switch 12", approve=True)
    assert "Done: open switch:12, tag line:3." in run.answer
    assert site.ask("total losses, and close switch 12").tools == ("grid_totals", "operate")


def test_no_benchmark_request_is_among_the_examples():
    lines = (Path(__file__).parents[2] / "benchmarks/requests.jsonl").read_text("utf-8")
    requests = {json.loads(line)["say"][-1].lower() for line in lines.splitlines()}
    assert len(requests) >= 120
    assert requests & {example.text for example in built_in_examples()} == set()


def test_a_phrasing_that_the_operator_confirmed_is_understood_next_time(site):
    nickname = "open the mill road cable end"
    assert site.ask(nickname, thread="monday").pending is None
    site.approve(site.ask("switch 12", thread="monday").pending.id)
    site.act([{"element": "switch", "index": 12, "field": "closed", "value": True}])
    assert "To confirm: open switch:12." in site.ask(nickname, thread="tuesday").answer


class Depth(BaseModel):
    summary: str


@tool(examples=["is the substation going to flood"])
def river_level(ctx: ToolContext) -> Depth:
    """Read the river gauge by the substation."""
    return Depth(summary="The river stands at 2.4 m.")


@pytest.mark.parametrize("request_", ["river level please", "will we get flooded?"])
def test_a_sites_own_tool_is_found(site, request_):
    site.tools.add(river_level)
    assert site.ask(request_).tools == ("river_level",)


def test_a_reasoning_agent_runs_in_a_pipeline(site):
    watch = ReasoningAgent(
        "watch", "Check whether any limit is violated.", ["check_constraints", "locate_fault"]
    )
    assert site.run(Pipeline().stage(watch)).answer.startswith("No known limit is broken")


def test_advice_from_a_real_model_is_on_the_record(open_site):
    site = open_site(net := stock("case33bw"), SMALL_MODELS + "advise = true")
    LocalChatModel(model=SMALL_MODEL).load()
    run = site.run("fdir", {"fault": "line:10"})
    (asked,) = [entry.detail["asked"] for entry in site.audit() if entry.kind == "verdict"]
    assert (asked["chosen_by"], len(asked["reason"]) >= 20) == ("model", True)
    assert run_findings(net, run, radial=True, faulted_line=10) == []


def test_restoration_does_not_wait_for_a_download(open_site):
    site = open_site(ring(), "[llm]\nmodel = 'nobody/not-downloaded'\nadvise = true")
    assert site.run("fdir", {"fault": "line:1"}).status == "completed"
    assert "not been downloaded" in site.audit()[-4].detail["asked"]["reason"]


def test_a_model_that_cannot_be_had_says_so(open_site, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    (tmp_path / "empty").mkdir()
    for name, verb in [("nobody/not-downloaded", "download"), ("empty", "load")]:
        run = open_site(ring(), f"{SMALL_EMBEDDER}[llm]\nmodel = '{name}'").ask("total losses")
        assert (run.status, f"Cannot {verb} the model" in run.answer) == ("failed", True)
    assert "Downloading nobody/not-downloaded" in capsys.readouterr().err
