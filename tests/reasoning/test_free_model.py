"""What a strong model may do in chat, and what `answered` says of its reply."""

import json

import pytest
from pydantic import BaseModel

from eneros_llm import Ref, ToolContext, tool

from grids import ring
from scripted import says

LOOK = ("element_state", {"elements": ["line:0"]})
OPEN = ("operate", {"elements": ["switch:12"], "action": "open"})


class Found(BaseModel):
    summary: str
    elements: list[Ref] = []
    numbers: list[int] = []


@tool
def spare_switch(ctx: ToolContext, is_typed: bool) -> Found:
    """Find a switch that carries nothing."""
    return Found(summary="Open switch:12.", elements=[Ref("switch", 12)] * is_typed)


@tool
def count_up(ctx: ToolContext) -> Found:
    """List many numbers."""
    return Found(summary="Here they are.", numbers=list(range(120)))


@tool
def broken(ctx: ToolContext) -> Found:
    """Fail."""
    raise KeyError("secret_column")


@pytest.fixture
def chat(open_site):
    def chat(*replies):
        site = open_site(ring(), model=(model := says(*replies)))
        for each in (spare_switch, count_up, broken):
            site.tools.add(each)
        return site, model

    return chat


def test_an_unsourced_figure_goes_back_once_with_the_reason(chat):
    site, model = chat(LOOK, "It is at 97.5 %.", "It is at 30.1 %.")
    run = site.ask("how is line 0")
    assert "97.5" in model.prompts[2][-1].text
    assert (run.answered, run.answer.splitlines()[0]) == (True, "It is at 30.1 %.")
    assert site.internals.runs.result(run.id).answered


def test_a_second_failure_is_told_with_the_tools_own_words(chat):
    site, model = chat(LOOK, "It is at 97.5 %.")
    run = site.ask("how is line 0")
    assert run.answer.startswith("The model's answer is withheld, as it has a figure that no tool")
    assert ("30.1 %" in run.answer, "97.5" in run.answer) == (True, False)
    assert (run.answered, len(model.prompts)) == (False, 3)


@pytest.mark.parametrize(
    ("request_", "reply", "answered"),
    [
        ("what is a contingency?", "The loss of one element, as in N-1.", True),
        ("what is the demand?", "About 42 MW.", False),
        ("is switch 12 open?", "Yes.", False),
        ("what is overloaded?", "line 0 is.", False),
        ("open the tie", "Which tie do you mean?", False),
    ],
)
def test_with_no_tool_it_may_explain_a_concept_and_no_more(chat, request_, reply, answered):
    run = chat(reply)[0].ask(request_)
    assert run.answered == answered
    assert (reply in run.answer) == (answered or reply.endswith("?"))
    assert ("Nothing was looked up" in run.answer) == answered


def test_it_can_say_what_the_model_of_the_grid_cannot_know(chat):
    why = "The model has no relay settings for line:0."
    run = chat(("cannot_answer", {"why": why}))[0].ask("what is the pickup of line 0?")
    assert (run.status, run.answer, run.answered) == ("completed", why, False)


def test_it_may_act_on_what_its_study_found_but_a_person_must_read_that(chat):
    site, _ = chat(("spare_switch", {"is_typed": True}), OPEN)
    run = site.ask("open a spare switch", approve=True)
    assert "the operator did not name switch:12: the tool spare_switch found it" in run.answer
    assert (run.answered, run.steps) == (True, [])
    assert len(site.approve(run.pending.id).steps) == 1


def test_an_id_in_a_results_text_is_not_a_find(chat):
    run = chat(("spare_switch", {"is_typed": False}), OPEN)[0].ask("open a spare switch")
    assert (run.verdicts, run.answered) == ([], False)


def test_it_pages_through_a_long_result(chat):
    site, model = chat(*(("count_up", {"offset": n}) for n in (0, 50, 100)), "That is all.")
    site.ask("count up")
    pages = [json.loads(m.text)["numbers"] for m in model.prompts[-1] if m.type == "tool"]
    assert pages[1][-1] == "and 20 more: call again with offset=100"
    assert [n for page in pages for n in page if isinstance(n, int)] == list(range(120))


def test_a_study_may_take_thirty_calls(chat):
    assert chat(*[LOOK] * 30, "It is at 30.1 %.")[0].ask("study line 0").answered


@pytest.mark.parametrize(
    "call", [("broken", {}), ("element_state", {**LOOK[1], "secret_column": 1})]
)
def test_no_internal_error_reaches_the_operator(chat, call):
    site, model = chat(call, "That did not work.")
    run = site.ask("try it")
    assert "secret_column" in model.prompts[1][-1].text
    assert (run.answered, "secret_column" in run.answer, "Arg" in run.answer) == (False,) * 3


def test_a_crash_in_the_loop_is_kept_in_the_report_and_out_of_the_answer(chat, monkeypatch):
    monkeypatch.setattr("eneros_llm.reasoning.loop.calls.run_tool_call", lambda *_, **__: 1 / 0)
    run = chat(LOOK)[0].ask("how is line 0")
    assert (run.status, run.answered, "Zero" in run.answer) == ("failed", False, False)
    assert "ZeroDivisionError" in run.reports["optimal"]["error"]
