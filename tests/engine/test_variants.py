"""Specialized variants of the round loop, and each method of payoff lookup."""

import pickle

import numpy as np
import pytest
from plain_match import make_random_game

import regretlab as rl
from regretlab.engine.kernels.variants import get_loop_constants

NEGLIGIBLE_TREMBLE = 1e-200
"""Selects the general loop, but changes no action."""


def is_specialized(live):
    return all(get_loop_constants(chunk.batch.state) for chunk in live._chunks)


def assert_equal_matches(first, second):
    for name in ("regret", "expected_regret", "payoff", "strategy_path", "action_shares"):
        np.testing.assert_equal(getattr(first, name), getattr(second, name))


@pytest.mark.parametrize(
    ("actions", "agents"),
    [(2, ("giga", "hedge")), (3, ("exp3", "regret-matching")), (4, ("giga", "hedge"))],
)
def test_variant_is_bit_identical_to_the_general_loop(actions, agents):
    specialized, general = (
        rl.LiveMatch(make_random_game((actions, actions)), *agents, rounds=200, runs=20, tremble=t)
        for t in (0, NEGLIGIBLE_TREMBLE)
    )
    assert is_specialized(specialized)
    assert not is_specialized(general)
    assert_equal_matches(specialized.finish(), general.finish())


def test_forced_action_selects_the_general_loop_while_it_applies():
    matches = []
    for tremble in (0, NEGLIGIBLE_TREMBLE):
        live = rl.LiveMatch("rps", "giga", "hedge", rounds=30, runs=8, tremble=tremble)
        live.advance(10).advance(5, force={0: "rock"})
        assert not is_specialized(live)
        live = pickle.loads(pickle.dumps(live)).advance(5, force={1: "paper"}).advance()
        assert is_specialized(live) == (not tremble)
        matches.append(live.match())
    assert_equal_matches(*matches)


@pytest.mark.parametrize(
    "shape", [(1, 30), (2, 4), (2, 13), (3, 8), (4, 7), (5, 5), (3, 17), (16, 18)]
)
def test_regret_and_action_shares_match_the_history(shape):
    game = make_random_game(shape)
    match = rl.play(game, "hedge", "hedge", rounds=50, runs=17, history=True)
    for p in range(2):
        own, other = match.actions[..., p], match.actions[..., 1 - p]
        table = game.view(p)
        regret = table[:, other].sum(axis=-1).max(axis=0) - table[own, other].sum(axis=-1)
        np.testing.assert_allclose(match.regret[p, :, -1], regret, atol=1e-11)
        np.testing.assert_allclose(match.action_shares[p], np.eye(shape[p])[own].mean(axis=1))


@pytest.mark.parametrize("actions", [1, 2, 3, 4])
def test_hedge_with_tied_and_excluded_actions_is_equal_at_both_widths(actions):
    game = rl.games.MatrixGame(np.random.default_rng(0).integers(2, size=(actions, actions)))
    start = np.array([1, 0, 1, 1][:actions]) / max(1, actions - 1)
    scalar, simd = (
        rl.play(
            game, rl.agents.Hedge(start=start), "hedge", rounds=40, runs=runs, checkpoints="all"
        )
        for runs in (1, 4)
    )
    for p in range(2):
        np.testing.assert_equal(scalar.strategy_path[p][0], simd.strategy_path[p][0])
