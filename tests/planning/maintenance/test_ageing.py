import math

import numpy as np
import pytest

from eneros_llm.planning.maintenance.ageing import DISTRIBUTION, POWER, ageing_rate, hot_spots_c


def test_the_rate_is_1_at_98_degrees_and_doubles_every_6():
    assert ageing_rate(np.array([86, 92, 98, 104, 110])) == pytest.approx([0.25, 0.5, 1, 2, 4])


@pytest.mark.parametrize("thermal", [DISTRIBUTION, POWER])
def test_rated_load_at_20_degrees_gives_a_hot_spot_of_98(thermal):
    assert hot_spots_c(np.ones(3), 60, thermal) == pytest.approx(98)


def test_after_a_step_in_load_the_hot_spot_follows_a_hand_calculation():
    oil_from, oil_to = (52 * ((1 + 6 * k**2) / 7) ** 0.8 for k in (0.5, 1.2))
    gradient_from, gradient_to = (26 * k**1.3 for k in (0.5, 1.2))

    def by_hand(minutes):
        oil = 1 - math.exp(-minutes / (0.5 * 150))
        winding = 2 * (1 - math.exp(-minutes / (2 * 7))) - (1 - math.exp(-minutes / (150 / 2)))
        rise = (oil_to - oil_from) * oil + (gradient_to - gradient_from) * winding
        return 20 + oil_from + gradient_from + rise

    found = hot_spots_c(np.array([0.5, *[1.2] * 24]), 60, POWER)
    assert found[11:] == pytest.approx([by_hand(5 * n) for n in range(24 * 12 + 1)])
    assert found[-1] == pytest.approx(20 + oil_to + gradient_to, abs=1e-3)
