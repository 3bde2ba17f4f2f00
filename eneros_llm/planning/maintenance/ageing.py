"""The hot spot of an oil-immersed transformer, and the ageing of its paper, by IEC 60076-7."""

import math
from dataclasses import dataclass, fields, replace

import numpy as np
from scipy.linalg import solve_banded

from eneros_llm.domain import InputError, Ref
from eneros_llm.grid import Floats, Snapshot

_REFERENCE_C, _DOUBLING_K = 98, 6
_HOTTEST_C = 500
"""Far beyond the model's range. It only keeps the rate finite."""
_LARGEST_DISTRIBUTION_MVA = 2.5
_RESOLUTION_MINUTES = 5


@dataclass(frozen=True)
class Thermal:
    """A transformer's thermal constants. A column of the same name in its table overrides each."""

    top_oil_rise_k: float
    hot_spot_gradient_k: float
    loss_ratio: float
    oil_exponent: float
    winding_exponent: float
    oil_minutes: float
    winding_minutes: float
    k11: float
    k21: float
    k22: float
    ambient_c: float = 20


DISTRIBUTION = Thermal(55, 23, 5, 0.8, 1.6, 180, 4, k11=1, k21=1, k22=2)
"""The constants of a distribution transformer, cooled by ONAN."""
POWER = Thermal(52, 26, 6, 0.8, 1.3, 150, 7, k11=0.5, k21=2, k22=2)
"""The constants of a power transformer, cooled by ONAF."""


def ageing_rate(hot_spot_c: Floats | float) -> Floats:
    """Gives the ageing rate of paper that is not thermally upgraded, against its normal rate."""
    return np.asarray(2 ** ((np.fmin(hot_spot_c, _HOTTEST_C) - _REFERENCE_C) / _DOUBLING_K))


def thermal_of(grid: Snapshot, trafo: Ref) -> Thermal:
    mva = grid.value(trafo, "sn_hv_mva" if trafo.element == "trafo3w" else "sn_mva")
    given = {}
    for name in (field.name for field in fields(Thermal)):
        if (value := grid.network.cell(trafo, name)) is None:
            continue
        least = -100 if name == "ambient_c" else 0
        if not (isinstance(value, int | float) and least < value < math.inf):
            raise InputError(
                "{trafo} has {name} = {value!r:.40}. Give a number above {least}, or none.",
                trafo=trafo,
                name=name,
                value=value,
                least=least,
            )
        given[name] = value
    return replace(DISTRIBUTION if mva <= _LARGEST_DISTRIBUTION_MVA else POWER, **given)


def hot_spots_c(load_factor: Floats, step_minutes: float, thermal: Thermal) -> Floats:
    """Gives the hot spot every few minutes, from a steady state. A load holds through its step."""
    parts = math.ceil(step_minutes / _RESOLUTION_MINUTES)
    k, minutes, t = np.repeat(load_factor, parts), step_minutes / parts, thermal
    losses = (1 + t.loss_ratio * k**2) / (1 + t.loss_ratio)
    oil_rise = _lagged(t.top_oil_rise_k * losses**t.oil_exponent, minutes / (t.k11 * t.oil_minutes))
    gradient = t.hot_spot_gradient_k * k**t.winding_exponent
    # The winding heats before the oil has begun to flow, so the gradient overshoots.
    winding = _lagged(t.k21 * gradient, minutes / (t.k22 * t.winding_minutes))
    oil_flow = _lagged((t.k21 - 1) * gradient, minutes * t.k22 / t.oil_minutes)
    return t.ambient_c + oil_rise + winding - oil_flow


def _lagged(target: Floats, time_constants_per_step: float) -> Floats:
    """Gives the exact response of a first-order lag to a staircase."""
    kept = math.exp(-time_constants_per_step)
    bands = np.repeat([[1], [-kept]], len(target), axis=1)
    rise = solve_banded((1, 0), bands, (1 - kept) * (target - target[0]), check_finite=False)
    return np.asarray(target[0] + rise)
