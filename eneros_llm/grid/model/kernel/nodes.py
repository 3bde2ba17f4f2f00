"""The nodes that closed couplers make of the buses, and the matrix pattern over them."""

import copy

import numpy as np
from scipy.sparse import csc_matrix, csgraph, csr_matrix

from eneros_llm.grid.model.kernel.arrays import Complexes, Flags, Ints, Sparse, sum_at


class Nodes:
    """The nodes and their matrix. Open branches keep their slots, so switching sets only values."""

    def __init__(self, buses: int, ends: Ints, coupled: Ints) -> None:
        joints = csr_matrix((np.ones(coupled.shape[1]), tuple(coupled)), (buses, buses))
        size, labels = csgraph.connected_components(joints, directed=False)
        self.size: int = size
        self.node: Ints = labels.astype(np.intp)
        """By bus."""
        self.near: Ints = self.node[ends]
        self.far: Ints = self.near[::-1].copy()
        near, far = self.near.ravel(), self.far.ravel()
        rows, columns = np.r_[near, near, self.node], np.r_[near, far, self.node]
        cells, self._slot = np.unique(columns * size + rows, return_inverse=True)
        starts = np.searchsorted(cells, np.arange(size + 1) * size)
        self._pattern = csc_matrix((np.zeros(len(cells)), cells % size, starts), (size, size))
        # A last node, with an edge to each of the others, stands for the infeeds together.
        tails, heads = np.r_[near, np.full(size, size)], np.r_[far, np.arange(size)]
        self._order = np.argsort(tails, kind="stable")
        self._tails, self._heads = (a[self._order].astype(np.int32) for a in (tails, heads))
        starts = np.searchsorted(self._tails, np.arange(size + 2))
        self._graph = csr_matrix((np.ones(len(tails)), self._heads, starts), (size + 1, size + 1))

    def matrix(self, own: Complexes, mutual: Complexes, shunts: Complexes) -> Sparse:
        """The nodal matrix, from values by branch end and by bus."""
        values = np.concatenate([own.ravel(), mutual.ravel(), shunts])
        matrix = copy.copy(self._pattern)
        matrix.data = sum_at(self._slot, values, len(matrix.data))
        return matrix

    def reached(self, through: Flags, fed: Flags) -> Flags:
        """The nodes that the branches in `through` join to a node in `fed`."""
        graph, live = self._joined(through, fed), np.zeros(self.size + 1, bool)
        live[csgraph.breadth_first_order(graph, self.size, return_predecessors=False)] = True
        return live[:-1]

    def bridges(self, through: Flags, fed: Flags) -> Flags:
        """Marks the branches in `through` that are some node's only way to a node in `fed`."""
        order, parent = csgraph.depth_first_order(self._joined(through, fed), self.size)
        rank = np.zeros(self.size + 1, np.intp)
        rank[order] = np.arange(len(order))
        upper, lower = np.sort(rank[self.near], axis=0)
        # A branch closes a loop over all that lies between its ends in the search's tree. So the
        # branches that leave a subtree upwards are those that start in it, less those that end.
        leaving = np.bincount(lower, through, len(order)) - np.bincount(upper, through, len(order))
        leaving[rank[:-1][fed]] += 1
        counts, above = leaving.tolist(), rank[parent[order[1:]]].tolist()
        for node in range(len(order) - 1, 0, -1):
            counts[above[node - 1]] += counts[node]
        is_in_tree = np.array([-1, *above])[lower] == upper
        return np.asarray(through & is_in_tree & (np.array(counts)[lower] == 1))

    def _joined(self, through: Flags, fed: Flags) -> Sparse:
        usable = np.concatenate([through, through, fed])[self._order]
        graph = copy.copy(self._graph)
        graph.indices = np.where(usable, self._heads, self._tails)
        return graph
