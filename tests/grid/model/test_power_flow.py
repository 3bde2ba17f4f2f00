"""Plain pandapower's flow: what one solve leaves for the next, ZIP loads and DC lines."""

import copy

import pandapower as pp
import pytest
from scipy.optimize import fixed_point

from eneros_llm.domain import Change, Ref
from eneros_llm.grid import Network, Snapshot, switching

from grids import stock, zoo


def test_a_solve_that_fails_leaves_nothing_behind():
    """pandapower refuses two setpoints on one bus after it has added a DC line's generators."""
    grid = Snapshot.of(Network(zoo()))
    before = grid.solved_afresh().flow
    clash = grid.apply([Change.of(Ref("gen", 0), "vm_pu", 1.04)])
    assert "different setpoints" in clash.solved_afresh().flow.failure
    assert len(clash.export().gen) == len(zoo().gen)
    assert grid.solved_afresh().flow.readings == pytest.approx(before.readings, nan_ok=True)


@pytest.mark.parametrize("name", ["case9", "mv_oberrhein"])
def test_a_solve_writes_to_none_of_the_files_tables(name):
    network = Network(stock(name))
    filed = copy.deepcopy(network.filed)
    grid = Snapshot.of(network).apply([Change.of(Ref("load", 0), "p_mw", 0.5)])
    assert grid.solved_afresh(q_limits=True).flow.converged
    tables = [name for name, table in filed.items() if hasattr(table, "columns")]
    assert [name for name in tables if not network.filed[name].equals(filed[name])] == []


def test_each_load_keeps_its_own_zip_shares():
    net = pp.create_empty_network()
    source, near, fused = pp.create_buses(net, 3, 20)
    pp.create_ext_grid(net, source, 1.03)
    pp.create_line_from_parameters(net, source, near, 10, 0.3, 0.4, 0, 1)
    pp.create_switch(net, near, fused, "b")
    pp.create_load(net, near, 0.5, 0.1, const_z_p_percent=100, const_z_q_percent=100)
    pp.create_load(net, near, 5, 2)
    pp.create_load(net, fused, 8, 2, const_i_p_percent=60, const_z_q_percent=30, scaling=0.5)
    pp.create_load(net, source, 10, 0, const_i_p_percent=100)
    pp.create_load(net, fused, 9, 9, const_i_p_percent=100, in_service=False)
    pp.create_sgen(net, near, 2)
    pp.create_ward(net, fused, 0.3, 0, 0, 0, index=5)

    def drawn(vm):
        return [(0.5 + 0.1j) * vm**2, 5 + 2j, 4 * (0.4 + 0.6 * vm) + 1j * (0.7 + 0.3 * vm**2)]

    def current(v):
        return ((sum(drawn(abs(v))) - 2 + 0.3) / v).conjugate()

    z_pu = (3 + 4j) / 20**2
    v = complex(fixed_point(lambda v: 1.03 - z_pu * current(v), 1 + 0j, method="iteration"))
    grid = Snapshot.of(Network(net))
    assert grid.margins.min_vm_pu == pytest.approx(abs(v), abs=1e-7)
    assert grid.flow.losses_mw == pytest.approx(abs(current(v)) ** 2 * z_pu.real)
    assert grid.output(Ref("ext_grid", 0)) == pytest.approx(1.03 * (current(v).real + 10))
    expected = [*(power.real for power in drawn(abs(v))), 10.3, 0]
    assert grid.flow.table("load").p_mw.tolist() == pytest.approx(expected)
    assert grid.export().res_ward.p_mw.to_dict() == {5: 0.3}


@pytest.mark.parametrize("p_mw", [100, -100])
def test_losses_include_those_of_a_dc_line_that_has_both_ends_live(p_mw):
    net = pp.create_empty_network()
    ends = pp.create_buses(net, 2, 380)
    for bus in ends:
        pp.create_ext_grid(net, bus)
    pp.create_dcline(net, *ends, p_mw, 2, 0.5, 1, 1)
    pp.create_line_from_parameters(net, ends[0], pp.create_bus(net, 380), 1, 0, 0.3, 0, 1)
    for grid in (kernel := Snapshot.of(Network(net))), kernel.with_pandapower():
        assert kernel.case
        assert grid.flow.losses_mw == pytest.approx(2.5)
        assert grid.apply([switching(Ref("ext_grid", 1), False)]).flow.losses_mw == pytest.approx(0)
