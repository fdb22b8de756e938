"""Linear programs in rational arithmetic, as references for the equilibrium solvers."""

from fractions import Fraction

import numpy as np

convert_to_fractions = np.vectorize(Fraction, otypes=[object])


def maximize_exactly(objective, matrix, limits):
    """The z ≥ 0 with matrix @ z ≤ limits that maximises objective @ z. Needs limits ≥ 0.

    This is the simplex method with Bland's rule.
    """
    rows, columns = matrix.shape
    constraints = np.column_stack([matrix, np.eye(rows), limits])
    tableau = convert_to_fractions(np.vstack([constraints, [*objective, *[0] * (rows + 1)]]))
    basis = list(range(columns, columns + rows))
    while len(improving := np.flatnonzero(tableau[-1, :-1] > 0)):
        column = tableau[:, improving[0]].copy()
        row = min(
            np.flatnonzero(column[:-1] > 0), key=lambda i: (tableau[i, -1] / column[i], basis[i])
        )
        pivot_row = tableau[row] / column[row]
        tableau -= np.outer(column, pivot_row)
        tableau[row], basis[row] = pivot_row, improving[0]
    solution = np.zeros(columns + rows, object)
    solution[basis] = tableau[:-1, -1]
    return solution[:columns]


def solve_zero_sum_exactly(A):
    """The column player's optimal strategy, and the row player's value."""
    A = convert_to_fractions(A)
    y = maximize_exactly([1] * A.shape[1], A - A.min() + 1, [1] * len(A))
    return (y / y.sum()).astype(float), float(1 / y.sum() + A.min() - 1)


def compute_exact_range(welfare, G):
    """The minimum and maximum of welfare @ p over the distributions with G p ≤ 0."""
    welfare = convert_to_fractions(welfare)
    constraints = np.vstack([G, np.ones(len(welfare))]), [0] * len(G) + [1]
    objectives = (sign * welfare + abs(welfare).max() + 1 for sign in (-1, 1))
    return tuple(float(welfare @ maximize_exactly(each, *constraints)) for each in objectives)


def build_constraints(game, coarse):
    """[deviation, outcome]: a correlated equilibrium's gains, one outcome at a time."""
    outcomes = list(np.ndindex(game.shape))
    rows = []
    for i, u in enumerate(convert_to_fractions(game.payoffs)):
        for deviation in range(game.shape[i]):
            gains = np.array([u[(*c[:i], deviation, *c[i + 1 :])] - u[c] for c in outcomes])
            by_recommendation = [
                gains * [c[i] == a for c in outcomes] for a in range(game.shape[i])
            ]
            rows += [gains] if coarse else by_recommendation
    return np.array([row for row in rows if row.any()])
