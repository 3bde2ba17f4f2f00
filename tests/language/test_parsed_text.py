import pytest

from eneros_llm.grid import Network
from eneros_llm.language import parse_text

from grids import ring


@pytest.mark.parametrize(
    ("text", "clauses"),
    [
        ("total losses, and the lowest voltage", ["total losses", "the lowest voltage"]),
        ("网损多少还有最低电压", ["网损多少", "最低电压"]),
        ("现在还有多少负荷没电", ["现在还有多少负荷没电"]),
        ("还有没有越限", ["还有没有越限"]),
    ],
)
def test_a_request_is_cut_only_where_a_word_joins_two_things(text, clauses):
    assert parse_text(text, Network(ring())).clauses == clauses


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
