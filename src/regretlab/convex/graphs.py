"""The named graphs. Each function returns the undirected edges on n nodes, as [endpoint, edge]."""

import math
from collections.abc import Callable

import numpy as np

from regretlab.core.checks import Ints, check_memory_limit


def _build_ring(n: int, max_hops: int = 1) -> Ints:
    tails = np.tile(np.arange(n), max_hops)
    return np.stack([tails, (tails + np.repeat(np.arange(1, max_hops + 1), n)) % n])


def _build_complete_graph(n: int) -> Ints:
    check_memory_limit(f"a complete graph on {n:,} nodes", 64.0 * n * n, "choose a sparser graph")
    return np.stack(np.triu_indices(n, 1))


def _build_grid(n: int) -> Ints:
    width, node = math.ceil(math.sqrt(n)), np.arange(n)
    left, upper = node[(node % width < width - 1) & (node + 1 < n)], node[node + width < n]
    return np.hstack([[left, left + 1], [upper, upper + width]])


def _build_small_world(n: int) -> Ints:
    """A Watts-Strogatz graph of degree 4. Only two-hop edges are rewired, so it is connected."""
    edges, rng = _build_ring(n, max_hops=2), np.random.default_rng(0)
    rewired = n + np.flatnonzero(rng.random(n) < 0.5)
    edges[1, rewired] = rng.integers(n, size=len(rewired))
    return edges


GRAPHS: dict[str, Callable[[int], Ints]] = {
    "ring": _build_ring,
    "complete": _build_complete_graph,
    "grid": _build_grid,
    "small-world": _build_small_world,
    "none": lambda n: np.empty((2, 0), np.int64),
}
