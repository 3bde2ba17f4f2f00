import copy
import json
import pickle

import jsonschema
import pytest

from eneros_llm.domain import ENGLISH_ONLY, Bilingual, Change, InputError, Ref, Sentence, Violation
from eneros_llm.i18n import Text, as_sentence, joined, listed, render, text_at, with_chinese

LINE = Ref("line", 12)
STUCK = Text("{device} did not move", device=LINE)


class Finding(Bilingual):
    summary: Sentence
    notes: tuple[Sentence, ...] = ()


def test_a_text_is_its_english_and_its_values_take_their_own_chinese():
    assert STUCK == "line:12 did not move"
    assert STUCK.zh == "线路12拒动"
    closing = Change(element="switch", index=3, field="closed", value=True)
    assert listed([closing, STUCK, LINE], 2).zh == "合上开关3、线路12拒动，另有 1 项"


def test_a_users_braces_stay_text():
    assert Text("{device} did not move", device="{device.__class__}").zh == "{device.__class__}拒动"
    assert str(InputError("a {brace} of my own")) == "a {brace} of my own"
    assert InputError("").message_zh == ""


def test_joining_keeps_both_languages_each_with_its_punctuation():
    both = joined([STUCK, "", None, STUCK], "; ")
    assert (both, both.zh) == (f"{STUCK}; {STUCK}", "线路12拒动；线路12拒动")
    assert joined([as_sentence(STUCK), STUCK], "; ").zh == "线路12拒动；线路12拒动"
    told = as_sentence(STUCK) + " " + as_sentence(STUCK)
    assert told == "Line:12 did not move. Line:12 did not move."
    assert told.zh == "线路12拒动。线路12拒动。"


@pytest.mark.parametrize("again", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_an_error_keeps_its_chinese_when_it_is_copied(again):
    error = again(InputError("{device} did not move", device=LINE))
    assert (str(error), error.message_zh) == (STUCK, STUCK.zh)


def test_a_value_keeps_its_chinese_through_json_and_its_schema_says_so():
    data = json.loads(Finding(summary=STUCK, notes=[STUCK, "mine"]).model_dump_json())
    assert data["summary"] == STUCK
    assert (data["summary_zh"], data["notes_zh"]) == (STUCK.zh, [STUCK.zh, "mine"])
    jsonschema.validate(data, Finding.model_json_schema(mode="serialization"))
    back = Finding(**data)
    assert (back.summary_zh, render(back.notes[0], "zh")) == (STUCK.zh, STUCK.zh)
    assert back.model_dump(context=ENGLISH_ONLY).keys() == {"summary", "notes"}


def test_what_was_stored_with_no_chinese_shows_in_english():
    old = Violation.model_validate_json('{"rule": "topology", "message": "switch:3 is tagged"}')
    assert render(old, "zh") == old.message_zh == "switch:3 is tagged"


def test_a_subclass_may_declare_the_chinese_field_itself():
    class Own(Finding):
        summary_zh: str

    own = Own(summary="Fine.", summary_zh="正常。")
    assert own.summary_zh == render(own.summary, "zh") == own.model_dump()["summary_zh"] == "正常。"


def test_plain_data_keeps_its_chinese_at_any_depth():
    data = json.loads(json.dumps(with_chinese({"rows": [{"why": STUCK, "at": LINE}]})))
    assert text_at(data["rows"][0], "why").zh == STUCK.zh
