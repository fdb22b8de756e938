"""Polytopes defined by inequalities, and the unit flows of a directed acyclic graph."""

import itertools
import math
from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from regretlab.convex.conic import ConicConstraints, build_identity_rows
from regretlab.convex.feasible import FeasibleSet, validate_array
from regretlab.convex.sets import normalize_rows
from regretlab.core.checks import Floats, Ints
from regretlab.core.jit import kernel

if TYPE_CHECKING:
    from networkx import DiGraph

_MAX_ENUMERATION_ENTRIES = 2 * 10**6
_MAX_EXACT_DIAMETER_NODES = 2000


class _PolyhedralSet(FeasibleSet):
    """A set whose projection is computed by a quadratic program."""

    @cached_property
    def _scaled_cones(self) -> ConicConstraints:
        return self.cones().rescale_variables(self.centre, self.diameter or 1.0)

    def project_rows(self, y: Floats) -> Floats:
        scale, cones, solutions = self.diameter or 1.0, self._scaled_cones, []
        for offset in (y - self.centre) / scale:
            norm = max(1.0, np.abs(offset).max())
            solutions.append(
                cones.solve_program(-offset / norm, build_identity_rows(self.size) / norm, 1e-13)
            )
        return self.centre + scale * np.reshape(solutions, y.shape)


class Polytope(_PolyhedralSet):
    """The points with A x ≤ b, which must be a bounded set. Write an equality as two inequalities.

    The diameter is exact if vertex enumeration is cheap. Otherwise it is the diagonal of the
    bounding box, which is an upper bound, so step sizes and regret bounds stay valid.

    Args:
        A: The coefficients, with one row for each inequality.
        b: The right-hand sides.
    """

    def __init__(self, A: ArrayLike, b: ArrayLike) -> None:
        A, b = validate_array("A", A), validate_array("b", b)
        if A.ndim != 2 or not A.size or b.shape != A.shape[:1]:
            raise ValueError(
                "A must be a non-empty matrix with one row for each entry of b; "
                f"got shapes {A.shape} and {b.shape}"
            )
        norms = np.linalg.norm(A, axis=1)
        norms[norms == 0] = 1
        self.A, self.b = A / norms[:, None], b / norms
        self.shape = A.shape[1:]
        extremes = self._find_axis_extremes()
        self.centre = extremes.mean(axis=0)
        self.diameter = float(np.linalg.norm(np.ptp(extremes, axis=0)))
        if math.comb(*self.A.shape) * self.size**2 <= _MAX_ENUMERATION_ENTRIES:
            self.diameter = self._compute_exact_diameter()

    def minimize_rows(self, g: Floats) -> Floats:
        solutions = [
            self._scaled_cones.solve_program(row, tolerance=1e-11) for row in normalize_rows(g)
        ]
        return self.centre + (self.diameter or 1.0) * np.reshape(solutions, g.shape)

    def cones(self) -> ConicConstraints:
        return ConicConstraints.from_blocks(("nonnegative", self.A, self.b))

    def _find_axis_extremes(self) -> Floats:
        """The points that minimise and maximise each coordinate."""
        origin, distances = np.zeros(self.size), np.abs(self.b[self.b != 0])
        scale = float(np.median(distances)) if len(distances) else 1.0
        axes = np.vstack([np.eye(self.size), -np.eye(self.size)])
        for _ in range(2):  # the first pass only estimates the origin and the scale
            cones = self.cones().rescale_variables(origin, scale)
            points = origin + scale * np.array(
                [cones.solve_program(a, tolerance=1e-11) for a in axes]
            )
            origin, scale = points.mean(axis=0), max(np.ptp(points, axis=0).max(), 1e-6 * scale)
        return points

    def _compute_exact_diameter(self) -> float:
        """The maximum distance between feasible basic solutions, which are the vertices."""
        slacks = self.b - self.A @ self.centre
        bases = np.array(list(itertools.combinations(range(len(slacks)), self.size)))
        bases = bases[np.abs(np.linalg.det(self.A[bases])) > 1e-14]
        vertices = np.linalg.solve(self.A[bases], slacks[bases][..., None])[..., 0]
        tolerance = 1e-9 * self.diameter + 1e-14 * np.abs(self.centre).max()
        for normal, slack in zip(self.A, slacks, strict=True):
            vertices = vertices[vertices @ normal <= slack + tolerance]
        distances = (np.linalg.norm(vertices - vertex, axis=1).max() for vertex in vertices)
        return float(max(distances, default=self.diameter))


class Flows(_PolyhedralSet):
    """The unit flows from `source` to `sink`, with one coordinate for each of `edges`.

    The linear minimiser is a shortest path, and costs may be negative. Above 2,000 nodes the
    diameter is an upper bound.

    Args:
        graph: An acyclic networkx digraph, or a list of (tail, head) pairs.
        source: The source node.
        sink: The sink node.

    >>> roads = Flows([("a", "b"), ("b", "c"), ("a", "c")], "a", "c")
    >>> roads.linear_minimizer([1, 1, 3]).tolist()
    [1.0, 1.0, 0.0]
    """

    def __init__(
        self,
        graph: DiGraph | Iterable[tuple[Hashable, Hashable]],
        source: Hashable,
        sink: Hashable,
    ) -> None:
        import networkx as nx

        if hasattr(graph, "is_directed") and not graph.is_directed():
            raise ValueError(f"graph must be directed; got an undirected {type(graph).__name__}")
        self.edges = [tuple(edge) for edge in (graph.edges() if hasattr(graph, "edges") else graph)]
        if invalid := [edge for edge in self.edges if len(edge) != 2]:
            raise ValueError(f"each edge of graph must be (tail, head); got {invalid[0]!r:.80}")
        dag = nx.DiGraph(self.edges)
        if not nx.is_directed_acyclic_graph(dag):
            raise ValueError(f"graph must be acyclic; got the cycle {nx.find_cycle(dag)!r:.80}")
        if source not in dag or sink not in nx.descendants(dag, source):
            raise ValueError(
                f"sink must be reachable from source; got no path from {source!r} to {sink!r}"
            )
        # Only the nodes and edges on a path from source to sink can carry flow.
        active = nx.descendants(dag, source) & nx.ancestors(dag, sink) | {source, sink}
        order = (node for node in nx.topological_sort(dag) if node in active)
        index = {node: i for i, node in enumerate(order)}
        active_edges = sorted(
            (index[u], index[v], e) for e, (u, v) in enumerate(self.edges) if {u, v} <= active
        )
        self._tails, self._heads, self._edge_indices = np.array(active_edges).T.copy()
        self._indptr = np.searchsorted(self._tails, np.arange(len(index)))
        self.shape = (len(self.edges),)
        self.centre = self._compute_uniform_flow()
        self.diameter = math.sqrt(self._compute_squared_diameter())

    def minimize_rows(self, g: Floats) -> Floats:
        paths, node_count = np.zeros(g.shape), len(self._indptr)
        graph = self._indptr, self._heads, self._edge_indices
        _find_shortest_paths(paths, g, *graph, np.zeros(node_count), np.zeros(node_count, np.int64))
        return paths

    def project_rows(self, y: Floats) -> Floats:
        return np.maximum(super().project_rows(y), 0)

    def cones(self) -> ConicConstraints:
        from scipy.sparse import csr_array

        active, shape = self._edge_indices, (len(self._indptr), self.size)
        outgoing = csr_array((np.ones(len(active)), (self._tails, active)), shape)
        incoming = csr_array((np.ones(len(active)), (self._heads, active)), shape)
        identity, inactive = (
            build_identity_rows(self.size),
            np.setdiff1d(np.arange(self.size), active),
        )
        return ConicConstraints.from_blocks(
            ("zero", (outgoing - incoming)[:-1], np.arange(shape[0] - 1) == 0),
            ("zero", identity[inactive], 0.0),
            ("nonnegative", -identity[active], 0.0),
        )

    def _compute_uniform_flow(self) -> Floats:
        """The flow in which each node divides its inflow equally between its outgoing edges."""
        flow, inflow = np.zeros(self.size), np.zeros(len(self._indptr))
        out_degree = np.diff(self._indptr)
        inflow[0] = 1
        for tail, head, edge in zip(self._tails, self._heads, self._edge_indices, strict=True):
            flow[edge] = inflow[tail] / out_degree[tail]
            inflow[head] += flow[edge]
        return flow

    def _compute_squared_diameter(self) -> float:
        """The maximum Hamming distance between two paths, by dynamic programming.

        `distance[u, v]` is that maximum for paths from u and v to the sink. The recursion advances
        the path whose node is earlier in topological order.
        """
        node_count = len(self._indptr)
        if node_count > _MAX_EXACT_DIAMETER_NODES:  # twice the length of the longest path
            return 2 * self.minimize_rows(-np.ones((1, self.size))).sum()
        distance = np.zeros((node_count, node_count))
        for u in reversed(range(node_count - 1)):
            heads = self._heads[self._indptr[u] : self._indptr[u + 1]]
            distance[u, u + 1 :] = distance[u + 1 :, u] = 1 + distance[heads, u + 1 :].max(axis=0)
            distance[u, u] = (distance[np.ix_(heads, heads)] + 2 - 2 * np.eye(len(heads))).max()
        return distance[0, 0]


@kernel
def _find_shortest_paths(
    paths: Floats,
    costs: Floats,
    indptr: Ints,
    heads: Ints,
    edge_indices: Ints,
    cost_to_sink: Floats,
    best_link: Ints,
) -> None:
    """Set each row of `paths` to the edge indicator of a shortest path for that row of `costs`.

    The graph is in CSR format, in topological order. The last two arguments are scratch buffers.
    """
    sink = len(indptr) - 1
    for row in range(len(paths)):
        for u in range(sink - 1, -1, -1):
            for link in range(indptr[u], indptr[u + 1]):
                cost = costs[row, edge_indices[link]] + cost_to_sink[heads[link]]
                if link == indptr[u] or cost < cost_to_sink[u]:
                    cost_to_sink[u], best_link[u] = cost, link
        u = 0
        while u != sink:
            paths[row, edge_indices[best_link[u]]] = 1.0
            u = heads[best_link[u]]
