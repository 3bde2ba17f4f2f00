"""Lays a radial grid out as a single-line diagram: trunks run right, and laterals hang below."""

from collections.abc import Sequence

import networkx as nx
import numpy as np

from eneros_llm.diagram.stress import Edges, Points

_BUSES_PER_LOOP = 40
_ASPECT = 1.8
_ROW_HEIGHTS = (0.7, 2.5)


def is_radial(count: int, closed: Edges) -> bool:
    """Whether the grid is radial but for a few loops, such as those in a substation."""
    graph = _graph(count, closed)
    loops = graph.number_of_edges() - count + nx.number_connected_components(graph)
    return bool(loops <= count // _BUSES_PER_LOOP)


def feeder_layout(count: int, closed: Edges, sources: Sequence[int]) -> tuple[Points, list[int]]:
    """Returns each bus's point, and the bus that feeds it, or -1 if it heads a tree."""
    graph, parents = _graph(count, closed), [-1] * count
    column, roots, order = np.zeros(count, int), [], {}
    for root in (*sources, *range(count)):
        if root not in order:
            roots.append(root)
            order[root] = True
            for parent, bus in nx.bfs_edges(graph, root):
                parents[bus], column[bus], order[bus] = parent, column[parent] + 1, True
    children: list[list[int]] = [[] for _ in range(count)]
    depth = np.zeros(count, int)
    for bus in reversed(order):
        children[bus].sort(key=lambda child: (-depth[child], child))
        if (parent := parents[bus]) >= 0:
            children[parent].append(bus)
            depth[parent] = max(depth[parent], depth[bus] + 1)
    row = _assign_rows(roots, children, column)
    height = np.clip((column.max() + 1) / (row.max() + 1) / _ASPECT, *_ROW_HEIGHTS)
    points: Points = column - 1j * height * row
    return points, parents


def _assign_rows(roots: list[int], children: list[list[int]], column: Edges) -> Edges:
    """Gives each run of buses the first row under all that is drawn in its columns.

    The laterals at a trunk's far end go first, so that none is in the way of one nearer the head.
    """
    row, skyline = np.zeros(len(column), np.intp), np.full(column.max() + 1, -1)
    waiting = roots[::-1]
    while waiting:
        run = [waiting.pop()]
        while children[run[-1]]:
            run.append(children[run[-1]][0])
        columns = slice(max(column[run[0]] - 1, 0), column[run[-1]] + 1)
        row[run] = skyline[columns] = skyline[columns].max() + 1
        waiting += [lateral for bus in run for lateral in children[bus][1:]]
    return row


def _graph(count: int, edges: Edges) -> nx.Graph:
    graph = nx.empty_graph(count)
    graph.add_edges_from(edges.tolist())
    return graph
