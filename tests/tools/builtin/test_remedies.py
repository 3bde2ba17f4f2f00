import math

import numpy as np
import pandapower as pp
import pytest

from eneros_llm import OptimalAgent, Pipeline, Site, rule
from eneros_llm.domain import InputError
from eneros_llm.evaluation.generators import curable_collapse, overloaded_grid

from checkers.menus import Enumerator
from checkers.steps import is_inside_its_limits, losing, solved_with
from grids import change, closing, collapsed_feeder, opening, ring, stock, substation

HELD = {"enforce_q_lims": True, "init": "dc", "max_iteration": 30}


def action(name, *options):
    return {"name": name, "options": [{"changes": [*each], "cost": c} for c, *each in options]}


def shed(load, scaling):
    return change(f"load:{load}", "scaling", scaling)


def changes_of(plan):
    return plan.model_dump(mode="json")["changes"]


def taken(plan):
    return [(each.name, each.option) for each in plan.taken]


def tight_ring():
    """The lower feeder carries 3 MW, and is rated 2.4."""
    return ring(2.4)


@pytest.mark.parametrize(("grid", "seed"), [("case9", 0), ("case14", 1), ("case39", 2)])
def test_it_equals_brute_force_and_the_gate_takes_it_unchanged(open_site, grid, seed):
    case = overloaded_grid(stock(grid), np.random.default_rng(seed), actions=4, steps=2, outages=1)
    site = open_site(case.net)
    plan = site.call("plan_remedy", actions=case.actions, outages=case.outages)
    least = Enumerator(case.net, case.actions, case.outages).least_cost()
    assert least > 0
    assert (plan.cleared, plan.proven, plan.cost) == (True, True, pytest.approx(least))
    run = site.act(plan.proposal, approve=True)
    assert (run.status, run.verdicts[0].decision) == ("completed", "accepted")


def test_a_search_with_too_little_effort_for_a_proof_finds_the_same_and_claims_none(open_site):
    case = overloaded_grid(stock("case39"), np.random.default_rng(8))
    site, asked = open_site(case.net), {"actions": case.actions, "outages": case.outages}
    whole, brief = site.call("plan_remedy", **asked), site.call("plan_remedy", **asked, effort=0.1)
    assert (whole.proven, brief.proven, brief.cleared) == (True, False, True)
    assert brief.cost == whole.cost < case.cure_cost
    assert "not proven" in brief.summary


def test_priced_shedding_is_declared_and_max_moves_holds(open_site):
    site = open_site(tight_ring())
    menu = [action(f"load {n}", (n, shed(n, 0.6)), (10 + n, shed(n, 0))) for n in (3, 4)]
    both, one = (site.call("plan_remedy", actions=menu, max_moves=most) for most in (None, 1))
    assert (both.cost, both.shed_mw) == (7, pytest.approx(0.8))
    assert (taken(one), one.proven) == ([("load 3", 1)], True)
    assert site.act(both.proposal).status == "awaiting_approval"


def test_what_cannot_be_cleared_is_eased_most_and_then_at_the_least_cost(open_site):
    menu = [
        action("some", (1, shed(3, 0.9)), (5, shed(3, 0.7)), (4, shed(3, 0.7))),
        action("elsewhere", (1, change("load:0", "p_mw", 0.9999))),
    ]
    plan = open_site(tight_ring()).call("plan_remedy", actions=menu)
    assert (taken(plan), plan.cleared, plan.proven) == ([("some", 2)], False, True)
    assert [(v.element, v.index) for v in plan.violations] == [("line", 3)]


def test_switching_is_put_in_an_order_that_the_gate_passes_and_cuts_nobody_off(open_site):
    site = open_site(tight_ring())
    menu = [action("tie", (2, closing(13))), action("section", (1, opening(10)))]
    plan = site.call("plan_remedy", actions=menu)
    assert (plan.cost, plan.proven, plan.shed_mw) == (3, True, 0)
    assert "ruled out" in plan.summary
    assert site.act(plan.proposal).status == "completed"
    assert is_inside_its_limits(site.export())


def test_an_option_that_a_tag_a_range_or_a_rule_forbids_is_not_taken(open_site):
    @rule
    def hospital(before, after):
        """load:4 is never shed."""
        if after.value("load:4", "scaling") < 1:
            yield "load:4 is a hospital"

    site = open_site(tight_ring())
    site.rules.add(hospital)
    site.tag("load:3", "metering")
    menu = [action(f"load {n}", (n, shed(n, 0))) for n in (3, 4, 5)]
    menu[2]["options"] += action("", (0, shed(5, -1)))["options"]
    plan = site.call("plan_remedy", actions=menu)
    assert (taken(plan), plan.proven) == ([("load 5", 0)], True)
    assert all(why in plan.summary for why in ("hospital", "tagged", "below its scaling limit"))


def test_no_option_puts_back_what_an_outage_takes_out(open_site):
    net = stock("case9")
    spare = pp.create_line_from_parameters(net, 3, 4, 1, 20, 110, 0, 1, in_service=False)
    net.line.loc[1, "max_i_ka"] = 0.04
    site, menu = open_site(net), [action("spare", (1, change(f"line:{spare}", "in_service", True)))]
    assert site.call("plan_remedy", actions=menu).cleared
    guarded = site.call("plan_remedy", actions=menu, outages=[f"line:{spare}"])
    assert [str(violation.outage) for violation in guarded.violations] == [f"line:{spare}"]


def test_the_grids_own_menu_redispatches_and_sheds_nothing(open_site):
    site = open_site(stock("case30"))
    plan = site.call("plan_remedy", effort=0.3)
    assert plan.cleared
    assert "load" not in {each.element for each in plan.changes}
    assert site.act(plan.proposal).status == "completed"
    assert is_inside_its_limits(site.export())
    again = site.call("plan_remedy")
    assert (again.changes, again.cost, again.proven, again.failure) == ((), 0, True, None)


def test_parallel_taps_move_together_and_count_as_two_moves(open_site):
    net = substation()
    net.ext_grid["vm_pu"], net.bus["min_vm_pu"] = 0.96, [0.9, *[0.97] * 5]
    site = open_site(net)
    plan = site.call("plan_remedy")
    assert [*map(str, plan.changes)] == [f"set trafo:{n} tap_pos to -1" for n in (0, 1)]
    assert site.call("plan_remedy", max_moves=1).failure


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"actions": []}, "no actions"),
        ({"actions": [action("a")]}, "options: Its length should be at least 1"),
        ({"actions": [action("a", (-1, shed(3, 0)))]}, "greater than or equal to 0"),
        ({"actions": [action("a", (math.inf, shed(3, 0)))]}, "finite"),
        ({"actions": [action("a", (math.nan, shed(3, 0)))]}, "finite"),
        ({"actions": [action("a", (1, shed(77, 0)))]}, "Action 'a': The grid has no load:77"),
        ({"actions": [action("a", (1, change("line:1", "max_i_ka", 9)))]}, "cannot be set"),
        ({"actions": [action("a", (1, shed(3, 0), shed(3, 0.5)))]}, "twice"),
        ({"actions": [action(n, (1, shed(3, 0))) for n in "ab"]}, "'a' and 'b' both set"),
        ({"actions": [action("a", (1, shed(n, 0))) for n in (3, 4)]}, "Two actions are called"),
        ({"actions": [action("a", *[(1, shed(3, 0))] * 2001)]}, "may have 2,000"),
        ({"outages": ["load:1"]}, "cannot be an outage"),
        ({"max_moves": -1}, "max_moves"),
    ],
)
def test_a_bad_menu_is_refused_with_its_cause(ring_site, arguments, message):
    with pytest.raises(InputError, match=message):
        ring_site.call("plan_remedy", **arguments)


@pytest.fixture(scope="module")
def ring_site():
    with Site.open(grid=tight_ring()) as site:
        yield site


def test_a_collapse_is_mended_within_the_moves_and_the_gate_lets_it_through(open_site):
    case = curable_collapse(stock("case14"), np.random.default_rng(0), moves=3)
    assert not solved_with(case.net, [], **HELD)
    assert solved_with(case.net, case.cure, **HELD)
    site = open_site(case.net)
    plan = site.call("plan_remedy", max_moves=3)
    assert plan.solvable
    assert len(plan.changes) <= 3
    assert {each.field for each in plan.changes} <= {"vm_pu", "step", "tap_pos"}
    assert solved_with(case.net, changes_of(plan), **HELD)
    assert site.act(plan.proposal).status == "completed"


def test_capacitors_are_switched_in_where_even_the_plain_power_flow_has_no_solution(open_site):
    site = open_site(net := collapsed_feeder())
    assert not solved_with(net, [])
    too_few, plan = (site.call("plan_remedy", max_moves=most) for most in (1, 2))
    assert (too_few.solvable, too_few.changes, bool(too_few.failure)) == (False, (), True)
    assert solved_with(net, changes_of(plan), **HELD)
    assert site.act(plan.proposal).status == "completed"


def test_the_agent_mends_a_collapse_that_relief_cannot_and_takes_a_menu(open_site):
    flow, site = Pipeline().stage(OptimalAgent()), open_site(collapsed_feeder())
    site.run(flow)
    assert site.snapshot().held.converged
    site = open_site(tight_ring())
    site.run(flow, {"actions": [action("transfer", (1, opening(10), closing(13)))]})
    assert site.snapshot().value("switch:13", "closed")


def test_an_outage_study_gives_a_remedy_for_each_outage_that_breaks_a_limit(open_site):
    net = stock("case9")
    net.bus["min_vm_pu"] = 0.93
    site = open_site(net)
    study = site.call("contingency_analysis", outages=["line:4", "line:8"], remedies=True)
    assert [*study.remedies] == ["line:8"]
    assert not site.call("contingency_analysis", outages=["line:8"]).remedies
    plan = study.remedies["line:8"]
    after = solved_with(net, [*changes_of(plan), *losing(net, ("line", 8))], **HELD)
    assert after.res_bus.vm_pu.min() > 0.93 - 1e-4
    assert site.act(plan.proposal).status == "completed"


def test_units_whose_voltages_are_set_against_each_other_are_brought_back(open_site):

    net = stock("case89pegase")
    net.gen.loc[[0, 8, 10], "vm_pu"] = 0.905, 0.92, 0.968
    assert not solved_with(net, [], **HELD)
    site = open_site(net)
    plan = site.call("plan_remedy", max_moves=4, effort=0.2)
    assert solved_with(net, changes_of(plan), **HELD)
    assert site.act(plan.proposal).status == "completed"
