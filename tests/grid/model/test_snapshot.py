import gc
import random
import weakref

import pandapower as pp
import pytest

from eneros_llm.domain import Proposal, Ref, Status
from eneros_llm.grid import Network, Snapshot, switching

from grids import change, closing, opening, ring, stock


def applied(grid, *changes):
    return grid.apply(Proposal.of(changes).changes)


def test_applying_changes_leaves_the_snapshot_as_it_was(open_site):
    grid = open_site(ring()).snapshot()
    grid.table("switch").closed = False
    assert applied(grid, opening(0)).margins.unserved_mw == 3
    assert grid.margins.unserved_mw == 0
    assert grid.table("switch").closed.sum() == 13


def test_a_snapshot_is_shared_only_for_its_own_network_and_status_and_is_not_kept():
    network, other, status = Network(ring()), Network(ring()), Status(revision=1)
    grid = Snapshot.of(network, status)
    assert Snapshot.of(network, status) is grid
    assert Snapshot.of(other, status).network is other
    opened = status.model_copy(update={"values": Proposal.of([opening(0)]).changes})
    assert Snapshot.of(network, opened).unserved_mw == 3
    left = weakref.ref(grid)
    del grid
    gc.collect()
    assert left() is None


def test_rows_tables_and_derived_results_are_each_snapshots_own():
    def drawn(grid):
        return grid.row(Ref("load", 1))["p_mw"]

    grid = Snapshot.of(Network(ring()))
    assert grid.derived(drawn) == 1
    later = applied(grid, change("load:1", "p_mw", 2), change("load:0", "in_service", False))
    assert (later.derived(drawn), drawn(grid)) == (2, 1)
    assert later.table("load").loc[1].dropna().to_dict() == later.row(Ref("load", 1))
    assert later.table("load").in_service.tolist()[:2] == [False, True]


def test_a_line_open_at_one_end_is_live(open_site):
    grid = open_site(ring()).snapshot()
    assert grid.is_live("line:6")
    assert not applied(grid, opening(12)).is_live("line:6")


def test_load_counts_times_its_scaling(open_site):
    net = ring()
    net.load.scaling = 0.5
    assert applied(open_site(net).snapshot(), opening(0)).margins.unserved_mw == 1.5


def test_a_path_between_two_infeeds_is_a_loop(open_site):
    grid = open_site(stock("mv_oberrhein")).snapshot()
    assert grid.topology.loops == 0
    assert {applied(grid, closing(tie.index)).topology.loops for tie in grid.topology.open} == {1}


def test_two_switches_in_series_both_count(open_site):
    pp.create_switch(net := ring(), 3, 6, "l", type="DS", closed=False)
    grid = applied(open_site(net).snapshot(), opening(0), closing(13))
    assert not grid.is_live("bus:3")
    assert applied(grid, closing(14)).is_live("bus:3")


@pytest.mark.parametrize("name", ["example_multivoltage", "case33bw", "create_cigre_network_mv"])
def test_live_buses_and_remembered_flows_agree_with_pandapower(open_site, name):
    grid, dice = open_site(stock(name)).snapshot(), random.Random(1)
    devices = sorted(set(grid.network.wiring.kinds) - set(grid.network.wiring.sources))
    for _ in range(12):
        moved = grid.apply(switching(d, d in grid.topology.open) for d in dice.sample(devices, 3))
        if moved.flow.converged:
            vm_pu = moved.export().res_bus.vm_pu
            assert {b for b in vm_pu.index if moved.is_live(Ref("bus", b))} == set(
                vm_pu.dropna().index
            )
            assert moved.flow.table("bus").vm_pu.tolist() == pytest.approx(
                vm_pu.tolist(), nan_ok=True
            )


def test_a_case_that_diverges_leaves_no_trace_in_the_next(open_site):
    grid = open_site(stock("case9")).snapshot()
    assert applied(grid, change("load:0", "p_mw", 50_000)).margins.min_vm_pu is None
    assert dict(grid.solved_afresh().margins) == pytest.approx(dict(grid.margins))


def test_no_thread_can_meet_an_index_that_is_half_built(open_site):
    tables = open_site(ring()).snapshot().network.filed
    assert all(tables[name].index._engine.is_mapping_populated for name in ("trafo", "load"))
