"""Lemke and Howson's complementary pivoting (1964), for one equilibrium of a two-player game.

For positive m×n payoffs A and B, the unnormalised strategies lie in two polytopes:

    Bᵀx + s = 1,  x, s ≥ 0          r + Ay = 1,  r, y ≥ 0

Label i < m names x_i and r_i, and label m + j names s_j and y_j. A path starts at x = y = 0, where
one label enters the basis. The label that leaves one tableau then enters the other, until the first
label leaves. At that point x·r = y·s = 0, which is the equilibrium condition.
"""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regretlab.core.checks import Floats, Ints
from regretlab.core.jit import kernel

_PIVOT_TOLERANCE = 1e-10
_TIE_TOLERANCE = 1e-14
_MAX_PIVOTS_PER_LABEL = 100
_SHORT_PATH_PIVOTS = 10


def find_path_endpoints(
    A: NDArray[Any], B: NDArray[Any], max_pivots: int, short_paths_first: bool = False
) -> Iterator[tuple[Floats, Floats]]:
    """The endpoint of the path from each label in turn, not yet certified.

    Args:
        A: The row player's payoffs, [row, column]. Floats must be from 1 to 2. An object array of
            positive integers is solved in exact arithmetic.
        B: The column player's payoffs, indexed in the same way.
        max_pivots: The budget for all paths together. One path may use 100 pivots per label.
        short_paths_first: Begin with a pass over all labels that stops each path after 10 pivots.
            A random general-sum game usually has such a path (Codenotti, De Rossi and Pagan, 2008).
    """
    m, n = A.shape
    initial = (
        np.hstack([B.T, np.eye(n, dtype=A.dtype), np.ones((n, 1), A.dtype)]),
        np.hstack([np.eye(m, dtype=A.dtype), A, np.ones((m, 1), A.dtype)]),
    )
    is_exact = A.dtype == object
    trace_path = _trace_path.get_interpreted_function() if is_exact else _trace_path
    tolerances = (0, 0) if is_exact else (_PIVOT_TOLERANCE, _TIE_TOLERANCE)
    if is_exact:
        initial = initial[0] * Fraction(1), initial[1] * Fraction(1)
    path_limits = [_SHORT_PATH_PIVOTS] * short_paths_first + [_MAX_PIVOTS_PER_LABEL * (m + n)]
    for path_limit in path_limits:
        for label in range(m + n):
            tableaus = initial[0].copy(), initial[1].copy()
            bases = np.arange(m, m + n), np.arange(m)
            pivot_count, converged = trace_path(
                *tableaus, *bases, label, min(path_limit, max_pivots), *tolerances
            )
            if converged:
                values = np.zeros((2, m + n), A.dtype)
                values[0, bases[0]], values[1, bases[1]] = (tableau[:, -1] for tableau in tableaus)
                x, y = values[0, :m], values[1, m:]
                yield (x / (x.sum() or 1)).astype(float), (y / (y.sum() or 1)).astype(float)
            max_pivots -= pivot_count
            if max_pivots <= 0:
                return


@kernel
def _trace_path(
    x_tableau: Floats,
    y_tableau: Floats,
    x_basis: Ints,
    y_basis: Ints,
    first_label: int,
    max_pivots: int,
    pivot_tolerance: float,
    tie_tolerance: float,
) -> tuple[int, bool]:
    """Pivot in place, and return the pivot count and whether the path reached an equilibrium.

    A tableau has a column for each label, then the right-hand side. A basis has each row's label.
    """
    row_action_count = len(y_basis)
    entering, in_x_tableau = first_label, first_label < row_action_count
    for pivot_count in range(1, max_pivots + 1):
        tableau = x_tableau if in_x_tableau else y_tableau
        basis = x_basis if in_x_tableau else y_basis
        first_slack = row_action_count if in_x_tableau else 0
        row = _find_leaving_row(tableau, entering, first_slack, pivot_tolerance, tie_tolerance)
        if row < 0:
            return pivot_count, False
        _apply_pivot(tableau, row, entering)
        basis[row], entering = entering, basis[row]
        if entering == first_label:
            return pivot_count, True
        in_x_tableau = not in_x_tableau
    return max_pivots, False


@kernel
def _find_leaving_row(
    tableau: Floats, column: int, first_slack: int, pivot_tolerance: float, tie_tolerance: float
) -> int:
    """The row with the minimum ratio, or −1 if rounding has left no positive pivot.

    Ties are broken lexicographically on the slack columns, so a degenerate game cannot cycle.
    """
    best = -1
    for row in range(len(tableau)):
        if tableau[row, column] <= pivot_tolerance:
            continue
        if best < 0:
            best = row
            continue
        for k in range(len(tableau) + 1):
            j = first_slack + k - 1 if k else tableau.shape[1] - 1
            ratio = tableau[row, j] / tableau[row, column]
            difference = ratio - tableau[best, j] / tableau[best, column]
            if abs(difference) > tie_tolerance:
                best = row if difference < 0 else best
                break
    return best


@kernel
def _apply_pivot(tableau: Floats, row: int, column: int) -> None:
    """Make `column` the unit vector of `row`, by Gauss-Jordan elimination."""
    pivot_row, pivot = tableau[row], tableau[row, column]
    for j in range(len(pivot_row)):
        pivot_row[j] /= pivot
    for i in range(len(tableau)):
        other_row, factor = tableau[i], tableau[i, column]
        if i != row and factor != 0:
            for j in range(len(pivot_row)):
                other_row[j] -= factor * pivot_row[j]
