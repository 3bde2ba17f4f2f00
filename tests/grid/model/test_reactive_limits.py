"""`Snapshot.held` is the flow that `runpp(enforce_q_lims=True)` gives."""

import copy

import numpy as np
import pandapower as pp
import pytest

from eneros_llm.domain import Change, Ref
from eneros_llm.grid import Network, Snapshot, reading_slopes, with_outage

from grids import stock, tight_zoo, zoo


def enforced(net):
    pp.runpp(net := copy.deepcopy(net), enforce_q_lims=True, numba=False, lightsim2grid=False)
    return net


@pytest.fixture(params=["kernel", "pandapower"])
def grid_of(request):
    def grid_of(net):
        grid = Snapshot.of(Network(copy.deepcopy(net)))
        assert grid.case
        return grid if request.param == "kernel" else grid.with_pandapower()

    return grid_of


@pytest.mark.parametrize("build", [tight_zoo, lambda: stock("case118")], ids=["zoo", "case118"])
def test_every_reading_is_pandapowers(grid_of, build):
    grid, solved = grid_of(build()), enforced(build())
    assert np.nanmax(np.abs(grid.held.readings - grid.flow.readings)) > 1
    for table, column in (("bus", "vm_pu"), ("gen", "q_mvar"), ("ext_grid", "q_mvar")):
        expected = solved[f"res_{table}"][column].where(solved[table].in_service)
        found = grid.held.readings[grid.network.limits.blocks[table, column]]
        np.testing.assert_allclose(found, expected, atol=1e-5)
    np.testing.assert_allclose(grid.held.table("bus").vm_pu, solved.res_bus.vm_pu)


@pytest.mark.parametrize(
    ("table", "column"), [("sgen", "max_q_mvar"), ("dcline", "max_q_from_mvar")]
)
def test_a_limit_that_has_no_reading_is_held_too(grid_of, table, column):
    net = zoo()
    assert (grid := grid_of(net)).held is grid.flow
    net[table][column] = -20.0
    vm_pu = grid_of(net).held.readings[: len(net.bus)]
    np.testing.assert_allclose(vm_pu, enforced(net).res_bus.vm_pu, atol=1e-6)
    assert np.nanmax(np.abs(vm_pu - grid.flow.readings[: len(net.bus)])) > 1e-3


def test_a_grid_that_needs_more_than_its_units_can_give_has_no_such_solution(grid_of):
    net = stock("case9")
    net.gen.max_q_mvar = -150.0
    net.gen.min_q_mvar = -200.0
    grid = grid_of(net)
    assert (grid.flow.converged, grid.held.converged) == (True, False)
    assert np.isnan(grid.held.readings).all()


def test_slopes_can_be_those_of_the_held_flow():
    grid = with_outage(Snapshot.of(Network(stock("case118"))), (Ref("line", 11),))
    moves = {(Ref("load", 9), "q_mvar"): 0.01, (Ref("gen", 5), "vm_pu"): 1e-5}
    for slope, (cell, by) in zip(
        reading_slopes(grid, [*moves], held=True), moves.items(), strict=True
    ):
        after = grid.apply([Change.of(*cell, grid.value(*cell) + by)])
        np.testing.assert_allclose(slope * by, after.held.readings - grid.held.readings, atol=2e-5)
