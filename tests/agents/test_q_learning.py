"""Q-learning with recall, against a dictionary of values in the game's own units."""

import hashlib
from collections import defaultdict

import numpy as np
import pytest

import regretlab as rl
from regretlab.agents import DoesNotFit, QLearning, as_agent

ROUNDS = 400


def iterate_reference(agent, payoffs, own, others):
    """For each later round: the strategy, and the rounds since a greedy action changed."""
    initial_row = {
        "highest": np.full(len(payoffs), payoffs.max() / (1 - agent.discount)),
        "average": payoffs.mean(axis=1) / (1 - agent.discount),
    }.get(agent.initial, np.full(len(payoffs), agent.initial))
    values, state, stable = (
        defaultdict(lambda: initial_row.astype(float)),
        ((0, 0),) * agent.recall,
        0,
    )
    for t, (a, b) in enumerate(zip(own, others, strict=True), 1):
        row, next_state = values[state], (*state, (a, b))[1:]
        previous_greedy = row.argmax()
        row[a] += agent.alpha * (payoffs[a, b] + agent.discount * values[next_state].max() - row[a])
        state, stable = next_state, stable + 1 if row.argmax() == previous_greedy else 0
        epsilon = agent.epsilon * np.exp(-agent.cooling * t)
        yield (1 - epsilon) * np.eye(len(row))[values[state].argmax()] + epsilon / len(row), stable


@pytest.mark.parametrize("recall", [0, 1, 2])
@pytest.mark.parametrize(
    ("shape", "initial"),
    [((3, 2), "highest"), ((3, 2), -1.5), ((2, 2, 2), "average"), ((1, 3), "highest")],
)
def test_strategies_match_reference(shape, recall, initial):
    game = rl.games.MatrixGame(*np.random.default_rng(0).normal(size=(len(shape), *shape)))
    agent = QLearning(0.3, 0.9, 0.8, recall, 0.005, initial)
    opponents = ["uniform"] * (len(shape) - 1)
    match = rl.play(game, agent, *opponents, rounds=ROUNDS, runs=5, history=True, checkpoints="all")
    for run, (own, *rest) in enumerate(match.actions.transpose(0, 2, 1)):
        others = np.ravel_multi_index(rest, shape[1:])
        path, stable = zip(
            *iterate_reference(agent, game.view(0), own[:-1], others[:-1]), strict=True
        )
        np.testing.assert_allclose(match.strategy_path[0][run, 1:], path, atol=1e-12)
        assert match.notes[0]["stable"][run, 1:].tolist() == list(stable)


def test_default_actions_match_recorded_digest():
    match = rl.play("shapley", "q-learning", "q-learning", rounds=5000, runs=20, history=True)
    assert (
        hashlib.sha256(match.actions.astype("<i8").tobytes()).hexdigest()[:16] == "b5a043a8ca17ac11"
    )


def test_frozen_policy_still_depends_on_state():
    agent = QLearning(epsilon=1, discount=0.9, recall=1, cooling=1e-3)
    live = rl.LiveMatch("rps", agent, "cycle", runs=1).advance()
    match = rl.play("rps", live.trained(0, frozen=True), "cycle", rounds=1000, runs=1)
    assert match.payoff[0, 0, -1] > 0.95
    assert rl.play("rps", live.trained(0), "cycle", rounds=1000, runs=1).payoff[0, 0, -1] > 0.95


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("recall=-1", "recall must be"),
        ("recall=21", "limit of 20"),
        ("cooling=-1", "cooling must be"),
        ("initial=averge", "did you mean 'average'"),
        ("recall=1,feedback=strategy", "feedback 'strategy'"),
    ],
)
def test_invalid_setting_is_rejected(text, message):
    with pytest.raises(ValueError, match=message):
        as_agent(f"q-learning:{text}")


def test_oversized_table_is_rejected():
    with pytest.raises(DoesNotFit, match="at most 16,777,216 values of Q; got recall=3"):
        rl.play("bertrand", "q-learning:recall=3", "uniform")
