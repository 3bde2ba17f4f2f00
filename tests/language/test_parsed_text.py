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
