import math

import pandapower as pp
import pytest

from eneros_llm import EnerosError
from eneros_llm.domain import Ref

from grids import opening, ring

ROOT3 = math.sqrt(3)


def radial(**infeed):
    """110 kV infeed, a 40 MVA transformer to bus 1, and 5 km of line to bus 2."""
    net = pp.create_empty_network()
    pp.create_buses(net, 3, [110, 20, 20])
    infeed = {"s_sc_max_mva": 3000, "s_sc_min_mva": 2000, "rx_max": 0.1, "rx_min": 0.1} | infeed
    pp.create_ext_grid(net, 0, **infeed)
    pp.create_transformer_from_parameters(net, 0, 1, 40, 110, 20, 0.4, 12, 0, 0)
    pp.create_line_from_parameters(net, 1, 2, 5, 0.2, 0.35, 0, 0.4, endtemp_degree=160)
    return net


def infeed_ohm(c, mva):
    return c * 20**2 / mva * (0.1 + 1j) / math.hypot(0.1, 1)


TRAFO_PU = complex(0.004, math.sqrt(0.12**2 - 0.004**2))
TRAFO_OHM = TRAFO_PU * 20**2 / 40
CORRECTED_OHM = TRAFO_OHM * 0.95 * 1.1 / (1 + 0.6 * TRAFO_PU.imag)
LEAST_OHM = infeed_ohm(1.1, 3000) + CORRECTED_OHM + 5 * (0.2 + 0.35j)
MOST_OHM = infeed_ohm(1.0, 2000) + TRAFO_OHM + 5 * (0.2 * (1 + 0.004 * 140) + 0.35j)


def test_currents_match_a_hand_calculation(open_site):
    site = open_site(radial())
    found = site.call("short_circuit", bus=2)
    (level,), highest = found.buses, 1.1 * 20 / ROOT3 / abs(LEAST_OHM)
    kappa = 1.02 + 0.98 * math.exp(-3 * LEAST_OHM.real / LEAST_OHM.imag)
    assert level.ikss_max_ka == pytest.approx(highest)
    assert level.ikss_min_ka == pytest.approx(20 / ROOT3 / abs(MOST_OHM))
    assert level.ip_ka == pytest.approx(kappa * math.sqrt(2) * highest)
    assert level.skss_mva == pytest.approx(ROOT3 * 20 * highest)
    assert found.assumed == found.missing == ()
    everywhere = site.call("short_circuit").buses
    assert [each.bus.index for each in everywhere] == [0, 1, 2]
    assert everywhere[2].ikss_max_ka == pytest.approx(highest)
    two_phase = site.call("short_circuit", bus="bus:2", fault="2ph").buses[0]
    assert two_phase.ikss_max_ka == pytest.approx(highest * ROOT3 / 2)


def test_an_earth_fault_needs_the_zero_sequence_and_then_matches_by_hand(open_site):
    net = radial(x0x_max=1, r0x0_max=0.1)
    lacking = open_site(net).call("short_circuit", fault="1ph")
    assert not lacking.buses
    assert {"x0_ohm_per_km", "vector_group"} <= {gap.column for gap in lacking.missing}
    net.line[["r0_ohm_per_km", "x0_ohm_per_km", "c0_nf_per_km"]] = 0.6, 1.2, 0.0
    net.trafo[["vk0_percent", "vkr0_percent", "vector_group"]] = 12.0, 0.4, "Dyn"
    net.trafo[["mag0_percent", "mag0_rx", "si0_hv_partial"]] = 100.0, 0.0, 0.9
    (level,) = open_site(net).call("short_circuit", bus=2, fault="1ph").buses
    loop_ohm = 2 * LEAST_OHM + CORRECTED_OHM + 5 * (0.6 + 1.2j)
    assert level.ikss_max_ka == pytest.approx(ROOT3 * 1.1 * 20 / abs(loop_ohm))


def test_a_generator_needs_its_reactance_and_then_feeds_in_parallel(open_site):
    net = radial()
    pp.create_gen(net, 2, 1, sn_mva=10)
    lacking = open_site(net).call("short_circuit")
    assert not lacking.buses
    assert "xdss_pu for gen:0" in lacking.summary
    net.gen["xdss_pu"] = 0.2
    found = open_site(net).call("short_circuit", bus="gen:0")
    machine_ohm = (0.07 + 1j) * 0.2 * 20**2 / 10 * 1.1 / (1 + 0.2 * math.sqrt(1 - 0.85**2))
    expected = 1.1 * 20 / ROOT3 * abs(1 / LEAST_OHM + 1 / machine_ohm)
    assert found.buses[0].ikss_max_ka == pytest.approx(expected)
    assert "gen cos_phi = 0.85" in found.summary


def test_an_induction_machine_adds_to_the_infeed_on_its_bus(open_site):
    net = radial()
    pp.create_sgen(net, 0, 1, sn_mva=20, generator_type="async", lrc_pu=5, rx=0.1)
    (level,) = open_site(net).call("short_circuit", bus=0).buses
    assert level.skss_mva == pytest.approx(3000 + 1.1 * 5 * 20)


def test_the_infeed_is_asked_for_and_never_assumed(open_site):
    site = open_site(ring())
    lacking = site.call("short_circuit")
    assert not lacking.buses
    assert "infeed_mva" in lacking.summary
    found = site.call("short_circuit", bus=7, infeed_mva=2500)
    assert found.buses[0].skss_mva == pytest.approx(2500)
    assert found.buses[0].ikss_min_ka is None
    assert "infeed_min_mva" in found.summary
    assert "s_sc_max_mva" not in site.export().ext_grid


def test_the_study_follows_the_switching_and_asks_nothing_of_dead_plant(open_site):
    net = ring()
    pp.create_motor(net, 3, 0.1, 0.9)
    site = open_site(net)
    assert "lrc_pu" in site.call("short_circuit", infeed_mva=2500).summary
    site.act([opening(4)], allow_outage=True, approve=True)
    found = site.call("short_circuit", infeed_mva=2500)
    assert found.dead == (Ref("bus", 3),)
    assert len(found.buses) == 7
    assert not site.call("short_circuit", bus=3).buses


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ({"bus": 9}, "no bus:9"),
        ({"bus": "line:0"}, "at an end of line:0"),
        ({"infeed_mva": 0}, "greater than 0"),
        ({"infeed_mva": 10, "infeed_min_mva": 20}, "Swap them"),
    ],
)
def test_bad_arguments_are_named(open_site, arguments, says):
    with pytest.raises(EnerosError, match=says):
        open_site(radial()).call("short_circuit", **arguments)


def test_generators_on_one_busbar_each_have_their_own_correction_factor(open_site):
    net, siemens = radial(), 1 / LEAST_OHM
    pp.create_switch(net, 2, pp.create_bus(net, 20), "b")
    for bus, mva, kv, x, cos in ((2, 40, 21, 0.2, 0.8), (2, 2, 20, 0.1, 0.9), (3, 9, 20, 0.3, 1)):
        pp.create_gen(net, bus, 1, sn_mva=mva, vn_kv=kv, xdss_pu=x, cos_phi=cos, rdss_ohm=0.1)
        factor = 20 / kv * 1.1 / (1 + x * math.sqrt(1 - cos**2))
        siemens += 1 / (factor * complex(0.1, x * kv**2 / mva))
    (level,) = open_site(net).call("short_circuit", bus=2).buses
    assert level.ikss_max_ka == pytest.approx(1.1 * 20 / ROOT3 * abs(siemens))


@pytest.mark.parametrize(
    "machine",
    [
        {"generator_type": "async", "lrc_pu": 5},
        {"type": "motor", "k": 5},
        {"current_source": False, "k": 5},
        {"generator_type": "async_doubly_fed", "kappa": 1, "max_ik_ka": math.sqrt(2 / 3)},
    ],
)
def test_an_induction_machine_feeds_the_highest_current_and_not_the_lowest(open_site, machine):
    net = radial()
    pp.create_sgen(net, 2, 0, sn_mva=4, rx=0.1, **machine)
    (level,) = open_site(net).call("short_circuit", bus=2).buses
    siemens = 1 / LEAST_OHM + 1 / infeed_ohm(1, 5 * 4)
    assert level.ikss_max_ka == pytest.approx(1.1 * 20 / ROOT3 * abs(siemens))
    assert level.ikss_min_ka == pytest.approx(20 / ROOT3 / abs(MOST_OHM))


def test_a_store_feeds_the_highest_current_as_any_converter_does(open_site):
    stored, generating = radial(), radial()
    for net in (stored, generating):
        pp.create_sgen(net, 1, 1)
    pp.create_storage(stored, 2, 0, 8, min_p_mw=-4)
    pp.create_sgen(generating, 2, 4)
    ours, theirs = (open_site(net).call("short_circuit", bus=2) for net in (stored, generating))
    assert ours.buses == theirs.buses


def test_no_possible_source_is_dropped_in_silence(open_site):
    net = radial()
    pp.create_sgen(net, 2, 1, current_source=False)
    assert "from sgen:0 is left out" in open_site(net).call("short_circuit").summary
    net.sgen["type"] = "motor"
    assert "lrc_pu, rx for sgen:0" in open_site(net).call("short_circuit").summary


def earth_fault(open_site, group, sn_mva=1):
    net = radial(x0x_max=1, r0x0_max=0.1)
    net.sn_mva, net.line["in_service"] = sn_mva, False
    net.trafo[["vk0_percent", "vkr0_percent", "vector_group"]] = 12.0, 0.4, group
    net.trafo[["mag0_percent", "mag0_rx", "si0_hv_partial"]] = 100.0, 0.0, 0.9
    return open_site(net).call("short_circuit", bus=1, fault="1ph")


@pytest.mark.parametrize(
    ("written", "plain"), [("Dyn5", "Dyn"), ("YNa0", "YNyn"), ("Yzn 11", "Yzn")]
)
def test_neither_a_clock_number_nor_the_base_changes_an_earth_fault(open_site, written, plain):
    (level,) = earth_fault(open_site, written, sn_mva=100).buses
    assert level == earth_fault(open_site, plain).buses[0]


def test_a_vector_group_with_no_model_is_named(open_site):
    found = earth_fault(open_site, "Dzn0")
    assert not found.buses
    assert "no zero-sequence model exists for Dzn0 of trafo:0" in found.summary
