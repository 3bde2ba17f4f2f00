import pandapower as pp
import pytest
from pandapower.control.util.characteristic import SplineCharacteristic

from eneros_llm import EnerosError
from eneros_llm.grid import load_grid

from grids import ring
from samples import remarks_on, written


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
