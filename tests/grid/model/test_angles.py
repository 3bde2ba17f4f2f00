"""A file's limits on the angle across a branch are limits like any other."""

import numpy as np
import pandapower as pp
import pytest

from eneros_llm.domain import Change, Ref
from eneros_llm.grid import Network, OutageStudy, Snapshot, reading_slopes, switching, with_outage
from eneros_llm.grid.analysis.outages import credible_outages

from grids import change, stock, zoo

ANGLES = ["min_angle_degree", "max_angle_degree"]


def across(net, line):
    pp.runpp(net, numba=False, lightsim2grid=False)
    return net.res_line.va_from_degree[line] - net.res_line.va_to_degree[line]


def angles(grid):
    readings = zip(grid.network.limits.rows, grid.flow.readings, strict=True)
    return {str(ref): value for (ref, column), value in readings if column == "angle_degree"}


def limited_case9(degrees):
    """The line that carries gen:0's output has 5.6 degrees across it, from its to end."""
    net = stock("case9")
    net.line.loc[6, ANGLES] = -degrees, degrees
    return net


def test_only_a_real_limit_has_a_reading():
    net = stock("case9")
    net.line.loc[:4, ANGLES] = [[0, 0], [-360, 360], [-360, 20], [0, 30], [np.nan, 360]]
    assert [*angles(Snapshot.of(Network(net)))] == ["line:2", "line:3"]


def test_the_kernel_its_batches_and_pandapower_read_the_same_angles():
    net = zoo()
    net.line[ANGLES] = -30.0, 30.0
    net.trafo["max_angle_degree"] = 170.0
    expected = across(net, 1)
    grid = Snapshot.of(Network(net))
    assert grid.case
    assert angles(grid)["line:1"] == pytest.approx(expected)
    after = grid.apply([switching(Ref("switch", 2), False)])
    assert [ref for ref, value in angles(after).items() if np.isnan(value)] == ["line:1", "line:10"]
    assert angles(after) == pytest.approx(angles(after.with_pandapower()), abs=1e-5, nan_ok=True)
    lost = [*zip(credible_outages(grid))]
    for outage, readings in zip(lost, OutageStudy(grid).solve(lost).readings, strict=True):
        np.testing.assert_allclose(readings, with_outage(grid, outage).held.readings, atol=1e-4)


def test_an_angle_has_a_slope():
    grid, unit = Snapshot.of(Network(limited_case9(30))), Ref("gen", 0)
    moved = grid.apply([Change.of(unit, "p_mw", 164)]).flow.readings - grid.flow.readings
    assert reading_slopes(grid, [(unit, "p_mw")])[0, -1] == pytest.approx(moved[-1], rel=0.01)


def test_a_broken_angle_limit_is_reported_in_both_languages(open_site):
    (found,) = open_site(limited_case9(5)).call("check_constraints").violations
    assert (found.rule, found.index, found.limit) == ("angle", 6, -5)
    assert found.value == pytest.approx(across(stock("case9"), 6))
    assert found.message_zh == f"线路6两端相角差 {found.value:.2f} °，低于限值 -5 °"


def test_a_setpoint_is_held_by_an_angle_limit(open_site):
    site = open_site(limited_case9(6.5))
    site.act([change("gen:0", "p_mw", 220)], approve=True)
    assert across(site.snapshot().export(), 6) == pytest.approx(-6.5, abs=0.02)


def test_an_angle_limit_holds_after_an_outage(open_site):
    net = stock("case9")
    net.line.loc[7, ANGLES] = -10, 10
    (result,) = open_site(net).call("contingency_analysis", outages=["line:5"]).outages
    assert (result.worst.rule, result.worst.index) == ("angle", 7)
