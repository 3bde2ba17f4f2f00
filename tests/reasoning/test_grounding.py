import pytest

from eneros_llm.reasoning.grounding import claims_an_action, ungrounded_elements, ungrounded_figures

SOURCE = '{"element": "line:27", "loading_percent": 57.798, "losses_mw": 0.20268, "p_mw": -1234.5}'


@pytest.mark.parametrize(
    "answer",
    [
        "line 27 is at 57.8 %",
        "about 58%",
        "losses are 202.7 kW",
        "1,234.5 MW flows in",
        "线路27负载率５７.８％",
        "1. It is fine.\n2. Really.",
    ],
)
def test_figures_may_be_rounded_or_given_in_kw(answer):
    assert ungrounded_figures(answer, [SOURCE]) == []


@pytest.mark.parametrize(
    "answer",
    [
        "57.9 %",
        "line 58",
        "202.7 MW",
        "42.2 % spare",
        "fifty MW",
        "负荷五十兆瓦",
        "百分之八十",
        "5e3 MW",
    ],
)
def test_other_figures_are_caught(answer):
    assert ungrounded_figures(answer, [SOURCE])


@pytest.mark.parametrize(
    "source",
    [
        '{"element": "line:3"}',
        '{"line": 3}',
        '{"worst_lines": [12, 3]}',
        '{"element": "line", "index": 3}',
        "Cable 3 is hot.",
    ],
)
def test_an_element_has_a_source_however_a_tool_writes_it(source):
    assert ungrounded_elements("Line 3 is loaded, 线路3过载.", [source]) == []


@pytest.mark.parametrize(
    "source", ['{"element": "gen", "index": 3}', "line:31", '{"line_loading": 3.5}', "3 lines"]
)
def test_a_number_alone_is_no_source_of_an_element(source):
    assert [*map(str, ungrounded_elements("Line 3 is loaded.", [source]))] == ["line:3"]


@pytest.mark.parametrize(
    "words",
    [
        "If line 3 were opened, line 4 would be at 80 %.",
        "Nothing has been changed.",
        "The tap is set to 2.",
        "I have checked the flow.",
        "我已计算潮流。",
        "开关3已断开。",
    ],
)
def test_a_state_a_study_or_a_supposition_claims_no_action(words):
    assert not claims_an_action(words, is_an_answer=False)
