"""`move_voltage` finds the tap changer and its direction, as plain pandapower confirms."""

import pandapower as pp
import pytest

from eneros_llm.domain import InputError

from grids import stock


def feeder(**tap):
    """Trafo 0 feeds busbar 1, and through switch 0 and line 0 the load on bus 2."""
    net = pp.create_empty_network()
    pp.create_ext_grid(net, pp.create_bus(net, 110))
    pp.create_buses(net, 2, 20)
    pp.create_transformer(net, 0, 1, "25 MVA 110/20 kV", tap_pos=0)
    pp.create_switch(net, 1, pp.create_line(net, 1, 2, 2, "NA2XS2Y 1x240 RM/25 12/20 kV"), "l")
    pp.create_load(net, 2, p_mw=3)
    for column, value in tap.items():
        net.trafo[column] = value
    return net


@pytest.mark.parametrize(("side", "raising"), [("hv", -1), ("lv", 1)])
def test_the_direction_follows_from_the_simulation(open_site, side, raising):
    site = open_site(net := feeder(tap_side=side))
    for element, bus in [("trafo:0", 1), ("bus:2", 2), ("load:0", 2), ("switch:0", 1)]:
        for how, sign in [("up", 1), ("down", -1)]:
            plan = site.call("move_voltage", element=element, how=how, steps=2)
            (change,) = plan.proposal.changes
            assert (str(change.ref), change.value) == ("trafo:0", 2 * sign * raising)
            net.trafo["tap_pos"] = change.value
            pp.runpp(net, numba=False)
            assert plan.after_pu == pytest.approx(net.res_bus.vm_pu[bus], abs=1e-6)
            assert (plan.after_pu - plan.before_pu) * sign > 0.02


@pytest.mark.parametrize(
    ("tap", "element", "message"),
    [
        ({"tap_pos": -9}, "bus:2", "at its end, position -9"),
        ({"tap_pos": -8}, "bus:2", "only 1 step left"),
        ({"tap_step_percent": 0.0}, "trafo:0", "no effect"),
        ({"tap_min": 0, "tap_max": 0}, "trafo:0", "has no tap changer"),
        ({}, "bus:0", "No tap changer feeds bus:0"),
    ],
)
def test_a_tap_that_cannot_do_it_is_said(open_site, tap, element, message):
    with pytest.raises(InputError, match=message):
        open_site(feeder(**tap)).call("move_voltage", element=element, how="up", steps=2)


def test_a_grid_with_no_transformers_has_no_tap_to_move(open_site):
    with pytest.raises(InputError, match="No tap changer feeds"):
        open_site(stock("case9")).call("move_voltage", element="bus:4", how="up")
