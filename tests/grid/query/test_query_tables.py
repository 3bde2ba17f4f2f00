import pandapower as pp
import pandapower.networks as pn
import pytest

from eneros_llm.domain import Change, InputError, Ref
from eneros_llm.grid import Network, Snapshot, switching
from eneros_llm.grid.query import FIELDS, Condition, select, table_of
from eneros_llm.grid.query.equipment_types import type_in

from grids import ring, ring_with_plant, stock, substation, zoo


def snapshot(net, opened=(), closed=()):
    moves = [switching(Ref("switch", n), n in closed) for n in (*opened, *closed)]
    return Snapshot.of(Network(net)).apply(moves)


def ids(grid, table, *where):
    return [ref.index for ref in select(grid, table, [*map(Condition.model_validate, where)])]


def column(grid, table, field):
    rows = table_of(grid, table)
    return rows.cells(field, [*range(len(rows))])


@pytest.mark.parametrize("state", ["solved", "unsolvable", "blackout"])
def test_every_field_of_every_table_has_a_cell_for_each_row(state):
    changes = {
        "unsolvable": [Change.of(Ref("load", 0), "p_mw", 1e6)],
        "blackout": [switching(Ref("ext_grid", 0), False)],
    }
    grid = snapshot(zoo() if state == "solved" else ring_with_plant()).apply(changes.get(state, []))
    for table in (table_of(grid, name) for name in FIELDS):
        assert {len(table[field]) for field in table.fields} == {len(table)}
    if state != "solved":
        assert column(grid, "grid", "load_mw") == [0 if state == "blackout" else None]


def test_a_feeder_follows_the_switching_and_keeps_what_is_dead():
    assert ids(snapshot(ring()), "load", "feeder=bus:2") == [0, 1, 2]
    transferred = snapshot(ring(), opened=[4], closed=[13])
    assert ids(transferred, "load", "feeder=switch:6") == [2, 3, 4, 5]
    tripped = snapshot(ring(), opened=[0])
    assert ids(tripped, "load", "feeder=switch:0") == [0, 1, 2]
    assert column(tripped, "feeder", "unserved_mw") == [3, 0]
    assert column(tripped, "feeder", "live") == [False, True]


def test_an_open_point_lies_on_both_feeders_and_names_neither():
    grid = snapshot(ring())
    for head in (0, 6):
        assert ids(grid, "switch", f"feeder=switch:{head}", "closed=false") == [13]
    with pytest.raises(InputError, match="open point between switch:6 and switch:0"):
        ids(grid, "load", "feeder=switch:13")


def test_downstream_is_what_has_no_other_supply():
    assert ids(snapshot(ring()), "load", "fed_by=line:1") == [1, 2]
    assert ids(snapshot(ring()), "line", "fed_by=line:1") == [2]
    assert ids(snapshot(ring()), "load", "fed_by=bus:1") == [0, 1, 2]
    with pytest.raises(InputError, match="closed loop"):
        ids(snapshot(ring(), closed=[13]), "load", "fed_by=line:1")


def test_transformers_in_parallel_are_one_substation_until_they_are_parted():
    coupled, parted = snapshot(substation()), snapshot(substation(), opened=[4])
    for field in ("substation", "fed_by"):
        assert ids(coupled, "load", f"{field}=trafo:1") == [0, 1, 2]
        assert ids(parted, "load", f"{field}=trafo:1") == [1, 2]


def test_a_substation_takes_in_the_voltages_below_it():
    grid = snapshot(pn.example_multivoltage())
    assert len(ids(grid, "load", "substation=trafo:0")) == 25
    assert len(ids(grid, "load", "substation=trafo:1")) == 12
    assert column(grid, "load", "substation").count(Ref("trafo", 0)) == 5


def test_the_flow_through_a_coupler_is_that_through_a_small_impedance():
    net = substation()
    net.switch.loc[4, "z_ohm"] = 1e-4
    pp.runpp(net)
    flows = column(snapshot(substation()), "switch", "p_mw")
    assert flows[4] == pytest.approx(abs(net.res_switch.p_from_mw[4]), abs=1e-3)
    assert (flows[5], flows[9]) == (0, pytest.approx(1))
    in_a_ring = column(snapshot(substation(), closed=[5]), "switch", "p_mw")
    assert in_a_ring[4:6] == [None, None]


@pytest.mark.parametrize(
    ("table", "text", "found"),
    [
        ("sgen", "Wind_MV", "wind"),
        ("sgen", "WP4", "wind"),
        ("sgen", "PV3", "pv"),
        ("sgen", "BM1", "biomass"),
        ("sgen", "Biogas plant", "biomass"),
        ("sgen", "CHP diesel", "chp"),
        ("sgen", "东山光伏电站", "pv"),
        ("sgen", "Windsor Road", None),
        ("sgen", "lv_RES", None),
        ("line", "NA2XS2Y 1x185 RM/25 12/20 kV", "cable"),
        ("line", "NAYY 4x120 SE", "cable"),
        ("line", "243-AL1/39-ST1A 20.0", "overhead"),
        ("switch", "LBS", "load_break"),
    ],
)
def test_types_are_read_from_the_words_of_real_files(table, text, found):
    assert type_in(table, text) == found


def test_a_unit_at_its_maximum_has_no_headroom_and_one_that_is_off_has_none_known():
    grid = snapshot(stock("case39"))
    assert ids(grid, "gen", "headroom_mw<=0") == [3]
    stopped = grid.apply([switching(Ref("gen", 3), False)])
    assert column(stopped, "gen", "headroom_mw")[3] is None


def test_a_blank_meets_no_condition():
    grid = snapshot(ring(), opened=[0])
    assert ids(grid, "bus", "vm_pu!=5") == ids(grid, "bus", "vm_pu<5") == [0, 4, 5, 6, 7]


@pytest.mark.parametrize(
    ("table", "condition", "message"),
    [
        ("lines", "p_mw>1", "Did you mean 'line'"),
        ("line", "loading>1", "Did you mean 'loading_percent'"),
        ("line", "p_mw>high", "takes a number"),
        ("line", "p_mw contains 1", "cannot be tested"),
        ("line", "element=bus:1", "bus:1 is in bus"),
        ("line", "bus=99", "no bus:99"),
        ("line", "feeder=trafo:0", "on no feeder"),
        ("line", {"field": "p_mw", "op": ">", "value": [1, 2]}, "has 2 values"),
        ("switch", "type=braker", "Did you mean 'breaker'"),
    ],
)
def test_a_condition_that_does_not_fit_is_explained(table, condition, message):
    with pytest.raises(InputError, match=message):
        ids(snapshot(ring()), table, condition)
