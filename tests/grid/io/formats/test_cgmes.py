import math

import pytest

from eneros_llm import EnerosError, Site
from eneros_llm.grid import load_grid

from inputs.cgmes3 import Case
from inputs.samples import cgmes_models, remarks_on, solved, written, zipped

CASE = cgmes_models()
BOUNDARY = {"EquipmentBoundary.xml": CASE.pop("EquipmentBoundary.xml")}
EQ = CASE["EquipmentCore.xml"]


def test_the_boundary_set_is_found_beside_the_case_and_a_motor_draws_power(tmp_path):
    written(tmp_path / "2024_BD.zip", zipped(BOUNDARY))
    members = {f"../{name}.zip": zipped({name: text}) for name, text in CASE.items()}
    net = solved(written(tmp_path / "case.zip", zipped(members)))
    assert net.load[["p_mw", "q_mvar"]].to_numpy().tolist() == [[10, 2], [2, 1]]
    three_i_squared = (12**2 + 3**2) / (110 * net.res_bus.vm_pu[1]) ** 2
    assert net.res_line.pl_mw[0] == pytest.approx(three_i_squared * 12.1)
    assert "2024_BD.zip" in remarks_on(net)
    assert not list(tmp_path.parent.glob("*.xml*"))


def nested(depth):
    return {"inner.zip": zipped(nested(depth - 1))} if depth else CASE


@pytest.mark.parametrize(
    ("members", "message"),
    [
        (CASE, "Put its boundary set beside it"),
        ({"EQ.xml": EQ} | BOUNDARY, "no SSH profile"),
        (CASE | {"EquipmentCore.xml": EQ[:-20]}, "EquipmentCore.xml is not XML"),
        (
            {"EQ.xml": EQ.replace("?>", '?><!DOCTYPE a [<!ENTITY x SYSTEM "other.txt">]>', 1)},
            "EQ.xml has a DOCTYPE",
        ),
        ({"readme.txt": "Hello"}, "no CGMES 2.4.15 or 3.0 model"),
        (nested(3), "zips more than 3 deep"),
        ({f"{n}.txt": "" for n in range(1001)}, "or 1000 files"),
    ],
)
def test_an_incomplete_or_unsafe_case_is_refused(tmp_path, members, message):
    with pytest.raises(EnerosError, match=message):
        load_grid(written(tmp_path / "case.zip", zipped(members)))


def test_a_zip_is_refused_by_its_unpacked_size(tmp_path, monkeypatch):
    monkeypatch.setattr("eneros_llm.grid.io.files.MAX_UNPACKED_BYTES", 1 << 20)
    with pytest.raises(EnerosError, match="unpacks to more than 1 MiB"):
        load_grid(written(tmp_path / "case.zip", zipped({"EQ.xml": bytes(2 << 20)})))


def test_version_3_opens_with_its_boundary_nodes_and_what_is_out_of_service(tmp_path):
    case = Case()
    case.define("Line", "tie", "bd")
    case.node("x", "bd", "#_tie")
    case.line("abroad", "bx")
    case.line("spare", "ab", in_service="false")
    case.transformer("idle", "ab", in_service="false")
    case.add("EnergyConsumer", "shut", "b", {"p": 5, "q": 0}, "false")
    case.add("NonlinearShuntCompensator", "bank", "b", {"sections": 0}, nomU=110, maximumSections=1)
    point = {"NonlinearShuntCompensator": "#_bank", "sectionNumber": 1, "b": 1e-3, "g": 0}
    case.define("NonlinearShuntCompensatorPoint", "first", **point)
    net = solved(written(tmp_path / "case.zip", case.zipped()))
    assert net.bus.vn_kv.tolist() == [110] * 3
    assert net.line.in_service.tolist() == [True, True, False]
    assert not net.trafo.in_service[0]
    assert net.res_line.loc[1, ["p_to_mw", "q_to_mvar"]].tolist() == pytest.approx([-10, -2])


def test_a_ratio_tap_and_a_phase_shifter_on_one_transformer_both_count(tmp_path):
    case = Case()
    for name in "cd":
        case.node(name)
        case.transformer(f"to_{name}", f"a{name}")
    case.tap("RatioTapChanger", "to_cend2", 2, stepVoltageIncrement=1)
    case.tap("PhaseTapChangerSymmetrical", "to_cend2", 5, voltageStepIncrement=2)
    case.tap("RatioTapChanger", "to_dend1", 2, stepVoltageIncrement=1)
    case.tap("PhaseTapChangerLinear", "to_dend2", 3, stepPhaseShiftIncrement=10)
    buses = solved(written(tmp_path / "case.zip", case.zipped())).res_bus[2:]
    assert buses.vm_pu.tolist() == pytest.approx([1.02, 1 / 1.02])
    assert buses.va_degree.tolist() == pytest.approx([math.degrees(2 * math.atan(0.05)), 30])


def test_a_case_that_the_converter_fails_on_is_not_called_damaged(tmp_path):
    case = Case()
    case.add("NonlinearShuntCompensator", "bank", "b", {"sections": 1}, nomU=110)
    with pytest.raises(EnerosError, match="converter fails on its nonlinear shunt compensator"):
        load_grid(written(tmp_path / "case.zip", case.zipped()))


def test_equipment_that_the_converter_passes_over_still_counts(tmp_path):
    case = Case()
    for name in "cde":
        case.node(name)
    case.add("Jumper", "link", "bc", {"open": "false"})
    case.add("Fuse", "blown", "bd", {"open": "true"})
    case.add("PowerElectronicsConnection", "park", "c", {"p": -4, "q": -1})
    case.add("PowerElectronicsConnection", "idle", "c", {"p": -9, "q": 0}, "false")
    case.add("EquivalentShunt", "rest", "c", g=0, b=1e-4)
    case.transformer("charged", "be", b=1e-4)
    net = solved(written(tmp_path / "case.zip", case.zipped()))
    charging_mvar = 3e-4 * (110 * net.res_bus.vm_pu[1]) ** 2
    drawn = -net.res_line.loc[0, ["p_to_mw", "q_to_mvar"]]
    assert drawn.tolist() == pytest.approx([6, 1 - charging_mvar], abs=0.01)
    assert net.res_bus.vm_pu.isna().sum() == 1


def test_equipment_that_cannot_be_converted_is_refused(tmp_path):
    case = Case()
    case.add("FrequencyConverter", "rail", "ab")
    with pytest.raises(EnerosError, match="FrequencyConverter has 1 elements that cannot be"):
        Site.open(grid=written(tmp_path / "case.zip", case.zipped()))
