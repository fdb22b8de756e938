"""Probabilities in a mapping or a pandas object are read by action key, in any order."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

import regretlab as rl

EXPECTED = [0.25, 0, 0.75]


def get_average_strategy(agent):
    return rl.play("rps", agent, "uniform", rounds=3, runs=2).average_strategy[0]


@pytest.mark.parametrize(
    "return_value",
    [
        pd.Series({"scissors": 0.75, "rock": 0.25, "paper": 0}),
        pd.Series([2, 2, 0, 2]).value_counts(normalize=True),
        pd.Series(EXPECTED, index=["q0", "q1", "q2"]),
        {"scissors": 0.75, "rock": 0.25},
        Counter({2: 0.75, 0: 0.25}),
    ],
)
def test_mapping_or_series_is_read_by_key(return_value):
    assert np.allclose(get_average_strategy(lambda history: return_value), EXPECTED)


def test_batched_data_frame_is_read_by_column():
    frame = pd.DataFrame({"scissors": [0.75, 1], "rock": [0.25, 0], "paper": [0, 0]})
    policy = rl.envs.Policy(lambda observations: frame, batched=True)
    assert np.allclose(get_average_strategy(policy), [EXPECTED, [0, 0, 1]])


@pytest.mark.parametrize("return_value", [{}, {"stone": 1}, {"rock": "all"}, {"rock": 0.5}])
def test_invalid_dict_is_rejected(return_value):
    with pytest.raises(ValueError, match="probabilities that sum to 1"):
        get_average_strategy(lambda history: return_value)


def test_a_series_is_read_by_its_labels_wherever_a_strategy_is_taken():
    game = rl.games.load("prisoners-dilemma")
    strategy = pd.Series({"defect": 0.75, "cooperate": 0.25})
    assert game.nash_gap([strategy, strategy]) == game.nash_gap([[0.25, 0.75]] * 2)
    assert np.allclose(rl.games.replicator(game, strategy, [0, 1])[0], [0.25, 0.75])
    match = rl.play(game, rl.agents.Hedge(start=strategy), "uniform", rounds=1, runs=1)
    assert np.allclose(match.average_strategy[0], [0.25, 0.75])


def test_batched_series_is_indexed_by_run():
    policy = rl.envs.Policy(lambda observations: pd.Series([2, 0]), batched=True)
    assert np.allclose(get_average_strategy(policy), [[0, 0, 1], [1, 0, 0]])
