import pandapower as pp
import pytest

from grids import change, collapsed_feeder

RAISE = change("ext_grid:0", "vm_pu", 1.05)


def starved(load_mvar=80):
    """The unit on bus 1 lacks Mvar. That on bus 2 is at its limit, and bus 3 has a capacitor."""
    net = pp.create_empty_network()
    pp.create_buses(net, 4, 110)
    pp.create_ext_grid(net, 0)
    for bus in (1, 2, 3):
        pp.create_line_from_parameters(net, 0, bus, 100, 0, 0.4, 0, max_i_ka=2)
    for bus in (1, 2):
        pp.create_gen(net, bus, 0, 1.0, min_q_mvar=-1, max_q_mvar=1)
    pp.create_load(net, 1, 0, load_mvar)
    pp.create_shunt(net, 3, -30, step=0)
    return net


def test_a_cure_may_take_a_unit_past_the_reactive_limit_at_which_it_is_really_held(open_site):
    run = open_site(starved()).act([RAISE])
    assert (run.status, run.verdicts[0].decision) == ("completed", "accepted")
    assert "it gives the grid a solution" in run.verdicts[0].notes[0]


def test_an_autonomous_models_cure_waits_for_approval(open_site):
    seat = open_site(starved()).seat("mine", authority="supervisor", autonomous=True)
    assert seat.propose([RAISE])["status"] == "awaiting_approval"


@pytest.mark.parametrize(
    ("load_mvar", "changes"),
    [
        pytest.param(20, [RAISE], id="the grid has not collapsed"),
        pytest.param(120, [RAISE], id="it gives no solution"),
        pytest.param(80, [RAISE, change("gen:0", "p_mw", 1)], id="it also moves active power"),
        pytest.param(80, [RAISE, change("shunt:0", "step", 1)], id="it breaks another limit"),
    ],
)
def test_no_other_order_may(open_site, load_mvar, changes):
    site = open_site(starved(load_mvar))
    assert site.act(changes).verdicts[0].decision != "accepted"
    assert site.snapshot().value("ext_grid:0", "vm_pu") < 1.01


def test_a_cure_may_pass_through_no_solution_and_may_not_end_far_above_the_band(open_site):
    both = [change(f"shunt:{n}", "in_service", True) for n in (0, 1)]
    net = collapsed_feeder()
    site = open_site(net)
    assert site.act(both[:1]).status == "rejected"
    assert site.act(both).status == "completed"
    net.shunt["q_mvar"] = -55.0
    assert [v.rule for v in open_site(net).act(both).verdicts[0].violations] == ["voltage"]
