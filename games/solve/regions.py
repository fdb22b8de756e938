"""A complete set of equilibria as a union of convex regions, and the distance to it.

In a two-player game, if every strategy in X is in equilibrium with every one in Y, so is all of
conv(X) × conv(Y), and every equilibrium lies in such a region.
"""

from collections import defaultdict

import numpy as np

from regretlab.core.checks import Floats, Ints

type Region = tuple[Floats, ...]
"""For each player, its vertices: [vertex, action]."""

MAX_REGIONS = 200


def find_continua(X: Floats, Y: Floats, pairs: Ints) -> list[Region] | None:
    """The maximal regions of more than one point, or None past `MAX_REGIONS`.

    They are the maximal bicliques of the graph in which `pairs` joins rows of X to rows of Y.
    """
    adjacency: dict[int, frozenset[int]] = defaultdict(frozenset)
    for i, j in pairs.tolist():
        adjacency[i] |= {j}
    degrees = np.bincount(pairs[:, 1])
    y_sets: set[frozenset[int]] = set()
    for adjacent in adjacency.values():
        if len(adjacent) > 1 or degrees[min(adjacent)] > 1:
            y_sets |= {adjacent, *(adjacent & other for other in y_sets if adjacent & other)}
            if len(y_sets) > MAX_REGIONS:
                return None
    return [
        (X[[i for i, adjacent in adjacency.items() if y_set <= adjacent]], Y[sorted(y_set)])
        for y_set in sorted(y_sets, key=sorted)
    ]


def compute_distances(batch: list[Floats], points: Floats, regions: list[Region]) -> Floats:
    """Distances from profiles, [batch, action] each, to the nearest of `points` and `regions`."""
    offsets = np.hstack(batch)[:, None] - points
    nearest = np.einsum("bpa,bpa->bp", offsets, offsets).min(axis=1)
    for region in regions:
        lower_bounds = sum(map(_compute_affine_distances, batch, region, strict=True))
        candidates = np.flatnonzero(lower_bounds < nearest)
        selected = [x[candidates] for x in batch]
        exact = sum(map(_compute_hull_distances, selected, region, strict=True))
        nearest[candidates] = np.minimum(nearest[candidates], exact)
    return np.sqrt(nearest)


def _compute_affine_distances(x: Floats, vertices: Floats) -> Floats:
    """Squared distances to the affine hull of `vertices`: a lower bound for the convex hull."""
    edges, offsets = vertices - vertices[0], x - vertices[0]
    return np.square(offsets - offsets @ np.linalg.pinv(edges, 1e-12) @ edges).sum(axis=1)


def _compute_hull_distances(x: Floats, vertices: Floats) -> Floats:
    """Squared distances from the rows of `x` to the convex hull of `vertices`."""
    edges, offsets = vertices[1:] - vertices[0], x - vertices[0]
    if not len(edges) or (len(vertices) <= 6 and np.linalg.matrix_rank(edges) == len(edges)):
        # A point outside a simplex is nearest to a facet whose barycentric coordinate is negative.
        coordinates = offsets @ np.linalg.pinv(edges)
        is_negative = np.column_stack([1 - coordinates.sum(axis=1), coordinates]) < 0
        squares = np.square(offsets - coordinates @ edges).sum(axis=1)
        squares[is_negative.any(axis=1)] = np.inf
        for k in np.flatnonzero(is_negative.any(axis=0)):
            rows, facet = is_negative[:, k], np.delete(vertices, k, axis=0)
            squares[rows] = np.minimum(squares[rows], _compute_hull_distances(x[rows], facet))
        return squares
    from scipy.optimize import nnls

    # Minimising |Σ w (vertex − x)|² + (1 − Σ w)² over w ≥ 0 gives the nearest point's weights.
    system, target = np.ones((x.shape[1] + 1, len(vertices))), np.append(0 * vertices[0], 1)
    weights = np.empty((len(x), len(vertices)))
    for row, point in enumerate(x):
        system[:-1] = (vertices - point).T
        weights[row] = nnls(system, target, maxiter=100 * len(vertices))[0]
    return np.square(x - weights @ vertices / weights.sum(axis=1, keepdims=True)).sum(axis=1)
