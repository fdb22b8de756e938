"""Bounded searches for some equilibria of a game that is too large to enumerate.

The budgets count steps, never seconds, so that the result does not depend on the machine's load.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from regretlab.core.checks import Floats
from regretlab.games.normal_form import NormalForm, compute_expected_values
from regretlab.games.solve.certificates import TOLERANCE, is_certified
from regretlab.games.solve.jacobian import UtilityJacobian
from regretlab.games.solve.lemke_howson import find_path_endpoints
from regretlab.games.solve.vertices import convert_to_integers, rescale_payoffs
from regretlab.games.solve.zero_sum import compute_optimal_strategies

type Profile = tuple[Floats, ...]

MAX_SIMPLEX_ENTRIES = 128**2
_MAX_PROBABILITIES = 10**6  # in the list of pure equilibria
_MAX_PURE_STRATEGIES = 2000
_MAX_TABLEAU_ENTRIES = 2 * 10**7
_PIVOT_BUDGET = 4 * 10**10  # tableau entries updated
_MAX_EXACT_ACTIONS = 64  # of both players together
_EXACT_COST = 10**4  # of updating one rational entry, in float updates
_NEWTON_BUDGET = 2 * 10**9  # payoffs read


def search_equilibria(game: NormalForm) -> list[Profile]:
    """The pure equilibria, and a mixed one if there is no pure one or more than two players."""
    pure = _find_pure_equilibria(game)
    candidates: Iterator[Profile]
    if game.players > 2:
        candidates = _solve_complementarity(game, budget_fraction=0.1 if pure else 1)
    else:
        candidates = iter(()) if pure else _generate_bimatrix_candidates(game)
    mixed = (p for p in candidates if is_certified(game, p) and any(x.max() < 1 for x in p))
    return pure + list(itertools.islice(mixed, 1))


def solve_minimax_program(game: NormalForm) -> Profile:
    """A small constant-sum game's optimal strategies by nashpy, not yet certified."""
    import nashpy

    A = 1 + (game.payoffs[0] - game.payoffs[0].min()) / (game.ranges[0] or 1)
    return prune_profile(game, nashpy.Game(A).linear_program())


def compute_expected_regrets(game: NormalForm, profile: Profile, player: int) -> Floats:
    """The expectation of each row of the player's regret matrix, over the others' strategies."""
    others = [x[:, None] for x in profile[:player] + profile[player + 1 :]]
    return compute_expected_values(game.get_regret_matrix(player), others)[:, 0]


def build_pure_profile(game: NormalForm, actions: Iterable[int]) -> Profile:
    return tuple(np.eye(1, m, a)[0] for m, a in zip(game.shape, actions, strict=True))


def _find_pure_equilibria(game: NormalForm) -> list[Profile]:
    is_stable = np.ones(game.shape, dtype=bool)
    for i, u in enumerate(game.payoffs):
        is_stable &= u == u.max(axis=i, keepdims=True)
    limit = min(_MAX_PURE_STRATEGIES // game.players, 1 + _MAX_PROBABILITIES // sum(game.shape))
    outcomes = np.transpose(np.unravel_index(np.flatnonzero(is_stable)[:limit], game.shape))
    return [build_pure_profile(game, outcome) for outcome in outcomes]


def prune_profile(game: NormalForm, strategies: Sequence[Floats]) -> Profile:
    """Normalise `strategies`, zeroing the tiny probabilities that the certificate does not need."""
    for threshold in (TOLERANCE, 1e-12, 0):
        pruned = [np.where(x > threshold * abs(x).sum(), x, 0) for x in strategies]
        profile = tuple(x / (x.sum() or 1) for x in pruned)
        if is_certified(game, profile):
            break
    return profile


def _generate_bimatrix_candidates(game: NormalForm) -> Iterator[Profile]:
    if game.constant_sum:
        if game.payoffs[0].size <= MAX_SIMPLEX_ENTRIES:
            yield solve_minimax_program(game)
        yield prune_profile(game, compute_optimal_strategies(game.payoffs[0]))
    if sum(game.shape) ** 2 <= _MAX_TABLEAU_ENTRIES:
        yield from _run_lemke_howson(game, _PIVOT_BUDGET)
    yield from _run_double_oracle(game)


def _run_lemke_howson(game: NormalForm, budget: int) -> Iterator[Profile]:
    """Endpoints of Lemke-Howson paths, in floats and then, for a small game, in exact arithmetic.

    Each of the two passes has a `budget` of tableau entries updated.
    """
    A, B = rescale_payoffs(game.view(0)), rescale_payoffs(game.view(1)).T
    max_pivots = min(max(1, budget // sum(game.shape) ** 2), 10**6)
    for profile in find_path_endpoints(A, B, max_pivots, short_paths_first=not game.constant_sum):
        yield prune_profile(game, profile)
    if sum(game.shape) <= _MAX_EXACT_ACTIONS:
        A, B = convert_to_integers(game.view(0)), convert_to_integers(game.view(1)).T
        yield from find_path_endpoints(A, B, budget // (_EXACT_COST * sum(game.shape) ** 2))


def _run_double_oracle(game: NormalForm, steps: int = 100) -> Iterator[Profile]:
    """Solve a subgame, add the best responses to its equilibrium, and repeat."""
    actions = [[0], [0]]
    for _ in range(steps):
        subgame = NormalForm(game.payoffs[np.ix_([0, 1], *actions)])
        candidates = _run_lemke_howson(subgame, _PIVOT_BUDGET // steps)
        profile = next((p for p in candidates if is_certified(subgame, p)), None)
        if profile is None:
            return
        yield prune_profile(game, list(map(np.bincount, actions, profile, game.shape, strict=True)))
        regrets = [game.get_regret_matrix(i)[:, actions[1 - i]] @ profile[1 - i] for i in range(2)]
        actions = [sorted({*actions[i], int(regrets[i].argmin())}) for i in range(2)]


def _solve_complementarity(
    game: NormalForm, budget_fraction: float, steps: int = 60
) -> Iterator[Profile]:
    """Roots of the equilibrium conditions, by SciPy's least squares from seeded starts.

    With s = value − utility, an action's condition x ≥ 0, s ≥ 0, x·s = 0 is the one equation
    x + s − √(x² + s²) = 0 (Fischer and Burmeister).
    """
    from scipy.optimize import least_squares

    n, size = game.players, sum(game.shape)
    cost = steps * (3 * game.payoffs.size + 1000 * n**2 + size**3 // 10)
    attempt_count = int(budget_fraction * min(100, _NEWTON_BUDGET / cost))
    if not attempt_count:
        return
    derivatives = UtilityJacobian(game, [game.get_regret_matrix(i).std() or 1 for i in range(n)])
    membership = derivatives.membership

    def compute_system(z: Floats) -> tuple[Floats, Floats]:
        x, J = z[:size], derivatives.compute_matrix(z[:size])
        s = membership @ z[size:] - J @ x / (n - 1)
        norm = np.hypot(x, s) + 1e-300
        d_by_s = (1 - s / norm)[:, None]
        action_rows = [np.diag(1 - x / norm) - d_by_s * J, d_by_s * membership]
        jacobian = np.block([action_rows, [membership.T, np.zeros((n, n))]])
        return np.concatenate([x + s - norm, x @ membership - 1]), jacobian

    rng = np.random.default_rng(0)
    for attempt in range(attempt_count):
        x = rng.exponential(size=size) ** min(attempt, 3)
        x /= membership @ (x @ membership)
        values = (x * (derivatives.compute_matrix(x) @ x) / (n - 1)) @ membership
        root = least_squares(
            lambda z: compute_system(z)[0],
            np.concatenate([x, values]),
            lambda z: compute_system(z)[1],
            method="lm",
            xtol=1e-14,
            gtol=1e-14,
            max_nfev=steps,
        )
        yield prune_profile(game, [root.x[block] for block in derivatives.slices])
