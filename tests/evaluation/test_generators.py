import numpy as np
import pandapower as pp
import pytest

from eneros_llm.domain import InputError
from eneros_llm.evaluation.generators import curable_collapse, overloaded_grid

from checkers.menus import Enumerator
from grids import ring, stock


@pytest.mark.parametrize("net", [ring, lambda: stock("case14")])
def test_an_overload_is_real_its_cure_clears_it_and_its_seed_repeats_it(net):
    one, other = (overloaded_grid(net(), np.random.default_rng(3), outages=1) for _ in range(2))
    assert one.actions == other.actions
    assert pp.toolbox.nets_equal(one.net, other.net)
    cure = [{"options": [{"changes": one.cure, "cost": 1}]}]
    assert Enumerator(one.net, cure, one.outages).least_cost() == 1


def test_a_grid_with_nothing_to_move_is_refused():
    net = ring()
    net.trafo["tap_max"] = net.trafo["tap_min"] = 0
    with pytest.raises(InputError, match="delay a collapse"):
        curable_collapse(net, np.random.default_rng(0))
    with pytest.raises(InputError, match="relieve a branch"):
        overloaded_grid(net, np.random.default_rng(0), shedding=False)
