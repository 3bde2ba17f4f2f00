import pandapower as pp
import pytest

from eneros_llm.domain import Ref
from eneros_llm.grid import Network, OutageStudy, Snapshot, with_outage

from grids import change, ring


def two_markets(prices=(10, 50), **link):
    """A DC line from an infeed at bus 0 to bus 1, and a line on to an infeed at bus 2.

    Each infeed has 40 MW of load beside it.
    """
    net = ring()
    for name in ("switch", "load", "line", "trafo", "ext_grid"):
        net[name] = net[name].iloc[:0]
    net.bus = net.bus.iloc[:3].assign(vn_kv=110.0)
    for bus, price in zip((0, 2), prices, strict=True):
        pp.create_load(net, bus, 40)
        pp.create_poly_cost(net, pp.create_ext_grid(net, bus, min_p_mw=0), "ext_grid", price)
    pp.create_line_from_parameters(net, 1, 2, 1, 1e-3, 1, 0, 1)
    pp.create_dcline(net, 0, 1, 20, 2, 1, 1, 1)
    net.dcline = net.dcline.assign(**{"max_p_mw": 50.0} | link)
    return net


@pytest.mark.parametrize(
    ("prices", "link", "p_mw", "cost"),
    [
        ((10, 50), {}, 41 / 0.98, 10 * (40 + 41 / 0.98)),
        ((10, 50), {"max_p_mw": 30.0}, 30, 10 * 70 + 50 * (41 - 30 * 0.98)),
        ((50, 10), {}, -41 / 0.98, 10 * (40 + 41 / 0.98)),
        ((10, 50), {"p_mw": -20.0}, 41 / 0.98, 10 * (40 + 41 / 0.98)),
        ((50, 10), {"min_p_mw": 0.0}, 0, 50 * 41 + 10 * 40),
    ],
)
def test_the_optimal_flow_sets_a_dc_line_and_the_gate_executes_it(
    open_site, prices, link, p_mw, cost
):
    site = open_site(two_markets(prices, **link))
    found = site.call("optimal_power_flow")
    assert found.cost_per_hour == pytest.approx(cost, rel=1e-4)
    assert site.act(found.proposal).verdicts[-1].decision == "accepted"
    solved = site.export()
    assert solved.dcline.p_mw[0] == pytest.approx(p_mw, abs=0.01)
    assert solved.res_ext_grid.p_mw @ prices == pytest.approx(cost, rel=1e-4)
    assert site.snapshot().case
    assert site.call("optimal_power_flow").cost_per_hour == pytest.approx(cost, rel=1e-4)


def test_the_optimal_flow_keeps_a_converter_inside_its_reactive_range(open_site):
    net = two_markets(min_q_to_mvar=-15.0)
    net.line["r_ohm_per_km"] = 0.5
    site = open_site(net)
    site.act(site.call("optimal_power_flow").proposal)
    assert site.export().res_dcline.q_to_mvar[0] == pytest.approx(15, abs=0.01)


def test_a_price_on_the_transfer_counts(open_site):
    net = two_markets()
    pp.create_poly_cost(net, 0, "dcline", 0, cp2_eur_per_mw2=1)
    found = open_site(net).call("optimal_power_flow")
    assert found.changes[0].value == pytest.approx((50 * 0.98 - 10) / 2, abs=0.01)


def test_relief_lowers_a_dc_line_that_overloads_a_line(open_site):
    net = two_markets()
    net.line["max_i_ka"] = 10 / 110 / 3**0.5
    plan = open_site(net).call("relieve_violations")
    assert plan.cleared
    assert plan.changes[0].value == pytest.approx(11 / 0.98, abs=0.1)


@pytest.mark.parametrize(
    ("link", "p_mw"),
    [({"max_p_mw": 30.0}, 31), ({"max_p_mw": float("nan")}, 21), ({"in_service": False}, 10)],
)
def test_a_dc_line_is_not_set_beyond_its_range_or_while_it_is_off(open_site, link, p_mw):
    site = open_site(two_markets(**link))
    site.act([change("dcline:0", "p_mw", p_mw)])
    assert site.snapshot().value("dcline:0", "p_mw") != p_mw


@pytest.mark.parametrize("p_mw", [20.0, -20.0])
def test_a_dc_line_with_a_dead_end_gives_and_takes_nothing_at_its_live_end(p_mw):
    grid = Snapshot.of(Network(two_markets(p_mw=p_mw)))
    cut = (Ref("line", 0),)
    for start in (grid, grid.with_pandapower()):
        assert with_outage(start, cut).output(Ref("ext_grid", 0)) == pytest.approx(40)
        far_end_dead = with_outage(start, (Ref("ext_grid", 0),))
        assert far_end_dead.output(Ref("ext_grid", 1)) == pytest.approx(40)
    studied = OutageStudy(grid).solve([cut] * 4).readings[0]
    assert studied[grid.network.limits.row_of[Ref("ext_grid", 0), "p_mw"]] == pytest.approx(40)


def test_a_dc_line_from_a_dead_system_does_not_help_a_generator_to_take_over():
    net = two_markets()
    net.ext_grid["max_p_mw"] = 100.0
    net.dcline["vm_to_pu"] = 1.001
    pp.create_gen(net, 2, 10, max_p_mw=30)
    islanded = with_outage(Snapshot.of(Network(net)), (Ref("ext_grid", 1),))
    assert islanded.unserved_mw == 0
    assert with_outage(islanded, (Ref("ext_grid", 0),)).unserved_mw == 80
