import math

import pytest

from eneros_llm import EnerosError
from eneros_llm.domain import Ref
from eneros_llm.grid import Network, OutageStudy, Snapshot, load_grid, with_outage

from inputs.samples import UCTE, solved, written


def test_a_file_from_windows_keeps_its_loads_names_states_and_ratings(tmp_path):
    net = solved(written(tmp_path / "grid.uct", UCTE.replace("\n", "\r\n").encode("cp1252")))
    assert net.bus.name.tolist() == ["Nordhöhe", "South", "South bar", "Town"]
    assert net.load.p_mw.tolist() == [100, 50, 80]  # the first has a blank for its Q
    assert net.line.in_service.tolist() == [True, False]
    assert net.switch.in_ka.tolist() == [0.5]
    assert net.res_bus.vm_pu[0] == pytest.approx(390 / 380)
    # 231 MVA at 390 kV is 0.343 kA, through 2 ohms in each of three phases.
    assert net.res_line.pl_mw[0] == pytest.approx(3 * 0.343**2 * 2, rel=0.02)
    assert net.res_bus.vm_pu[3] == pytest.approx(net.res_bus.vm_pu[1] / 0.975, abs=0.01)


def test_no_rating_is_invented(tmp_path):
    text = UCTE.replace(
        "300.0 0.3000 18.000 -2.00000 1.0000    787", f"{'':5} 0.3000 18.000 -2.00000 1.0000 {'':6}"
    )
    net = load_grid(written(tmp_path / "grid.uct", text))
    assert Network(net).limits.unrated == {Ref("trafo", 0)}


def test_a_capacitive_transformer_gives_reactive_power_while_it_is_in_service(tmp_path):
    text = UCTE.replace("-2.00000", "200.0000")
    charged, bare = (
        Snapshot.of(Network(load_grid(written(tmp_path / "g.uct", each))))
        for each in (text, UCTE.replace("-2.00000", "0.000000"))
    )
    town_kv = 220 * charged.flow.table("bus").vm_pu[3]
    given_mvar = bare.flow.table("trafo").q_lv_mvar[0] - charged.flow.table("trafo").q_lv_mvar[0]
    assert given_mvar == pytest.approx(-200e-6 * town_kv**2)


def test_a_transformer_takes_its_present_taps_impedance_from_the_table(tmp_path):
    rows = [f"DTOWN_21 DSOUTH11 1   {n:3} 0.3000 {x:6.3f}\n" for n, x in ((-2, 24), (0, 18))]
    tabled = solved(written(tmp_path / "g.uct", f"{UCTE}##TT\n{''.join(rows)}"))
    direct = solved(written(tmp_path / "g.uct", UCTE.replace("18.000", "24.000")))
    assert tabled.res_bus.va_degree.tolist() == pytest.approx(direct.res_bus.va_degree.tolist())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (" 100.00\n", "  100.00\n", "line 5 .* runs on past columns 34 to 40"),
        ("DSOUTH11 DSOUTH12", "DSOUTH11 DSOUTH13", "line 11 .* names a node"),
        ("DSOUTH11 2 8", "DSOUTH11 1 8", "line 10 .* repeats"),
        ("DSOUTH11 2 8", "DSOUTH11 2 5", "line 10 .* unknown code"),
        ("0 3 390", "0 2 390", "no slack"),
    ],
)
def test_a_slip_is_refused_with_its_line(tmp_path, old, new, message):
    with pytest.raises(EnerosError, match=message):
        load_grid(written(tmp_path / "grid.uct", UCTE.replace(old, new)))


def test_a_symmetrical_shifter_beside_a_ratio_tap_keeps_the_voltage(tmp_path):
    shifted = UCTE.replace(
        "1.250  9  -2\n", f"1.250  9  -2 {'':5} 2.000 90.00 16  15 {'':5} SYMM\n"
    )
    plain, turned = (solved(written(tmp_path / "g.uct", text)).res_bus for text in (UCTE, shifted))
    assert turned.vm_pu[3] == pytest.approx(plain.vm_pu[3])
    angle = abs(turned.va_degree[3] - plain.va_degree[3])
    assert angle == pytest.approx(math.degrees(2 * math.atan(0.15)))


def test_a_transformers_charging_goes_out_with_it(tmp_path):
    spare = "DTOWN_21 DSOUTH11 2 0 220.0 380.0 300.0 0.3000 18.000 400.0000 1.0000    787\n##R"
    unrated = UCTE.replace("500 Coupler", "    Coupler")
    both, one = (
        Snapshot.of(Network(load_grid(written(tmp_path / "g.uct", text))))
        for text in (unrated.replace("##R", spare), unrated)
    )
    assert both.case
    lost = (Ref("trafo", 1),)
    states = (with_outage(start, lost).flow.readings for start in (both, both.with_pandapower()))
    for readings in (*states, OutageStudy(both, q_limits=False).solve([lost] * 4).readings[0]):
        assert readings[:4] == pytest.approx(one.flow.readings[:4])
