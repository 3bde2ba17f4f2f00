import pytest

from eneros_llm.domain import InputError
from eneros_llm.tools.builtin.inspection.calculator import calculate


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("4.955 * 24", 118.92),
        ("2 * 3^2 - -1", 19),
        ("（1 + 2）× 4 ÷ 8", 1.5),
        ("round(sqrt(3) * 20 * 0.645, 2)", 22.34),
        ("3 * tan(acos(0.8)) + max(1, 2)", 4.25),
    ],
)
def test_arithmetic_is_done(expression, value):
    assert calculate.function(None, expression).value == pytest.approx(value)


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("1 / 0", "divides by zero"),
        ("9 ** 9 ** 9", "no value"),
        ("1e308 * 10", "no value"),
        ("(-8) ^ 0.5", "no value"),
        *((text, "not arithmetic") for text in ("", "x", "3 MW", "1,000", "'a' * 3", "True + 1")),
        *((text, "not arithmetic") for text in ("len([1])", "pi.real", "1 << 99", "sqrt(1, 2)")),
    ],
)
def test_anything_else_is_refused(expression, message):
    with pytest.raises(InputError, match=message):
        calculate.function(None, expression)
