import pytest

from eneros_llm.grid import Network
from eneros_llm.language import parse_text

from grids import ring


@pytest.mark.parametrize(
    ("text", "clauses"),
    [
        ("don't open line 1, but tag it", ["don't open line 1", "tag it"]),
        ("tag line 1 because it is down", ["tag line 1", "because it is down"]),
        ("shed 1,500 kW", ["shed 1,500 kw"]),
        ("网损多少？拉开开关2", ["网损多少?", "拉开开关2"]),
    ],
)
def test_a_request_is_cut_at_its_stops_and_joining_words(text, clauses):
    assert [each.text.strip() for each in parse_text(text, Network(ring())).clauses] == clauses


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Open switch 1 at 15:00", "at 15:00"),
        ("set gen 1 to 30 MW in ten minutes", "in 10 minutes"),
        ("close switch 4 once the crew is clear.", "once the crew is clear"),
        ("tomorrow, open switch 4", "tomorrow"),
        ("晚上八点把开关4合上", "晚上"),
        ("等检修结束,合上开关4", "等检修结束"),
        ("Open switch 4 now, then close switch 3", None),
        ("open switch 4 if you can", None),
        ("先断开开关4然后合上开关3", None),
        ("把1号机出力调高一点", None),
    ],
)
def test_a_time_or_a_condition_puts_a_command_off(text, words):
    assert parse_text(text).deferral == words
