"""The N-1 rule. On `double_circuit`, either of two 4 MW lines must carry all of the flow."""

import pandapower as pp
import pytest

from eneros_llm.config import SafetySettings
from eneros_llm.domain import Proposal, Proposer
from eneros_llm.gate.judge import judge

from checkers.steps import losing, solved_with
from grids import CABLE, KA_PER_MW, change, stock

N_1 = "[safety]\nn_minus_1 = true\n"


def double_circuit(load_mw=3.0):
    net = pp.create_empty_network()
    pp.create_buses(net, 2, 20)
    pp.create_ext_grid(net, 0)
    for _ in range(2):
        pp.create_line_from_parameters(net, 0, 1, max_i_ka=4 * KA_PER_MW, **CABLE)
    pp.create_load(net, 1, p_mw=load_mw)
    pp.create_sgen(net, 1, p_mw=0, min_p_mw=0, max_p_mw=20)
    return net


def verdict(site, *changes):
    return site.act(changes, allow_outage=True, approve=True).verdicts[0]


def test_what_is_safe_now_and_unsafe_after_an_outage_is_rejected(open_site):
    asked = change("load:0", "p_mw", 5)
    assert verdict(open_site(double_circuit()), asked).decision == "accepted"
    found = verdict(open_site(double_circuit(), N_1), asked).violations[0]
    assert (found.rule, found.limit, round(found.value)) == ("n-1", 100, 125)
    assert {found.index, found.outage.index} == {0, 1}
    assert found.message.startswith(f"after the loss of {found.outage}, line:{found.index} loading")


@pytest.mark.parametrize(
    ("settings", "decision"),
    [
        ("emergency_rating = 1.3", "accepted"),
        ("emergency_rating = 1.2", "rejected"),
        ("waived_outages = ['line:0']", "rejected"),
        ("waived_outages = ['line:0', 'line:1']", "accepted"),
        ("outages = ['sgen:0']", "accepted"),
        ("outages = ['line:1']", "rejected"),
    ],
)
def test_ratings_lists_and_waivers(open_site, settings, decision):
    site = open_site(double_circuit(), N_1 + settings)
    assert verdict(site, change("load:0", "p_mw", 5)).decision == decision


def test_voltages_after_an_outage_have_an_emergency_band(open_site):
    net, asked = double_circuit(), change("load:0", "q_mvar", 2)
    net.line.length_km = 50.0
    assert verdict(open_site(net, N_1), asked).violations[0].element == "bus"
    assert verdict(open_site(net, N_1 + "emergency_band_pu = 0.05"), asked).decision == "accepted"


def test_an_insecure_grid_can_be_helped_but_not_made_worse(open_site):
    site = open_site(double_circuit(load_mw=6), N_1)
    assert verdict(site, change("load:0", "p_mw", 6.5)).decision == "rejected"
    assert verdict(site, change("sgen:0", "p_mw", 1)).decision == "accepted"


def test_switching_is_held_to_it(open_site):
    net = double_circuit(load_mw=5)
    pp.create_line_from_parameters(net, 0, 1, max_i_ka=4 * KA_PER_MW, **CABLE)
    found = verdict(open_site(net, N_1), change("line:2", "in_service", False))
    assert {violation.rule for violation in found.violations} == {"n-1"}


def test_an_outage_may_not_lose_its_solution(open_site):
    net = double_circuit()
    net.line[["length_km", "max_i_ka"]] = 200.0, 9
    net.bus["min_vm_pu"] = 0.1
    (found, *_) = verdict(open_site(net, N_1), change("load:0", "p_mw", 5)).violations
    assert (found.rule, found.message.endswith("does not converge")) == ("n-1", True)


def test_projection_stops_where_the_worst_outage_binds(open_site):
    found = verdict(open_site(double_circuit(), N_1), change("sgen:0", "p_mw", 9))
    assert found.adjustments[0].granted == pytest.approx(7, abs=0.01)
    assert {limit.rule for limit in found.binding} == {"n-1"}


def test_a_projected_dispatch_holds_every_outage_in_pandapower(open_site):
    net = stock("case9")
    net.ext_grid.min_p_mw = -500.0
    net.bus.min_vm_pu = 0.7
    site = open_site(net, N_1)
    found = verdict(site, change("gen:0", "p_mw", 200), change("gen:1", "p_mw", 140))
    assert found.decision == "adjusted"
    now = site.export()
    worst = [
        solved_with(now, losing(now, (table, index))).res_line.loading_percent.max()
        for table in ("line", "gen")
        for index in now[table].index
        if (table, index) != ("line", 0)  # which leaves the infeed on its own
    ]
    assert max(worst) == pytest.approx(100, abs=0.05)


def test_an_outage_that_the_grid_does_not_have_lets_nothing_pass(open_site):
    grid, asked = open_site(double_circuit()).snapshot(), [change("load:0", "p_mw", 3.1)]
    safety = SafetySettings(n_minus_1=True, waived_outages=["line:9"])
    found = judge(grid, Proposal.of(asked), Proposer(name="a", authority="operator"), safety)
    assert (found.decision, "no line:9" in found.reasons[0]) == ("rejected", True)


def test_projection_holds_the_limits_after_an_outage_with_reactive_limits_held(open_site):
    toml = '[safety]\nn_minus_1 = true\noutages = ["line:11"]\nemergency_band_pu = 0.018'
    site = open_site(net := stock("case118"), toml)
    site.act([change("gen:3", "vm_pu", 0.95)], approve=True)
    vm_pu = site.snapshot().value("gen:3", "vm_pu")
    lost = [change("gen:3", "vm_pu", vm_pu), change("line:11", "in_service", False)]
    assert vm_pu < net.gen.vm_pu[3]
    assert solved_with(net, lost, enforce_q_lims=True).res_bus.vm_pu.min() == pytest.approx(
        0.922, abs=2e-4
    )
