"""Lays a meshed graph out so that distance on the page follows distance in branches.

This is sparse stress majorisation (Ortmann, Klimenta and Brandes, 2016): a bus heeds its near
neighbours, and a few far pivots that stand for all the rest. Points are complex numbers.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csgraph

from eneros_llm.grid import Floats

Points = NDArray[np.complex128]
Edges = NDArray[np.intp]
"""Rows of two buses' numbers."""

_MOST_TERMS = 300_000
_FEWEST_PIVOTS = 30
_NEAR_HOPS = 4
_MOST_ROUNDS = 200
_TOLERANCE = 2e-3


def adjacency(count: int, edges: Edges) -> sparse.csr_array:
    one_way = sparse.coo_array((np.ones(len(edges)), tuple(edges.T)), (count, count))
    return ((one_way + one_way.T) > 0).astype(float).tocsr()


def stress_layout(count: int, edges: Edges) -> Points:
    """Returns each bus's point. A branch is about 1 long, and the whole is wider than high."""
    if count < 3:
        return np.arange(count).astype(complex)
    graph = _connected_graph(count, edges)
    pivots, hops = _pivots(graph, min(count, max(_MOST_TERMS // count, _FEWEST_PIVOTS)))
    moved, fixed, wanted, weight = _stress_terms(graph, pivots, hops)
    points = _first_guess(hops)
    spans = np.abs(points[moved] - points[fixed])
    points *= (weight * wanted) @ spans / (weight @ spans**2)
    starts = np.searchsorted(moved, np.arange(count))
    total = np.add.reduceat(weight, starts)
    drift = np.zeros(count, complex)
    for _ in range(_MOST_ROUNDS):
        apart = points[moved] - points[fixed]
        pull = apart * (weight * (wanted / (np.abs(apart) + 1e-9) - 1))
        # All buses move at once, so a full step would swing; momentum makes up for the half.
        drift = 0.8 * drift + 0.5 * np.add.reduceat(pull, starts) / total
        points += drift
        if np.abs(drift).max() < _TOLERANCE:
            break
    centred = points - points.mean()
    flat: Points = centred * np.exp(-0.5j * np.angle((centred**2).sum()))
    return flat


def _connected_graph(count: int, edges: Edges) -> sparse.csr_array:
    """Ties islands to the largest part, or they would be infinitely far from it."""
    _, parts = csgraph.connected_components(adjacency(count, edges), directed=False)
    _, firsts, sizes = np.unique(parts, return_index=True, return_counts=True)
    main = firsts[sizes.argmax()]
    hops = csgraph.dijkstra(adjacency(count, edges), indices=main)
    rim = np.where(np.isfinite(hops), hops, -1).argmax()
    chain = [rim, *firsts[firsts != main]]
    ties = [(chain[(n - 1) // 2], island) for n, island in enumerate(chain) if n]
    return adjacency(count, np.array([*edges, *ties], np.intp))


def _pivots(graph: sparse.csr_array, many: int) -> tuple[NDArray[np.intp], Floats]:
    """The pivots, each the farthest from those before it, and their distances to every bus."""
    pivots, hops, nearest = [], [], np.full(graph.shape[0], np.inf)
    for _ in range(many):
        pivots.append(nearest.argmax())
        hops.append(csgraph.dijkstra(graph, indices=pivots[-1]))
        nearest = np.minimum(nearest, hops[-1])
    return np.array(pivots), np.array(hops)


def _stress_terms(
    graph: sparse.csr_array, pivots: NDArray[np.intp], hops: Floats
) -> tuple[NDArray[np.intp], NDArray[np.intp], Floats, Floats]:
    """Returns pairs of buses, sorted by the first, with their target distances and weights."""
    itself = sparse.eye_array(graph.shape[0], format="csr")
    reached, near, reach = itself + graph, graph, 1
    while reach < _NEAR_HOPS and (reached @ graph.sum(axis=1)).sum() < 4 * _MOST_TERMS:
        wider, reach = ((reached + reached @ graph) > 0).astype(float), reach + 1
        near, reached = near + reach * (wider - reached), wider
    near = near.tocoo()
    stands_for = np.bincount(hops.argmin(axis=0), minlength=len(pivots))
    pivot, bus = np.nonzero(hops > reach)
    moved, fixed = np.r_[near.row, bus], np.r_[near.col, pivots[pivot]]
    wanted = np.r_[near.data, hops[pivot, bus]]
    weight = np.r_[np.ones(near.nnz), stands_for[pivot]] / wanted**2
    order = moved.argsort(kind="stable")
    return moved[order], fixed[order], wanted[order], weight[order]


def _first_guess(hops: Floats) -> Points:
    """Places the buses by classical scaling on the pivots, with jitter to part equal points."""
    squares = hops.T**2
    centred = squares - squares.mean(axis=0) - squares.mean(axis=1)[:, None] + squares.mean()
    axes, sizes, _ = np.linalg.svd(centred, full_matrices=False)
    plane = axes[:, :2] * np.sqrt(sizes[:2])
    plane *= np.where(plane[0] > 0, -1, 1)
    shaken = plane + np.random.default_rng(0).normal(0, 0.01 * plane.std(), plane.shape)
    points: Points = shaken[:, 0] + 1j * shaken[:, 1]
    return points
