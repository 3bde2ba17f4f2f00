import pandapower as pp
import pandas as pd
import pytest

from eneros_llm import EnerosError
from eneros_llm.grid import Network, Snapshot, check_grid, short_check

from grids import ring


def places(findings):
    return {(f.severity, f.check, f.table, f.row) for f in findings}


def test_a_sound_grid_has_only_notes():
    assert {(f.severity, f.check) for f in check_grid(ring())} == {("note", "default limits")}


def test_every_error_is_listed_with_its_table_and_row():
    net = ring()
    net.line.loc[2, "to_bus"] = 99
    net.line.loc[4, "length_km"] = 0
    net.load["controllable"] = [None, "no", True, False, None, None]
    assert places(check_grid(net)) == {
        ("error", "dangling references", "line", 2),
        ("error", "values", "line", 4),
        ("error", "flags", "load", 1),
    }


@pytest.mark.parametrize(
    ("table", "edit", "place"),
    [
        ("load", lambda rows: rows.rename(index={3: 2}), ("duplicate ids", "load", 2)),
        ("ext_grid", lambda rows: rows[:0], ("slack", "ext_grid", None)),
        ("std_types", lambda types: 5, ("tables", "std_types", None)),
    ],
)
def test_errors_of_a_whole_table(table, edit, place):
    net = ring()
    net[table] = edit(net[table])
    assert places(check_grid(net)) == {("error", *place)}


def test_doubts_are_warnings_and_each_kind_is_one_line_on_loading():
    net = ring()
    pp.create_load(net, pp.create_bus(net, 20_000), 1.0)
    net.line.loc[[1, 2], "max_i_ka"] = 240, 99_999
    net.line.loc[3, "max_i_ka"] = 0.01
    net.trafo["tap_changer_type"] = None
    net.user_pf_options = {"tolerance_mva": 10}
    assert places(check_grid(net)) >= {
        ("warning", "islands", "bus", 8),
        ("warning", "implausible units", "bus", 8),
        ("warning", "implausible units", "line", 1),
        ("warning", "taps", "trafo", 0),
        ("warning", "violations", "line", 3),
        ("note", "unrated branches", "line", 2),
        ("note", "solver options", "user_pf_options", None),
    }
    lines = short_check(Snapshot.of(Network(net)))
    assert len(lines) == 4
    assert lines[0] == "bus:8 has vn_kv = 20000. Give it in kV. (1 more like it)"


def test_a_tap_position_that_its_table_lacks_is_a_warning():
    net = ring()
    net.trafo = net.trafo.assign(tap_dependency_table=True, id_characteristic_table=0)
    step = {"id_characteristic": 0, "step": 1, "voltage_ratio": 1.0, "angle_deg": 0.0}
    net["trafo_characteristic_table"] = pd.DataFrame([step | {"vk_percent": 12, "vkr_percent": 1}])
    assert ("warning", "taps", "trafo", 0) in places(check_grid(net))
    net.trafo[["tap_min", "tap_pos", "tap_max"]] = 1
    assert ("warning", "taps", "trafo", 0) not in places(check_grid(net))


def test_a_load_that_the_grid_carries_is_not_taken_for_kilowatts(open_site, caplog):
    open_site("case14").snapshot()
    assert "at the start" in caplog.text
    assert "not in kW" not in caplog.text


@pytest.mark.parametrize(
    ("table", "column"),
    [("line", "max_i_ka"), ("line", "df"), ("line", "rating_mva"), ("trafo", "sn_mva")],
)
def test_a_rating_too_small_to_divide_by_is_refused(open_site, table, column):
    net = ring()
    net[table].loc[0, column] = 1e-320
    with pytest.raises(EnerosError, match=f"{table}:0 has {column}"):
        open_site(net)
