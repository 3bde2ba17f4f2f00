"""Each of a model's calls is carried out, or the answer says which was not, and why."""

import pytest
from langchain_core.messages import AIMessage

from grids import ring, stock
from scripted import says

REQUEST = "tag gen 0 and set gen 1 to 90 MW"
TAG = ("hang_tag", {"element": "gen:0"})
TOTALS = ("grid_totals", {})


def setting(amount, element="gen:1", how="to"):
    return "set_value", {"element": element, "how": how, "amount": amount}


@pytest.fixture
def chat(open_site):
    return lambda *replies: open_site(stock("case9"), model=says(*replies))


def state(site):
    return [str(tag.element) for tag in site.tags()], site.snapshot().value("gen:1", "p_mw")


@pytest.mark.parametrize("calls", [[TAG, setting(90)], [setting(90), TOTALS, TAG]])
def test_calls_of_different_agents_each_pass_the_gate_under_their_owner(chat, calls):
    run = (site := chat(calls, "Done.")).ask(REQUEST, approve=True)
    assert (run.status, state(site)) == ("completed", (["gen:0"], 90))
    assert "Done: set gen:1 p_mw to 90, tag gen:0." in run.answer
    assert {e.actor for e in site.audit() if e.kind == "verdict"} == {"maintenance", "optimal"}


@pytest.mark.parametrize("first", [setting(90), setting(5, how="up")])
def test_a_relative_command_starts_where_the_one_before_it_ends(chat, first):
    site = chat([first, setting(5, how="up")], "Done.")
    run = site.ask("set gen 1 to 90 MW or raise it by 5 MW, then by 5 MW more", approve=True)
    assert (run.status, state(site)) == ("completed", ([], 95))


def test_a_question_after_a_command_is_answered(chat):
    run = chat([TAG, TOTALS], "Done.").ask("tag gen 0, and what is the demand?", approve=True)
    assert (run.status, "315" in run.answer, "Done: tag" in run.answer) == ("completed", True, True)


def test_each_read_back_says_what_is_still_to_come_and_a_no_names_its_part(chat):
    run = (site := chat([TAG, setting(90)], "Done.")).ask(REQUEST)
    assert "Still to come: the setting of gen:1." in run.answer
    run = site.decline(site.approve(run.pending.id).pending.id)
    assert (run.status, state(site)) == ("rejected", (["gen:0"], 85))
    assert "Done: tag gen:0.\nNot done: the setting of gen:1" in run.answer
    assert "declined by" in run.answer


@pytest.mark.parametrize(
    ("request_", "parts"),
    [
        (REQUEST, ["Not done: the tag on gen:0", "Not done: the setting of gen:1"]),
        ("给机组0挂牌，机组1调到90MW", ["未执行：发电机0的标示牌", "未执行：发电机1的调整"]),
    ],
)
def test_a_no_to_the_first_holds_back_the_second(chat, request_, parts):
    run = (site := chat([TAG, setting(90)], "Done.")).ask(request_)
    run = site.decline(run.pending.id)
    assert (run.status, state(site)) == ("rejected", ([], 85))
    assert all(part in run.answer for part in parts)


@pytest.mark.parametrize("is_first", [True, False])
@pytest.mark.parametrize(
    ("bad", "why"),
    [
        (
            ("set_value", {"element": "gen:1", "how": "sideways"}),
            "the setting of gen:1: I could not",
        ),
        (("set_power", {"element": "gen:1"}), "the part about gen:1: I have no tool"),
        (("hang_tag", {"element": "gen:1", "colour": "red"}), "the tag on gen:1: I could not"),
    ],
)
def test_a_bad_call_beside_a_good_one_is_named(chat, bad, why, is_first):
    site = chat([bad, TAG] if is_first else [TAG, bad], "Both are done.")
    run = site.ask(REQUEST, approve=True)
    assert (run.status, state(site)) == ("escalated", (["gen:0"], 85))
    assert f"Done: tag gen:0.\nNot done: {why}" in run.answer
    assert (run.answered, "Both" in run.answer, "=" in run.answer) == (False, False, False)


def test_a_bad_command_beside_a_question_is_not_called_done(chat):
    run = chat([TOTALS, ("set_value", {"element": "gen:1"})], "It is set.").ask(REQUEST)
    assert (run.status, "It is set" in run.answer) == ("escalated", False)
    assert "Not done: the setting of gen:1" in run.answer


def test_a_call_that_the_model_corrects_is_not_held_against_it(chat):
    site = chat([TAG, ("set_value", {"element": "gen:1"})], [TAG, setting(90)], "Done.")
    run = site.ask(REQUEST, approve=True)
    assert (run.status, state(site)) == ("completed", (["gen:0"], 90))
    assert "Not done" not in run.answer


def test_a_figure_that_was_never_given_is_asked_for_and_the_rest_is_accounted_for(chat):
    run = (site := chat([TAG, setting(77)])).ask(REQUEST, approve=True)
    assert (run.status, state(site)) == ("escalated", (["gen:0"], 85))
    assert "Done: tag gen:0.\nNot done: the setting of gen:1" in run.answer
    assert "What figure do you have in mind?\n" in run.answer
    run = (site := chat([setting(90), setting(77, "gen:0")])).ask(REQUEST, approve=True)
    assert (run.steps, "Not done: the setting of gen:1" in run.answer) == ([], True)


def test_a_rejected_part_stays_named_when_the_model_goes_on_without_it(chat):
    site = chat([setting(90), setting(90, "gen:0")], setting(90), "Done.")
    site.tag("gen:0", "work")
    run = site.ask("set gen 0 and gen 1 to 90 MW", approve=True)
    assert (run.status, state(site)[1]) == ("escalated", 90)
    assert "Not done: the setting of gen:0: " in run.answer


def test_what_was_carried_out_is_not_repeated_after_a_later_part_is_rejected(chat):
    calls = [setting(5, how="up"), ("operate", {"elements": ["gen:0"], "action": "open"})]
    (site := chat(calls)).tag("gen:0", "work")
    run = site.ask("raise gen 1 by 5 MW and switch off gen 0", approve=True)
    assert (run.status, state(site)[1]) == ("rejected", 90)
    assert "Not done: the switching of gen:0: " in run.answer


def test_a_call_that_is_no_json_is_named_if_the_model_leaves_it_out(chat):
    broken = {"name": "set_value", "args": '{"element": "gen:1", ', "id": "2", "error": None}
    both = AIMessage("", tool_calls=[{"name": TAG[0], "args": TAG[1], "id": "1"}])
    both.invalid_tool_calls = [broken]
    run = chat(both, TAG, "Done.").ask(REQUEST, approve=True)
    assert (run.status, run.answer.count("Not done")) == ("escalated", 1)
    assert "the setting of gen:1: I could not" in run.answer


def test_a_second_fault_is_not_dropped(open_site):
    model = says([("report_fault", {"element": f"line:{n}"}) for n in (1, 4)])
    run = open_site(ring(), model=model).ask("line 1 and line 4 have faulted", approve=True)
    assert run.status == "escalated"
    assert "Not done: the report on line:4: it cannot be proposed with the others." in run.answer


def test_an_agent_that_triage_hands_to_goes_on(chat):
    site = chat(("hand_off", {"agent": "maintenance"}), TAG)
    assert (site.ask("tag gen 0", approve=True).status, state(site)[0]) == ("completed", ["gen:0"])
