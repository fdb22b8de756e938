"""All extreme equilibria of a small two-player game, by vertex enumeration.

Against payoffs M > 0, a player's unnormalised strategies form the polytope {z ≥ 0, Mz ≤ 1}. Two
vertices are an equilibrium when each uses only actions that are best responses to the other.
nashpy enumerates the vertices. Where floats cannot separate a tie from a near tie, they are found
again in exact arithmetic.
"""

import math
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from regretlab.core.checks import Floats, Ints

_MAX_WORK = 1.5e7
_MAX_ACTIONS = 100
_MAX_QHULL_ACTIONS = 12
_MAX_ZERO_SLACK, _MIN_POSITIVE_SLACK = 1e-12, 1e-7


class _Vertices(NamedTuple):
    strategies: Floats  # [vertex, own action]
    is_suboptimal: NDArray[np.bool_]  # [vertex, the other's action]


def is_enumerable(rows: int, columns: int) -> bool:
    """Whether the worst-case game of this shape can be enumerated in a few seconds."""
    if max(rows, columns) > _MAX_ACTIONS:
        return False
    return _estimate_work(rows, columns) + _estimate_work(columns, rows) <= _MAX_WORK


def _estimate_work(d: int, r: int) -> int:
    """McMullen's vertex bound for dimension `d` and `r` constraints, times a tableau's size."""
    return (math.comb(r + d // 2, r) + math.comb(r + (d - 1) // 2, r)) * r * (d + r)


def enumerate_extreme_equilibria(A: Floats, B: Floats) -> tuple[Floats, Floats, Ints]:
    """Candidate strategies X and Y, and the pairs [equilibrium, 2] of their rows that match."""
    x, y = (_find_float_vertices(M) or _find_exact_vertices(M) for M in (B.T, A))
    x_labels = np.hstack([x.strategies > 0, x.is_suboptimal]).astype(np.float32)
    y_labels = np.hstack([y.is_suboptimal, y.strategies > 0]).astype(np.float32)
    pairs = [
        np.argwhere(x_labels[start : start + 256] @ y_labels.T == 0) + np.array([start, 0])
        for start in range(0, len(x_labels), 256)
    ]
    return x.strategies, y.strategies, np.concatenate(pairs)


def rescale_payoffs(M: Floats) -> Floats:
    """Payoffs [own action, ...] in [1, 2] with the same best responses."""
    shifted = M - M.min(axis=0)
    return 1 + shifted / (shifted.max() or 1)


def _find_float_vertices(payoffs: Floats) -> _Vertices | None:
    """The vertices by nashpy, or None if a near tie or the size makes them unreliable."""
    M = rescale_payoffs(payoffs)
    steps = np.diff(np.sort(M, axis=0), axis=0)
    has_near_tie = ((steps < 1e-5) & (np.diff(np.sort(payoffs, axis=0), axis=0) > 0)).any()
    if has_near_tie or min(M.shape) == 1 or max(M.shape) > _MAX_QHULL_ACTIONS:
        return None
    from nashpy.polytope import build_halfspaces, non_trivial_vertices
    from scipy.spatial import QhullError

    try:
        z = np.array([vertex for vertex, _ in non_trivial_vertices(build_halfspaces(M))])
    except QhullError:
        return None
    slack = np.hstack([z, 1 - z @ M.T])
    if not ((abs(slack) < _MAX_ZERO_SLACK) | (slack > _MIN_POSITIVE_SLACK)).all():
        return None
    is_inactive, first = np.unique(slack > _MAX_ZERO_SLACK, axis=0, return_index=True)
    z = np.where(is_inactive[:, : M.shape[1]], z[first], 0.0)
    return _Vertices(z / z.sum(axis=1, keepdims=True), is_inactive[:, M.shape[1] :])


def _find_exact_vertices(payoffs: Floats) -> _Vertices:
    """Visit every basis of the polytope by integer pivoting, breaking ties lexicographically."""
    r, d = payoffs.shape
    start = np.hstack([np.eye(r, r + 1, 1, dtype=int).astype(object), convert_to_integers(payoffs)])
    start[:, 0] = 1  # columns: the right-hand side, r slacks, d actions
    basis = list(range(1, r + 1))
    visited, vertices = {frozenset(basis)}, {}
    pending = [(start, 1, basis)]
    while pending:
        tableau, divisor, basis = pending.pop()
        point = np.zeros(1 + r + d, dtype=object)
        point[basis] = tableau[:, 0]
        if total := point[r + 1 :].sum():
            is_suboptimal = point[1 : r + 1] != 0
            vertices[(point != 0).tobytes()] = point[r + 1 :] / total, is_suboptimal
        rows = tableau.tolist()
        for column in sorted(set(range(1, 1 + r + d)).difference(basis)):
            row = _find_leaving_row(rows, column)
            next_basis = [*basis[:row], column, *basis[row + 1 :]]
            if frozenset(next_basis) not in visited:
                visited.add(frozenset(next_basis))
                pivot = tableau[row, column]
                pivoted = (tableau * pivot - np.outer(tableau[:, column], tableau[row])) // divisor
                pivoted[row] = tableau[row]
                pending.append((pivoted, pivot, next_basis))
    strategies, suboptimal = zip(*vertices.values(), strict=True)
    return _Vertices(np.array(strategies, dtype=np.float64), np.array(suboptimal))


def _find_leaving_row(rows: list[list[int]], column: int) -> int:
    best, *others = (i for i, row in enumerate(rows) if row[column] > 0)
    for i in others:
        for entry, best_entry in zip(rows[i], rows[best], strict=True):
            if order := entry * rows[best][column] - best_entry * rows[i][column]:
                best = i if order < 0 else best
                break
    return best


def convert_to_integers(payoffs: Floats) -> NDArray[Any]:
    """Positive integers with the same best responses. 0.1 counts as 1/10, and 0.333… as 1/3."""
    is_precise = np.spacing(abs(payoffs).max()) < 1e-12 * np.ptp(payoffs, axis=0).max()

    def to_fraction(u: float) -> Fraction:
        if is_precise:
            for simple in (Fraction(u).limit_denominator(1000), Fraction(f"{u:.12g}")):
                if abs(float(simple) - u) <= 2 * math.ulp(u):
                    return simple
        return Fraction(u)

    ratios = np.array([[to_fraction(u) for u in row] for row in payoffs.tolist()])
    scale = math.lcm(*(u.denominator for u in ratios.flat))
    return (ratios - ratios.min(axis=0)) * scale // 1 + 1
