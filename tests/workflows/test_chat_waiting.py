"""What becomes of a conversation's waiting command when the operator says something else."""

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from eneros_llm import EnerosError, Site

from grids import operations, ring
from scripted import says

OPEN = ("operate", {"elements": ["switch:12"], "action": "open"})
LOOK = ("element_state", {"elements": ["line:0"]})
TAG = ("hang_tag", {"element": "line:0"})
THREAD = {"configurable": {"thread_id": "1"}}


@pytest.fixture
def waiting(open_site):
    """Gives a site whose thread "a" waits to open switch 12, and that permit's id."""

    def waiting(*replies):
        site = open_site(ring(), model=says(OPEN, *replies))
        return site, site.ask("open switch 12", thread="a").pending.id

    return waiting


@pytest.mark.parametrize("approve", [False, True])
def test_questions_leave_the_command_waiting_and_never_approve_it(waiting, approve):
    site, permit = waiting(LOOK, "It is fine.", LOOK, "It is live.")
    for request in ("how is line 0", "is it live"):
        run = site.ask(request, thread="a", approve=approve)
        assert (run.status, run.answered, run.pending, run.verdicts) == (
            "completed",
            True,
            None,
            [],
        )
        assert "Still waiting for approval: open switch:12." in run.answer
    assert ([each.id for each in site.pending()], site.snapshot().revision) == ([permit], 0)
    run = site.approve(permit)
    assert (operations(run), run.answered) == (["open switch:12"], True)
    assert run.answer.startswith("Done: open switch:12.")
    assert site.resume() == []


def test_it_can_be_approved_after_a_question_and_a_restart(tmp_path, open_site):
    with Site.open(grid=ring(), state=tmp_path, model=(model := says(OPEN, LOOK, "Fine."))) as site:
        permit = site.ask("open switch 12", thread="a").pending.id
        site.ask("how is line 0", thread="a")
    assert "still waits for approval: open switch:12" in model.prompts[1][-1].text
    assert operations(open_site(state=tmp_path).approve(permit)) == ["open switch:12"]


def test_a_new_command_withdraws_it_and_says_so(waiting):
    site, permit = waiting(TAG)
    run = site.ask("tag line 0", thread="a")
    assert "The command that was waiting is withdrawn: open switch:12." in run.answer
    assert site.pending() == [run.pending]
    with pytest.raises(EnerosError, match="withdrawn"):
        site.approve(permit)


def test_a_cancellation_withdraws_it_once(waiting):
    site, _ = waiting(("withdraw_command", {}))
    run = site.ask("cancel that", thread="a")
    assert run.answer == "The command that was waiting is withdrawn: open switch:12."
    assert (run.answered, site.pending(), site.resume()) == (True, [], [])
    run = site.ask("取消", thread="a")
    assert (run.answered, run.answer) == (False, "本次对话没有待批准的指令，未做任何改动。")


def test_yes_approves_nothing_and_is_told_how(waiting):
    site, permit = waiting(("explain_approval", {}))
    run = site.ask("yes", thread="a", approve=True)
    assert (run.answered, site.snapshot().revision) == (False, 0)
    assert f'site.approve("{permit}")' in run.answer
    assert "No command" in site.ask("yes", thread="b").answer


@pytest.fixture
def studio(open_site):
    def studio(*replies):
        site = open_site(ring(), model=says(OPEN, *replies))
        graph = site.graph("chat", checkpoints=False).builder.compile(InMemorySaver())
        return site, graph, lambda text: graph.invoke({"messages": [("user", text)]}, THREAD)

    return studio


def test_the_graph_asks_again_about_the_same_permit(studio):
    site, graph, say = studio(LOOK, "It is fine.", ("explain_approval", {}))
    (first,) = say("open switch 12")["__interrupt__"]
    state = say("how is line 0")
    assert state["messages"][-1].text.startswith("It is fine.\nStill waiting")
    assert state["__interrupt__"][0].value == first.value
    assert "resume the interrupt" in say("yes")["answer"]
    assert graph.invoke(Command(resume=first.value["answer_with"]), THREAD)["answered"]
    assert not site.snapshot().value("switch:12", "closed")


def test_an_answer_to_the_withdrawn_permit_does_not_approve_the_new_one(studio):
    site, graph, say = studio(TAG)
    (first,) = say("open switch 12")["__interrupt__"]
    say("tag line 0")
    for stale in (first.value["answer_with"], True):
        assert "error" in graph.invoke(Command(resume=stale), THREAD)["__interrupt__"][0].value
    assert site.snapshot().revision == 0
