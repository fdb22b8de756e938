"""Magnetic mirror descent's current strategies. `test_learners.py` checks its definition."""

import numpy as np
import pytest

import regretlab as rl
from regretlab.agents import MagneticMirrorDescent

HARD_GAME = rl.games.MatrixGame(-np.array([[3, 0, -3], [0, 3, -4], [0, 0, 1]]))
RANDOM_GAME = rl.games.MatrixGame(np.random.default_rng(0).uniform(-2, 5, (4, 6)))


@pytest.mark.parametrize("game", [HARD_GAME, RANDOM_GAME, "biased-rps", "matching-pennies"])
def test_current_strategies_converge_with_default_settings(game):
    match = rl.play(game, [MagneticMirrorDescent(start="random")] * 2, rounds=30_000, runs=4)
    assert match.nash_gap[:, -1].max() < 1e-9


@pytest.mark.parametrize("temperature", [0.5, 2])
def test_fixed_magnet_converges_to_logit_equilibrium_at_proven_rate(temperature):
    agent = MagneticMirrorDescent(temperature=temperature, drift=0)
    match = rl.play(RANDOM_GAME, agent, agent, rounds=2000, runs=1, checkpoints="all")
    pairs = list(
        zip(RANDOM_GAME.quantal_response(1 / temperature), match.strategy_path, strict=True)
    )
    divergence = sum((limit * np.log(limit / path[0])).sum(axis=1) for limit, path in pairs)
    rate = 1 / (1 + 4 * (temperature / RANDOM_GAME.ranges[0]) ** 2)
    assert (divergence <= divergence[0] * rate ** np.arange(2000) + 1e-12).all()
    assert divergence[-1] < 1e-12
