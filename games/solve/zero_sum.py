"""Solves a large zero-sum game: self-play selects a subgame, and a linear program solves that.

Cost is counted in payoffs read, never in seconds, so the result does not depend on the load.
"""

import logging
import time

import numpy as np
from numpy.typing import NDArray

from regretlab.convex.rules import match_predicted
from regretlab.core.checks import Floats
from regretlab.games.solve.interior_point import iterate_central_path

type Pair = tuple[Floats, Floats]
type Mask = NDArray[np.bool_]

_EXACT_GAP = 1e-12  # relative to the payoff range
_MIN_SELF_PLAY_GAP = 1e-7  # the smallest gap that single precision reliably reaches
_CHECK_INTERVAL = 16  # rounds between evaluations of the gap
_SPARSE_COST = 12  # of reading one entry of a sparse matrix
_LOG_INTERVAL_SECONDS = 2
_INITIAL_PADDING = 0.1  # extra actions in the first subgame, as a fraction of the support
_BUDGET_RATIO = 3  # the maximum cost of a subgame, relative to the self-play before it


def compute_optimal_strategies(payoffs: Floats, tol: float | None = None) -> Pair:
    """Optimal strategies, not yet certified.

    Args:
        payoffs: The row player's.
        tol: Stop at this Nash gap, in the payoffs' units. None solves to rounding error.
    """
    low, high = payoffs.min(), payoffs.max()
    span = high - low or 1.0
    A = payoffs - np.clip(0, low, high)  # without a large offset, and with its zeros
    A /= span
    target_gap, progress = max((tol or 0) / span, _EXACT_GAP), _ProgressLogger(span)
    play, budget = _SelfPlay(A), 0.0
    retained, padding = [np.zeros(m, dtype=bool) for m in A.shape], _INITIAL_PADDING
    while True:
        pair = play.play_rounds(_CHECK_INTERVAL)
        budget += _BUDGET_RATIO * _CHECK_INTERVAL * play.round_cost
        gap, regrets = play.estimate_regrets(pair)
        progress.log_gap(f"{play.rounds:,} rounds of self-play", gap)
        if tol is not None and gap <= target_gap and compute_duality_gap(A, pair) <= target_gap:
            return pair
        masks = [
            _pad_support(earlier | (x > 0), r, padding)
            for earlier, x, r in zip(retained, play.strategies, regrets, strict=True)
        ]
        # Self-play may reach a `tol` sooner by itself: its gap falls about as rounds**-1.5.
        rounds_left = play.rounds * (max(gap / target_gap, 1) ** (2 / 3) - 1)
        is_reachable = target_gap > _MIN_SELF_PLAY_GAP and rounds_left > 0
        cost = _estimate_subgame_cost(masks)
        if cost > budget or (is_reachable and cost > rounds_left * play.round_cost):
            continue
        pair = _solve_subgame(A, masks, pair, target_gap, progress)
        is_full_game = all(actions.all() for actions in masks)
        if is_full_game or compute_duality_gap(A, pair) <= max(target_gap, 100 * _EXACT_GAP):
            return pair
        u, v = A @ pair[1], pair[0] @ A
        retained = [masks[0] | (u > u[masks[0]].max()), masks[1] | (v < v[masks[1]].min())]
        budget, padding = budget - cost, 2 * padding


class _SelfPlay:
    """Predictive regret matching plus, with alternating updates and round t weighing t².

    Single precision halves the memory that a round reads.
    """

    def __init__(self, A: Floats) -> None:
        from scipy.sparse import csr_array

        self.rounds = 0
        self.strategies = [np.full(m, 1 / m) for m in A.shape]
        self._regrets, self._predicted, self._totals = (
            [np.zeros(m) for m in A.shape] for _ in range(3)
        )
        nonzero = A != 0
        reads = min(A.size, _SPARSE_COST * int(np.count_nonzero(nonzero)))
        self.round_cost = 2 * reads + 150 * sum(A.shape) + 300_000
        if reads < A.size:
            indices = np.flatnonzero(nonzero)
            coordinates = np.array(np.divmod(indices, A.shape[1]), dtype=np.int32)
            matrix = csr_array((A.flat[indices], tuple(coordinates)), A.shape, np.float32)
        else:
            matrix = A.astype(np.float32)
        self._matrices = matrix, matrix.T

    def play_rounds(self, rounds: int) -> Pair:
        """Play `rounds` more rounds, and return the average strategies."""
        for t in range(self.rounds + 1, self.rounds + rounds + 1):
            for i, x in enumerate(self.strategies):
                u = self._compute_utilities(i, self.strategies[1 - i])
                match_predicted(x, self._regrets[i], self._predicted[i], u, t)
                self._totals[i] += t**2 * x
        self.rounds += rounds
        x, y = self._totals
        return x / x.sum(), y / y.sum()

    def estimate_regrets(self, pair: Pair) -> tuple[float, list[Floats]]:
        """The Nash gap and each action's regret, in single precision."""
        u, v = self._compute_utilities(0, pair[1]), self._compute_utilities(1, pair[0])
        return u.max() + v.max(), [u.max() - u, v.max() - v]

    def _compute_utilities(self, player: int, other: Floats) -> Floats:
        payoffs = self._matrices[player] @ other.astype(np.float32)
        return np.multiply(payoffs, 1 - 2 * player, dtype=np.float64)


class _ProgressLogger:
    """Logs the gap at most once every `_LOG_INTERVAL_SECONDS`."""

    def __init__(self, span: float) -> None:
        self._span, self._last = span, time.monotonic()

    def log_gap(self, stage: str, scaled_gap: float) -> None:
        if time.monotonic() - self._last >= _LOG_INTERVAL_SECONDS:
            self._last = time.monotonic()
            gap = scaled_gap * self._span
            logging.getLogger("regretlab").info("Solving: %s, gap %.1e", stage, gap)


def _pad_support(support: Mask, regrets: Floats, fraction: float) -> Mask:
    """`support`, plus `fraction` × (its size + 100) other actions with the lowest `regrets`."""
    count = int(support.sum() + fraction * (support.sum() + 100))
    if count >= len(support):
        return np.ones_like(support)
    ranked = np.where(support, -1, regrets)
    return ranked <= np.partition(ranked, count)[count]


def _estimate_subgame_cost(masks: list[Mask]) -> int:
    smaller, larger = sorted(int(actions.sum()) for actions in masks)
    return (7 * smaller**2 + 300 * smaller + 20_000) * larger + 60_000_000


def _solve_subgame(
    A: Floats, masks: list[Mask], guess: Pair, target_gap: float, progress: _ProgressLogger
) -> Pair:
    """Solve the subgame on the actions in `masks`, and return strategies of the full game."""
    rows, columns = masks
    subgame = A[np.ix_(rows, columns)]
    x, y, best_gap = np.zeros(len(rows)), np.zeros(len(columns)), np.inf
    for pair in iterate_central_path(subgame, guess[0][rows], guess[1][columns]):
        if (gap := compute_duality_gap(subgame, pair)) < best_gap:
            best_gap, (x[rows], y[columns]) = gap, pair
        progress.log_gap(f"subgame of {len(subgame):,}×{len(subgame.T):,} actions", best_gap)
        if best_gap <= target_gap:
            break
    return x, y


def compute_duality_gap(A: Floats, pair: Pair) -> float:
    """The Nash gap of two strategies, where A is the row player's payoffs."""
    return float((A @ pair[1]).max() - (pair[0] @ A).min())
