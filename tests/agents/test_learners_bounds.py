"""The bounds that learners report: their published values, and opponents that nearly reach them."""

from math import log, sqrt

import numpy as np
import pytest

import regretlab as rl

M, U, T = 5, 8, 10**6
SHARE = 4 / (T + 4)
SHARE_COST = log(M) - (T - 1) * log(1 - SHARE)
SHARE_STEP = sqrt(8 * (SHARE_COST + 4 * log(M / SHARE)) / T) / U
PUBLISHED = {
    "giga": U * sqrt(M * T),
    "greedy-projection": U * sqrt(M * T),
    "lazy-projection": U * sqrt(M * T),
    "giga-wolf": 8 / 3 * U * sqrt(M * T),
    "optimistic-giga": 2 * U * sqrt(M * T),
    "hedge": U * sqrt(T * log(M)),
    "optimistic-hedge": 2 * U * sqrt(T * log(M)),
    "adahedge": U * (sqrt(T * log(M)) + 4 / 3 * log(M) + 2),
    "fixed-share": SHARE_COST / SHARE_STEP + SHARE_STEP * T * U**2 / 8,
    "smooth-fictitious-play": U / 50 * T * log(M) + 50 * U * (2 + log(T)) / 8,
    "ftpl": U * sqrt(8 * T * log(M)),
    "exp3-ix": 4 * U * sqrt(M * T * log(M)),
    "swap": U * sqrt(M * T * log(M)),
    "regret-matching": U * sqrt((M - 1) * T),
    "regret-matching-plus": U * sqrt((M - 1) * T),
    "predictive-regret-matching-plus": 2 * U * sqrt((M - 1) * T),
    "smooth-regret-matching-plus": U * sqrt(M**2 + 4 * (M - 1) * T),
    "context-hedge": U * (1 + 1.5 * sqrt(T * log(M))),
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_default_bound_matches_the_manual(name):
    view = rl.agents.View(rl.games.MatrixGame(U * np.eye(M) - 3), 0, T)
    bound = rl.agents.as_agent(name).bound(view, np.array([T]))
    assert bound == pytest.approx([PUBLISHED[name]], rel=3e-4)


def test_hedge_bound_is_nearly_tight():
    """Alternating costs Hoeffding's η/8 in each round, and the last 200 rounds cost ln m/η."""
    opponent = rl.agents.Cycle([0, 1] * 4900 + [0] * 200)
    match = rl.play("matching-pennies", "hedge", opponent, rounds=10_000, runs=1)
    assert match.expected_regret[0, 0, -1] == pytest.approx(160.6, abs=0.05)
    assert match.bound[0, -1] == pytest.approx(166.1, abs=0.05)
