"""One contract for every way of solving a grid. pandapower, run apart, is the reference."""

import random
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandapower as pp
import pytest

from eneros_llm.domain import Proposal, Ref
from eneros_llm.grid import Network, Snapshot, reading_slopes
from eneros_llm.grid.model.kernel import case, newton

from checkers.steps import solved_with
from grids import (
    change,
    opening,
    ring,
    stock,
    substation,
    with_dc_grid,
    with_dc_source,
    with_facts,
    zoo,
)

AGREEMENT = {"vm_pu": 1e-6, "loading_percent": 1e-3, "p_mw": 1e-4, "q_mvar": 1e-4}
UNMODELLED = [with_facts, with_dc_grid, with_dc_source]


@pytest.fixture(params=["klu", "reused-factors", "scipy", "pandapower"])
def grid_of(request, monkeypatch):
    """Makes snapshots that one path solves."""
    path = request.param
    monkeypatch.setattr(case, "CHORD_NODES", 0 if path == "reused-factors" else np.inf)
    if path == "klu":
        pytest.importorskip("lightsim2grid")
    elif path == "scipy":
        monkeypatch.setitem(sys.modules, "lightsim2grid.algorithm", None)
    newton.best_solver.cache_clear()

    def grid_of(net):
        if path == "pandapower":
            net.load["const_z_p_percent"] = 1e-12
        grid = Snapshot.of(Network(net))
        assert (grid.case is None) == (path == "pandapower")
        assert path == "reused-factors" or (newton.best_solver() is newton.solve_scipy) == (
            path == "scipy"
        )
        return grid

    yield grid_of
    newton.best_solver.cache_clear()


def applied(grid, *changes):
    return grid.apply(Proposal.of(changes).changes)


def disagreements(grid, net, changes):
    """Where the snapshot's readings after the changes differ from pandapower's results."""
    after, solved = applied(grid, *changes), solved_with(net, changes)
    if solved is None:
        return ["pandapower has no solution"] * bool(np.isfinite(after.flow.readings).any())
    if not after.flow.converged:
        return [after.flow.failure]
    found = []
    for (table, column), rows in grid.network.limits.blocks.items():
        theirs = solved[f"res_{table}"][column].reindex(solved[table].index)
        theirs = theirs.where(solved[table].get("in_service", theirs.notna())).to_numpy(float)
        ours = after.flow.readings[rows]
        if column != "vm_pu":  # pandapower writes 0 for some dead plant, and NaN for other
            ours, theirs = np.nan_to_num(ours), np.nan_to_num(theirs)
        same = np.isclose(ours, theirs, rtol=0, atol=AGREEMENT[column], equal_nan=True)
        found += [(table, column, *each) for each in zip(ours[~same], theirs[~same], strict=True)]
    branches = ("line", "trafo", "trafo3w", "impedance", "tcsc")
    losses_mw = sum(solved[f"res_{table}"].pl_mw.sum() for table in branches)
    losses_mw += solved.res_line_dc.pl_mw.sum()
    losses_mw += solved.res_dcline.query("vm_from_pu > 0 and vm_to_pu > 0").pl_mw.sum()
    return found + ["losses"] * (after.flow.losses_mw != pytest.approx(losses_mw, abs=1e-4))


def random_changes(net, dice):
    """A few each of switchings, taps and setpoints. One draw in three has setpoints alone."""

    def some(table, field, new):
        cells = list(net[table][field].dropna().items())
        return [change(f"{table}:{i}", field, new(old)) for i, old in cells]

    setpoints = some("ext_grid", "vm_pu", lambda old: old + dice.uniform(-0.01, 0.01))
    setpoints += some("gen", "p_mw", lambda old: old * dice.uniform(0.7, 1.3))
    alone = net.gen.index[~net.gen.bus.duplicated(keep=False)]
    voltages = some("gen", "vm_pu", lambda old: old + dice.uniform(-0.01, 0.01))
    setpoints += [each for each in voltages if each["index"] in alone]
    for table in ("load", "sgen", "storage"):
        for field in ("p_mw", "q_mvar", "scaling"):
            setpoints += some(table, field, lambda old: old * dice.uniform(0.5, 1.5))
    notches = some("shunt", "step", lambda _: dice.randint(0, 2))
    for table in ("trafo", "trafo3w"):
        notches += some(table, "tap_pos", lambda old: old + dice.randint(-2, 2))
    services = []
    for table in ("line", "trafo", "trafo3w", "impedance", "gen", "load", "shunt", "ext_grid"):
        services += some(table, "in_service", lambda old: not old)
    kinds = [setpoints, notches, services, some("switch", "closed", lambda old: not old)]
    most = [6, 2, 2, 4] if dice.random() > 1 / 3 else [6, 0, 0, 0]
    picks = (dice.sample(k, min(dice.randint(0, n), len(k))) for k, n in zip(kinds, most))  # noqa: B905
    return [each for picked in picks for each in picked]


@pytest.mark.parametrize(
    ("name", "draws"), [("zoo", 25), ("example_multivoltage", 6), ("case118", 4)]
)
def test_every_reading_agrees_with_pandapower(grid_of, request, name, draws):
    net = zoo() if name == "zoo" else stock(name)
    grid, dice = grid_of(net), random.Random(request.node.name)
    for _ in range(draws if grid.case else 2):
        changes = random_changes(net, dice)
        assert disagreements(grid, net, changes) == [], changes


@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")  # pandapower's own
@pytest.mark.parametrize("build", UNMODELLED)
def test_what_the_kernel_does_not_model_is_solved_by_pandapower(build):
    grid, dice = Snapshot.of(Network(build())), random.Random(0)
    assert (grid.case, grid.flow.converged) == (None, True)
    for _ in range(4):
        assert disagreements(grid, build(), random_changes(build(), dice)) == []


def test_the_grids_above_hold_every_element_of_pandapower():
    nets = [build() for build in (zoo, *UNMODELLED)]
    tables = pp.create_empty_network().items()
    elements = {
        name
        for name, table in tables
        if {"in_service", "closed"} & {*getattr(table, "columns", ())}
    }
    assert {name for name in elements if not any(len(net[name]) for net in nets)} == {"controller"}


@pytest.mark.parametrize(
    "asked", [change("line:1", "r_ohm_per_km", 2.0), change("bus:2", "in_service", False)], ids=str
)
def test_a_change_that_the_kernel_does_not_model_is_not_ignored(grid_of, asked):
    grid = grid_of(net := ring())
    assert applied(grid, asked).margins != grid.margins
    assert disagreements(grid, net, [asked]) == []


def test_islands_open_ends_and_couplers(grid_of):
    grid = grid_of(net := substation())
    for changes in [opening(6)], [opening(1)], [opening(1), opening(4)], [opening(9)]:
        assert disagreements(grid, net, changes) == []
    assert applied(grid, opening(1), opening(4)).unserved_mw == 1


def test_a_generator_does_not_keep_an_island_alive_unless_it_is_a_slack(grid_of):
    for slack, unserved_mw in ((False, 3), (True, 0)):
        pp.create_gen(net := ring(), 2, p_mw=3, slack=slack)
        net.trafo.shift_degree = 0.0
        assert applied(grid_of(net), opening(0)).unserved_mw == unserved_mw


def test_losing_every_infeed_is_a_blackout_and_not_an_error(grid_of):
    after = applied(grid_of(ring()), change("ext_grid:0", "in_service", False))
    assert (after.flow.converged, after.unserved_mw, after.margins.min_vm_pu) == (True, 6, None)


@pytest.mark.parametrize(
    "asked",
    [
        change("load:0", "p_mw", 50_000),
        change("load:0", "q_mvar", 1e300),
        change("gen:0", "vm_pu", 0),
        change("gen:0", "vm_pu", 1e-9),
    ],
    ids=str,
)
def test_no_solution_is_a_result_with_no_voltages_in_it(grid_of, asked):
    grid = grid_of(net := stock("case9"))
    lost = applied(grid, asked)
    assert lost.flow.failure
    assert np.isnan(lost.flow.readings).all()
    assert lost.flow.table("bus").empty
    mended = change("gen:1", "p_mw", 80), {**asked, "value": grid.value(*cell_of(asked))}
    assert disagreements(lost.with_warm_start(), net, mended) == []


def cell_of(asked):
    return Ref(asked["element"], asked["index"]), asked["field"]


def test_a_singular_matrix_is_a_result(grid_of):
    """Two branches whose admittances cancel leave their far bus with no equation."""
    net = ring()
    pp.create_load(net, far := pp.create_bus(net, 20), p_mw=0.1)
    for x_pu, in_service in ((0.1, True), (-0.1, False)):
        pp.create_impedance(net, 1, far, 0, x_pu, 1, in_service=in_service)
    after = applied(grid_of(net), change("impedance:1", "in_service", True))
    assert after.flow.failure
    assert after.margins.min_vm_pu is None


def test_a_file_with_no_solution_can_be_mended(grid_of):
    net = stock("case9")
    net.load.loc[0, "p_mw"] = 50_000
    grid = grid_of(net)
    assert not grid.flow.converged
    assert disagreements(grid, net, [change("load:0", "p_mw", 90)]) == []


def test_slopes_predict_a_small_move(grid_of):
    grid = grid_of(zoo())
    moves = [("gen:2", "p_mw", 0.01), ("gen:2", "vm_pu", 1e-4), ("storage:0", "q_mvar", 0.01)]
    slopes = reading_slopes(grid, [(Ref.parse(ref), field) for ref, field, _ in moves])
    for slope, (ref, field, by) in zip(slopes, moves, strict=True):
        after = applied(grid, change(ref, field, grid.value(ref, field) + by))
        moved = after.flow.readings - grid.flow.readings
        assert slope * by == pytest.approx(moved, rel=0.02, abs=2e-4, nan_ok=True)


def test_threads_that_share_a_snapshot_get_the_answers_of_one(grid_of):
    grid = grid_of(stock("case9"))

    def losses_mw(p_mw):
        return applied(grid, change("gen:0", "p_mw", p_mw)).flow.losses_mw

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(losses_mw, range(160, 168)))
    assert together == pytest.approx([losses_mw(p_mw) for p_mw in range(160, 168)], abs=1e-6)


def test_kept_factors_go_with_their_snapshot(monkeypatch):
    monkeypatch.setattr(case, "CHORD_NODES", 0)
    grid = applied(Snapshot.of(Network(ring())), opening(4)).with_warm_start()
    earlier = set(threading.enumerate())
    assert applied(grid, change("load:0", "p_mw", 1.1)).flow.converged
    (keeper,) = set(threading.enumerate()) - earlier
    del grid
    keeper.join(10)
    assert not keeper.is_alive()


def test_a_program_that_ends_with_factors_kept_ends_cleanly():
    program = """
import threading
import pandapower.networks
from eneros_llm.domain import Change, Ref
from eneros_llm.grid import Network, Snapshot
grid = Snapshot.of(Network(pandapower.networks.case118()))
grid.apply([Change.of(Ref("gen", 0), "p_mw", 1)]).flow
print([thread.name for thread in threading.enumerate()])
"""
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "eneros-factors" in ended.stdout
    assert (ended.returncode, ended.stderr) == (0, "")


def test_a_program_that_abandons_a_study_ends_cleanly():
    program = """
import asyncio, threading, time
from scipy import sparse
from eneros_llm.domain import Proposer
from eneros_llm.grid.model.kernel.jacobian import splu
from eneros_llm.concurrency import Turn, Workers, current_turn, preemption_point, on_worker

def study():
    factors = splu(sparse.identity(3, format="csc"))
    begun.set()
    while factors:
        time.sleep(0.3)
        preemption_point()

async def abandon():
    current_turn.set(Turn(Proposer(name="student", authority="observer"), 20, Workers(1)))
    task = asyncio.create_task(on_worker(study))
    await asyncio.to_thread(begun.wait)
    task.cancel()

begun = threading.Event()
asyncio.run(abandon())
"""
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (ended.returncode, ended.stderr) == (0, "")
