import pandapower as pp
import pandas as pd
import pytest
from pandapower.control.util.characteristic import SplineCharacteristic

from eneros_llm import EnerosError
from eneros_llm.grid import Network, load_grid

from grids import ring
from inputs.samples import remarks_on, written


def as_version_2():
    net = ring()
    net.version = net.format_version = "2.14.0"
    net.trafo = net.trafo.drop(columns=["tap_changer_type", "tap_dependency_table"])
    net.trafo = net.trafo.assign(tap_pos=1, tap_dependent_impedance=True, tap_phase_shifter=True)
    net.trafo["vk_percent_characteristic"] = SplineCharacteristic(
        net, [-2, 0, 2], [8, 12, 24]
    ).index
    return net


def test_impedances_by_tap_and_ideal_phase_shifters_survive(tmp_path):
    net = load_grid(written(tmp_path / "old.json", pp.to_json(as_version_2())))
    assert net.trafo.vk_percent[0] == pytest.approx(17)  # on the parabola through the points
    assert net.trafo.tap_changer_type[0] == "Ideal"
    assert "trafo:0 keeps the impedance of its filed tap" in remarks_on(net)
    assert load_grid(as_version_2()).trafo.vk_percent[0] == pytest.approx(17)


def test_a_missing_characteristic_is_refused():
    net = as_version_2()
    net.trafo["vk_percent_characteristic"] = 7
    with pytest.raises(EnerosError, match="trafo:0 takes its vk_percent from the characteristic 7"):
        load_grid(net)


def test_a_newer_format_is_refused(tmp_path):
    net = ring()
    net.version = net.format_version = "9.0.0"
    with pytest.raises(EnerosError, match=r"pandapower 9\.0\.0, which is newer"):
        load_grid(written(tmp_path / "new.json", pp.to_json(net)))


def test_a_step_at_right_angles_stays_a_quadrature_booster(tmp_path):
    net = as_version_2()
    net.trafo = net.trafo.assign(tap_phase_shifter=False, tap_step_degree=90.0)
    read = load_grid(written(tmp_path / "old.json", pp.to_json(net)))
    assert read.trafo.tap_changer_type[0] == "Ratio"


@pytest.mark.parametrize(
    ("table", "column", "cell", "message"),
    [
        ("load", "in_service", None, "load:1 has no in_service"),
        ("switch", "closed", "ajar", "switch:1 has closed = ajar"),
        ("load", "bus", 1.5, "load:1 has bus = 1.5"),
    ],
)
def test_an_unclear_cell_is_refused_as_in_a_new_file(tmp_path, table, column, cell, message):
    net = as_version_2()
    net[table][column] = net[table][column].astype(object).mask(net[table].index == 1, cell)
    with pytest.raises(EnerosError, match=message):
        Network(load_grid(written(tmp_path / "old.json", pp.to_json(net))))


@pytest.mark.parametrize("nothing", [False, 0, "False"])
def test_false_stands_for_no_tap_changer(tmp_path, nothing):
    net = ring()
    net.trafo = net.trafo.assign(tap_side=nothing, tap_changer_type=nothing)
    network = Network(load_grid(written(tmp_path / "grid.json", pp.to_json(net))))
    assert network.filed.trafo.loc[0, ["tap_side", "tap_changer_type"]].isna().all()


def test_a_capability_curve_of_version_3_1_gives_the_reactive_limits(tmp_path):
    net = ring()
    net.version, net.format_version = "3.1.2", "3.0.0"
    pp.create_gen(net, 3, 1, reactive_capability_curve=True, min_q_mvar=-9, max_q_mvar=9)
    net.gen = net.gen.drop(columns="id_q_capability_characteristic")
    net.gen["id_q_capability_curve_characteristic"] = 0
    points = {"p_mw": [0, 4], "q_min_mvar": [-2, -1], "q_max_mvar": [3, 1]}
    net["q_capability_curve_table"] = pd.DataFrame({"id_q_capability_curve": 0, **points})
    SplineCharacteristic(net, [0, 4], [3, 1], table="q_capability_curve_characteristic")
    read = load_grid(written(tmp_path / "grid.json", pp.to_json(net)))
    assert read.gen.loc[0, ["min_q_mvar", "max_q_mvar"]].tolist() == [-1.75, 2.5]
