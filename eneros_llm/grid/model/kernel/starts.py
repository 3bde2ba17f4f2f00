"""A second start for Newton's method, for a large grid whose slack is weakly connected."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from eneros_llm.grid.model.kernel.arrays import Complexes, Flags, Sparse
from eneros_llm.grid.model.kernel.jacobian import lu_factors

_MOST_LOSSES = 0.1
"""Of an island's demand, the largest surplus of generation that is taken for its losses."""


def with_losses_spread(
    admittance: Sparse, power: Complexes, start: Complexes, free: Flags
) -> Complexes | None:
    """Improves a DC power flow's start, or returns None if no generation is scheduled for losses.

    A DC power flow has no losses, so it sends the power that is meant for them into the slack,
    which may turn all other angles by 90 degrees or more. Here the loads take that power, and the
    magnitudes then get one step of the decoupled power flow. `free` tells, for each node in turn,
    whether its angle and its magnitude are unknown.
    """
    turns, floats = free[::2], free[1::2]
    links = abs(admittance - sparse.diags_array(admittance.diagonal()))
    island, given = connected_components(links > 0, directed=False)[1], power.real * turns
    drawn = np.maximum(-given, 0)
    surplus, demand = np.bincount(island, given), np.bincount(island, drawn)
    if not (is_losses := (surplus > 0) & (surplus < _MOST_LOSSES * demand)).any():
        return None
    share = np.divide(surplus, demand, out=np.zeros(len(demand)), where=is_losses)
    laplacian = sparse.diags_array(links @ np.ones(len(start))) - links
    if not (angles := lu_factors(laplacian.tocoo(), turns)):
        return None
    voltage = start * np.exp(-1j * angles.solve(drawn * share[island]))
    phase = sparse.diags_array(voltage / np.abs(voltage))
    if not (magnitudes := lu_factors(-(phase.conj() @ admittance @ phase).imag.tocoo(), floats)):
        return None
    excess = (voltage * (admittance @ voltage).conj() - power).imag / np.abs(voltage)
    return np.asarray(voltage - phase @ magnitudes.solve(excess * floats))
