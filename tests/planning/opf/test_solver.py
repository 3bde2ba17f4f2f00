import numpy as np
import pytest

from eneros_llm.planning.opf.goal import no_progress
from eneros_llm.planning.opf.solver.interior_point import solve
from eneros_llm.planning.opf.solver.program import Program
from eneros_llm.planning.opf.solver.terms import Exponentials, Linear, Polynomials, Within


def two_units(weight):
    """Units that cost x² and 2y² cover a demand of 3, and x may give 1."""
    program, ones = Program(nodes=1), np.ones(2)
    at = program.variables(np.zeros(2), np.inf)[:, None]
    program.costs.append(Polynomials(at, ones, 0 * ones, np.array([[0, 0], [0, 0], [1.0, 2]])))
    program.flows.append((np.zeros(2, int), Linear(at, -ones[:, None], 1.5 * ones)))
    program.limit(Linear(at[:1], np.ones((1, 1)), -ones[:1]), weight)
    return program


@pytest.mark.parametrize(
    ("weight", "outputs", "price", "cost"),
    [(100, [1, 2], 8, 9), (3, [1.5, 1.5], 6, 8.25)],
    ids=["holds", "gives way"],
)
def test_a_limit_holds_unless_its_weight_is_less_than_it_costs(weight, outputs, price, cost):
    found = solve(two_units(weight), 1.0, 50, no_progress)
    assert [*found.x, found.prices[0].real, found.cost] == pytest.approx(
        [*outputs, price, cost], abs=1e-5
    )


def test_a_search_that_runs_out_of_iterations_gives_no_solution():
    assert solve(two_units(100), 1.0, 2, no_progress) is None


def test_the_solver_leaves_a_maximum_that_a_steeper_valley_hides():
    """The cost is 100 x² + y⁴ - y². Newton's step from here curves upwards, and ends at y = 0."""
    program, ones = Program(nodes=1), np.ones(2)
    at = program.variables(np.array([1, 1e-3, 0]), np.inf)[:, None]
    costs = np.array([[0, 0], [0, 0], [100.0, -1], [0, 0], [0, 1]])
    program.costs.append(Polynomials(at[:2], ones, 0 * ones, costs))
    program.flows.append((np.zeros(1, int), Linear(at[2:], np.ones((1, 1)), np.zeros(1))))
    program.limit(Linear(at[2:], np.ones((1, 1)), -ones[:1]), 100)
    assert solve(program, 1e-9, 50, no_progress).cost == pytest.approx(-0.25)


def test_the_derivatives_of_a_branch_limit_are_those_of_its_values():
    rate = np.array([[[0, 0, 2], [1j, -1j, 1]]])
    flow = Exponentials(np.array([[0, 1, 2]]), np.array([[2 - 5j, -2 + 4.8j]]), rate)
    limit, x, nudges = Within(flow, np.array([0.7])), np.array([0.1, -0.2, 0.03]), np.eye(3) * 1e-6
    pairs = [(limit(x + nudge), limit(x - nudge)) for nudge in nudges]
    slopes = [(up.value[0] - down.value[0]) / 2e-6 for up, down in pairs]
    bends = [(up.slope[0] - down.slope[0]) / 2e-6 for up, down in pairs]
    assert limit(x).slope[0] == pytest.approx(slopes, rel=1e-6)
    assert limit(x).bend(np.ones(1))[0] == pytest.approx(np.array(bends), rel=1e-6)
