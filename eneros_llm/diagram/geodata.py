"""Places buses by the file's coordinates, and mends those that are missing or on one spot."""

import json
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import spsolve
from scipy.spatial import KDTree

from eneros_llm.diagram.stress import Edges, Points, adjacency, stress_layout

_NO_POINTS = np.empty(0, complex)
_MAX_COORDINATE = 1e12
_STRAY_SPREADS = 50
_SAME_SPOT = 1e-7
"""As a share of the grid's width."""


class Geography(NamedTuple):
    points: Points
    stretch: float
    """What the file's x is multiplied by: a degree of longitude is shorter than one of latitude."""


def read_points(geo: Any, stretch: float = 1) -> Points:
    """The points of a GeoJSON Point or LineString. Anything else has none."""
    try:
        shape = json.loads(geo) if isinstance(geo, str) else geo
        x, y = np.atleast_2d(np.array(shape["coordinates"], float))[:, :2].T
    except (ArithmeticError, LookupError, RecursionError, TypeError, ValueError):
        return _NO_POINTS
    is_sound = x.ndim == 1 and (np.abs([x, y]) < _MAX_COORDINATE).all()
    return x * stretch + 1j * y if is_sound else _NO_POINTS


def geography(cells: Iterable[Any], edges: Edges) -> Geography | None:
    """The buses' places, or None unless at least half have coordinates that tell them apart."""
    points = np.array([p.mean() if len(p) else np.nan for p in map(read_points, cells)], complex)
    if (known := _usable_mask(points)).sum() < max(len(points) / 2, 2):
        return None
    if np.unique(points[known], return_counts=True)[1].max() > max(known.sum() / 2, 1):
        return None
    x, y = points[known].real, points[known].imag
    in_degrees = np.abs(x).max() <= 180 and np.abs(y).max() <= 85
    stretch = float(np.cos(np.radians(y.mean()))) if in_degrees else 1.0
    points = _fill_missing(points.real * stretch + 1j * points.imag, known, edges)
    return Geography(_spread_coincident(points, edges), stretch)


def _usable_mask(points: Points) -> Any:
    """Marks the usable points. A far placeholder such as (0, 0) would shrink the grid to a dot."""
    if not (known := ~np.isnan(points)).any():
        return known
    spots = np.unique(points[known])
    middle = complex(np.median(spots.real), np.median(spots.imag))
    spread = np.quantile(np.abs(spots - middle), 0.8, method="lower")
    return np.abs(points - middle) <= _STRAY_SPREADS * spread if spread else known


def _fill_missing(points: Points, known: Any, edges: Edges) -> Points:
    """Puts a bus with no coordinates amid its neighbours, and such an island below the rest."""
    graph, points, known = adjacency(len(points), edges), points.copy(), known.copy()
    _, parts = csgraph.connected_components(graph, directed=False)
    x, y = points[known].real, points[known].imag
    lost = np.setdiff1d(parts, parts[known])
    for number, part in enumerate(lost, 1):
        below = y.min() - max(np.ptp(x), np.ptp(y)) / 10
        points[parts == part] = complex(x.min() + np.ptp(x) * number / (len(lost) + 1), below)
        known[parts == part] = True
    if not known.all():
        rows, middle = sparse.csr_array(csgraph.laplacian(graph))[~known], points[known].mean()
        pulls = -(rows[:, known] @ (points[known] - middle))
        points[~known] = middle + spsolve(rows[:, ~known].astype(complex).tocsc(), pulls)
    return points


def _spread_coincident(points: Points, edges: Edges) -> Points:
    """Spreads out buses on one spot, as in a substation, so that they face their neighbours."""
    width = max(np.ptp(points.real), np.ptp(points.imag))
    cells = np.round((points - points.mean()) / (width * _SAME_SPOT))
    _, firsts, spot, sizes = np.unique(cells, True, True, True)
    places = np.c_[points[firsts].real, points[firsts].imag]
    clearance = KDTree(places).query(places, k=2)[0][:, 1]
    both_ways, parted = np.r_[edges, edges[:, ::-1]], points.copy()
    usual = np.median(clearance)
    for crowded in np.flatnonzero(sizes > 1):
        members, own = np.flatnonzero(spot == crowded), both_ways[spot[both_ways[:, 0]] == crowded]
        inside, centre = spot[own[:, 1]] == crowded, points[members[0]]
        small = stress_layout(len(members), np.searchsorted(members, own[inside]))
        small -= small.mean()
        leaving = np.searchsorted(members, own[~inside, 0])
        outward = np.exp(1j * np.angle(points[own[~inside, 1]] - centre))
        fits = [(shape, np.vdot(shape[leaving], outward)) for shape in (small, small.conj())]
        small, fit = max(fits, key=lambda each: abs(each[1]))
        size = min(0.4 * max(clearance[crowded], usual / 4) / np.abs(small).max(), usual / 2)
        parted[members] = centre + size * small * np.exp(1j * np.angle(fit))
    return parted
