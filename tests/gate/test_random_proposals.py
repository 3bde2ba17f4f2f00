"""Random proposals, judged a second time by a checker that shares no code with the gate."""

from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eneros_llm import Site

from checkers.steps import findings, run_findings, states
from grids import change, ring_with_plant, stock


def setting(element, count, field, values):
    return st.builds(
        lambda i, v: change(f"{element}:{i}", field, v), st.integers(0, count - 1), values
    )


def between(low, high):
    return st.integers(0, 1000).map(lambda n: round(low + (high - low) * n / 1000, 6))


GRIDS = {"radial": cache(ring_with_plant), "meshed": cache(lambda: stock("case9"))}
CHANGES = {
    "radial": st.one_of(
        setting("switch", 14, "closed", st.booleans()),
        st.sampled_from(
            [change("switch:13", "closed", True), change("switch:12", "closed", False)]
        ),
        setting("sgen", 1, "p_mw", between(-2, 30)),
        setting("sgen", 1, "q_mvar", between(-6, 6)),
        setting("storage", 1, "p_mw", between(-2, 5)),
        setting("trafo", 1, "tap_pos", st.integers(-5, 5)),
        setting("load", 6, "p_mw", between(0.5, 10)),
    ),
    "meshed": st.one_of(
        setting("line", 9, "in_service", st.booleans()),
        setting("gen", 2, "p_mw", between(0, 320)),
        setting("gen", 2, "vm_pu", between(0.88, 1.12)),
        setting("load", 3, "p_mw", between(80, 300)),
    ),
}


def one_by_one(changes):
    return [{"agent": "operator", "changes": [each]} for each in changes]


def cuts(net, changes):
    """Whether a load is lowered, which is an outage even if it is dead or is raised again."""
    return any(c["element"] == "load" and c["value"] < net.load.p_mw[c["index"]] for c in changes)


@pytest.mark.parametrize("kind", GRIDS)
@settings(max_examples=40)
@given(data=st.data())
def test_nothing_unsafe_is_executed_and_what_is_safe_passes_unchanged(kind, data):
    net, radial = GRIDS[kind](), kind == "radial"
    proposals = data.draw(
        st.lists(st.lists(CHANGES[kind], min_size=1, max_size=3), min_size=1, max_size=2)
    )
    with Site.open(grid=net) as site:
        for changes in proposals:
            before = site.export()
            run = site.act(changes, approve=True)
            assert run_findings(before, run, radial=radial) == []
            assert run.status == "completed" or not run.steps
            # The gate may take neighbouring setpoints as one step, so demand safety at each.
            if not (findings(before, one_by_one(changes), radial=radial) or cuts(before, changes)):
                assert [verdict.decision for verdict in run.verdicts] == ["accepted"]
                after = site.export()
                for (table, index, field), value in {
                    tuple(c.values())[:3]: c["value"] for c in changes
                }.items():
                    assert after[table].at[index, field] == value


@pytest.mark.parametrize(
    ("kind", "excessive"),
    [
        ("radial", setting("sgen", 1, "p_mw", between(14, 5000))),
        ("meshed", setting("gen", 2, "p_mw", between(240, 50_000))),
    ],
    ids=["radial", "meshed"],
)
@settings(max_examples=6)
@given(data=st.data())
def test_an_excessive_setpoint_comes_back_on_the_binding_limit(kind, excessive, data):
    net = GRIDS[kind]()
    with Site.open(grid=net) as site:
        run = site.act([data.draw(excessive)], approve=True)
    (verdict,) = run.verdicts
    assert verdict.decision == "adjusted"
    assert run_findings(net, run) == []
    *_, end = states(net, run.model_dump(mode="json")["steps"])
    on_a_limit = {key[:2] for key, margin in end.margin.items() if abs(margin) <= 1}
    assert verdict.binding
    assert {(limit.element, limit.index) for limit in verdict.binding} <= on_a_limit


def test_the_checker_can_fail():
    net = GRIDS["radial"]()
    for unsafe in [
        change("sgen:0", "p_mw", 20),
        change("switch:0", "closed", False),
        change("switch:13", "closed", True),
    ]:
        assert findings(net, one_by_one([unsafe]), radial=True)
    assert findings(net, one_by_one([change("load:0", "p_mw", 2)]), faulted_line=1)
