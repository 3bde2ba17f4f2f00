import cmath
import math

import pandapower as pp
import pandas as pd
import pytest

from eneros_llm import EnerosError, Site
from eneros_llm.domain import Change, Ref
from eneros_llm.grid import Network, Snapshot, check_grid, from_text, to_text

from grids import change, ring

RANGE = {"neutral": 0, "min": -17, "max": 17, "pos": 15}


def unloaded(windings=2, tap="tap", **cells):
    """A transformer with no load, so that its voltages show its ratio. Bus 0 is the infeed."""
    net = ring()
    for name in ("switch", "load", "line", "trafo"):
        net[name] = net[name].iloc[:0]
    net.bus = net.bus.iloc[:windings].copy()
    net.ext_grid["bus"] = 0
    if windings == 2:
        pp.create_transformer_from_parameters(net, 0, 1, 40, 20, 20, 0.3, 16, 0, 0)
    else:
        sizes = (20, 20, 20, 40, 40, 40, 12, 12, 12, 0.3, 0.3, 0.3, 0, 0)
        pp.create_transformer3w_from_parameters(net, 0, 1, 2, *sizes)
    table = net.trafo if windings == 2 else net.trafo3w
    for column, value in (RANGE | cells).items():
        table[f"{tap}_{column}"] = value
    return net


def voltage(grid, bus):
    solved = grid.flow.table("bus").loc[bus]
    return cmath.rect(solved.vm_pu, math.radians(solved.va_degree))


def symmetrical(notch):
    return (1 + 0.01j * notch) / (1 - 0.01j * notch)


CHANGERS = {
    "symmetrical": ("Symmetrical", 2, 90, symmetrical),
    "symmetrical with no angle": ("Symmetrical", 2, math.nan, symmetrical),
    "symmetrical and lagging": ("Symmetrical", 2, -90, lambda n: symmetrical(-n)),
    "quadrature booster": ("Ratio", 2, 90, lambda n: 1 + 0.02j * n),
    "ratio": ("Ratio", 1, math.nan, lambda n: 1 + 0.01 * n),
    "ideal": ("Ideal", math.nan, 1.5, lambda n: cmath.rect(1, math.radians(1.5 * n))),
}


@pytest.mark.parametrize(
    ("changer", "windings", "tap", "side", "star"),
    [
        ("symmetrical", 2, "tap", "lv", False),
        ("symmetrical with no angle", 2, "tap", "hv", False),
        ("symmetrical and lagging", 2, "tap2", "lv", False),
        ("quadrature booster", 2, "tap", "lv", False),
        ("symmetrical", 3, "tap", "mv", False),
        ("symmetrical", 3, "tap", "hv", True),
        ("ratio", 3, "tap", "mv", True),
        ("ideal", 3, "tap", "hv", True),
    ],
)
def test_a_tap_changer_gives_its_ratio_as_filed_and_after_a_move(
    changer, windings, tap, side, star
):
    kind, percent, degree, ratio = CHANGERS[changer]
    cells = {"changer_type": kind, "step_percent": percent, "step_degree": degree, "side": side}
    net = unloaded(windings, tap, **cells, **({"at_star_point": True} if star else {}))
    grids = {15: Snapshot.of(Network(net))}
    if tap == "tap":
        trafo = Ref("trafo" if windings == 2 else "trafo3w", 0)
        grids[-7] = grids[15].apply([Change.of(trafo, "tap_pos", -7)])
    for notch, grid in grids.items():
        expected = ratio(notch) ** (-1 if side == "hv" else 1)
        assert voltage(grid, 1) == pytest.approx(expected, abs=1e-7)
        assert grid.case.voltage[1] == pytest.approx(expected, abs=1e-7)


def tabled(net, steps=range(-2, 3)):
    net.trafo = net.trafo.assign(tap_dependency_table=True, id_characteristic_table=4)
    rows = [(4, n, 1 + n / 50, 0.0, 16.0, 0.3) for n in steps]
    columns = ["id_characteristic", "step", "voltage_ratio", "angle_deg", "vk_percent"]
    net["trafo_characteristic_table"] = pd.DataFrame(rows, columns=[*columns, "vkr_percent"])
    return net


def test_transformers_that_share_a_characteristic_each_have_their_own_position():
    net = unloaded(changer_type="Tabular", side="lv", pos=2)
    net.trafo.loc[1] = net.trafo.loc[0]
    net.trafo.loc[1, ["lv_bus", "tap_pos"]] = pp.create_bus(net, 20), -1
    grid = Snapshot.of(Network(tabled(net)))
    moved = grid.apply([Change.of(Ref("trafo", 0), "tap_pos", 1)])
    for state, expected in ((grid, [1.04, 0.98]), (moved, [1.02, 0.98])):
        assert [voltage(state, bus) for bus in (1, 2)] == pytest.approx(expected)
        assert state.case.voltage[1:] == pytest.approx(expected)


def test_the_optimal_flow_turns_a_symmetrical_shifter_to_its_best_position(open_site):
    net = unloaded(changer_type="Symmetrical", step_percent=0.5, step_degree=90, side="lv", pos=5)
    pp.create_line_from_parameters(net, 0, 1, 1, 0.3, 1.6, 0, 2)
    pp.create_load(net, 1, 20)
    site = open_site(net)
    grid = site.snapshot()
    losses = {
        n: grid.apply([Change.of(Ref("trafo", 0), "tap_pos", n)]).flow.losses_mw for n in range(18)
    }
    found = site.call("optimal_power_flow", objective="losses")
    assert [c.value for c in found.changes] == [min(losses, key=losses.get)]
    assert site.act(found.proposal).status == "completed"


@pytest.mark.parametrize(
    ("cells", "named"),
    [
        ({"tap_step_percent": math.nan}, "no tap_step_percent"),
        ({"tap_step_percent": 0, "tap_step_degree": 2}, "tap_step_percent = 0"),
        ({"tap_changer_type": None}, "no tap_changer_type"),
        ({"tap_changer_type": "Tabular"}, "tap_dependency_table"),
        ({"tap_side": "mv"}, "tap_side = mv"),
        ({"tap_dependency_table": True}, "no id_characteristic_table"),
    ],
)
def test_a_tap_with_no_effect_is_reported_and_is_neither_moved_nor_offered(open_site, cells, named):
    net = ring()
    net.trafo = net.trafo.assign(**cells)
    site = open_site(net)
    assert any(named in str(found) for found in check_grid(site.snapshot().network))
    run = site.act([change("trafo:0", "tap_pos", 1)])
    assert run.status == "rejected"
    assert named in str(run.verdicts[-1].violations[0])
    assert not site.call("optimal_power_flow", objective="losses").changes


def test_a_blank_neutral_is_the_middle_of_a_range_around_zero(open_site):
    net = ring()
    net.trafo["tap_pos"] = -2
    expected = open_site(net).call("load_flow").min_vm_pu
    net.trafo["tap_neutral"] = math.nan
    assert open_site(net).call("load_flow").min_vm_pu == expected
    assert any("no tap_neutral" in str(found) for found in check_grid(net))
    assert from_text(to_text(net)).trafo.tap_neutral[0] == 0  # as an earlier release stored it


@pytest.mark.parametrize(
    ("cells", "named"),
    [
        ({"tap_neutral": math.nan, "tap_min": 1, "tap_max": 19}, "no tap_neutral"),
        ({"tap_side": None}, "no tap_side"),
    ],
)
def test_a_tap_whose_ratio_cannot_be_told_is_refused_unless_the_site_has_a_record(
    tmp_path, monkeypatch, cells, named
):
    net = ring()
    net.trafo = net.trafo.assign(tap_pos=2, **cells)
    with pytest.raises(EnerosError, match=f"trafo:0 has {named}, so its ratio is not known"):
        Site.open(grid=net)
    with monkeypatch.context() as unchecked:
        unchecked.setattr("eneros_llm.site.opening.require_represented", lambda _: None)
        Site.open(grid=net, state=tmp_path).close()
    with Site.open(grid=net, state=tmp_path) as site:
        assert site.act([change("trafo:0", "tap_pos", 1)]).status == "rejected"


def test_a_tap_moves_only_to_a_position_that_its_characteristic_has(open_site):
    site = open_site(tabled(ring()))
    assert site.act([change("trafo:0", "tap_pos", 1)]).status == "completed"
    refused = site.act([change("trafo:0", "tap_pos", 3)])
    assert "no row in trafo_characteristic_table" in str(refused.verdicts[-1].violations[0])
