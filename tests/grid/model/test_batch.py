import numpy as np
import pandapower as pp
import pytest
from scipy import sparse

from eneros_llm.grid import Network, Snapshot, credible_outages, with_outage
from eneros_llm.grid.model.kernel import Compensation
from eneros_llm.grid.model.kernel.batch.inverse import Inverse
from eneros_llm.grid.model.kernel.nodes import Nodes

from checkers.steps import losing, solved_with
from grids import stock


@pytest.mark.parametrize(("size", "chords"), [(40, 10), (900, 300), (900, 0)])
def test_the_inverse_solves_as_dense_elimination_does_and_leaves_what_is_held(size, chords):
    dice = np.random.default_rng(size)
    ends = np.hstack([[range(size - 1), range(1, size)], dice.integers(size, size=(2, chords))])
    rows, columns = np.hstack([ends, ends[::-1]])
    matrix = sparse.coo_matrix((-dice.uniform(0.5, 1, len(rows)), (rows, columns)))
    matrix = (matrix + sparse.diags(np.bincount(rows) + 0.1)).tolil()
    matrix[5, 5] = 0  # so that the factors need a pivot
    free, errors = dice.random(size) > (0.1 if chords else 0), dice.normal(size=(size, 7))
    expected = np.zeros_like(errors)
    expected[free] = np.linalg.solve(matrix.toarray()[free][:, free], errors[free])
    np.testing.assert_allclose(Inverse(matrix.tocoo(), free).solve(errors), expected, atol=1e-4)
    matrix[np.flatnonzero(free)[3], :] = 0
    with pytest.raises(np.linalg.LinAlgError):
        Inverse(matrix.tocoo(), free)


def test_the_bridges_are_the_branches_without_which_a_node_is_dead():
    dice, found = np.random.default_rng(0), 0
    for _ in range(40):
        nodes = Nodes(20, dice.integers(20, size=(2, 26)), np.empty((2, 0), int))
        through, fed = dice.random(26) < 0.85, dice.random(20) < 0.12
        live = nodes.reached(through, fed).sum()
        cuts = [nodes.reached(through & ~one, fed).sum() < live for one in np.eye(26, dtype=bool)]
        assert nodes.bridges(through, fed).tolist() == cuts
        found += sum(cuts)
    assert found > 100


@pytest.mark.parametrize("q_limits", [True, False])
def test_a_batch_on_sparse_factors_agrees_with_newton_and_with_pandapower(q_limits):
    net = stock("case_illinois200")
    grid = Snapshot.of(Network(net))
    lost = [(element,) for element in credible_outages(grid)[::3]]
    groups = [*Compensation.of(grid.case, q_limits=q_limits).solve(lost)]
    solved = {lost[row]: readings for group in groups for row, readings in zip(*group, strict=True)}
    assert len(solved) > 0.85 * len(lost)
    for contingency, readings in solved.items():
        single = with_outage(grid, contingency)
        expected = (single.held if q_limits else single.flow).readings
        np.testing.assert_allclose(readings, expected, atol=1e-4, err_msg=str(contingency))
    for contingency in [*solved][::20]:
        plain = solved_with(net, [*losing(net, *contingency)], enforce_q_lims=q_limits)
        np.testing.assert_allclose(solved[contingency][:200], plain.res_bus.vm_pu, atol=1e-6)


def test_a_ring_with_a_joint_of_next_to_no_impedance_is_still_solved_in_a_batch():
    net = pp.create_empty_network()
    buses = pp.create_buses(net, 12, 20)
    pp.create_ext_grid(net, 0)
    pp.create_loads(net, buses[1:], 0.3)
    lengths_km = [1e-6 if bus == 4 else 4 for bus in buses]
    pp.create_lines(net, buses, np.roll(buses, -1), lengths_km, "NA2XS2Y 1x185 RM/25 12/20 kV")
    net.sn_mva = 1000
    grid = Snapshot.of(Network(net))
    lost = [(element,) for element in credible_outages(grid)]
    ((rows, readings),) = Compensation.of(grid.case).solve(lost)
    assert len(rows) == len(lost)
    expected = [with_outage(grid, contingency).flow.readings[:12] for contingency in lost]
    np.testing.assert_allclose(readings[:, :12], expected, atol=1e-6)
