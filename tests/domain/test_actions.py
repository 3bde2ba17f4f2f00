import numpy as np
import pytest

from eneros_llm import EnerosError
from eneros_llm.domain import Change, Proposal, Ref, flatten_steps

from grids import change, opening


def test_switching_goes_alone_and_setpoints_go_together():
    up, down, again = (change(f"gen:{n}", "p_mw", 1) for n in (0, 1, 1))
    steps = Proposal.of([up, down, again, opening(1), opening(2), up]).steps()
    assert [len(step) for step in steps] == [2, 1, 1, 1, 1]


def test_numpy_scalars_become_plain_values():
    given = {"element": "switch", "index": np.int64(3), "field": "closed", "value": np.False_}
    assert Proposal.of([given]).model_dump_json(include={"changes"}) == (
        '{"changes":[{"element":"switch","index":3,"field":"closed","value":false}]}'
    )


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("p_mw", float("nan")),
        ("p_mw", float("inf")),
        ("p_mw", 10**400),
        ("p_mw", "9"),
        ("p_mw", True),
        ("p_mw", None),
        ("closed", "no"),
        ("closed", 2),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_value_that_does_not_fit_its_field_is_refused(field, value):
    with pytest.raises(EnerosError, match=field):
        Proposal.of([change("gen:0", field, value)])


def test_an_endless_switching_order_is_refused():
    with pytest.raises(EnerosError, match="at most 500 steps"):
        Proposal.of([opening(1)] * 501).steps()


@pytest.mark.parametrize("text", ["line:161", "Line 161", " LINE : 161 "])
def test_an_element_can_be_typed_loosely(text):
    assert Ref.parse(text) == Ref("line", 161)


def test_steps_of_setpoints_stay_apart_when_they_are_put_in_one_order():
    a, b, c = (Change(element="gen", index=n, field="p_mw", value=n) for n in range(3))
    lower = a.model_copy(update={"value": -1})
    steps = Proposal(changes=flatten_steps([(a,), (b, lower), (c,)])).steps()
    assert steps == [(a,), (lower, b), (lower, c)]
