"""The one-hot observation."""

import gymnasium
import numpy as np
import pytest

ID = "regretlab:RepeatedGame-v0"
WIDE = "random:rows=2,columns=5,seed=1"


@pytest.mark.parametrize(("game", "seat"), [(WIDE, 0), (WIDE, 1), ("random:players=3", 1)])
def test_one_hot_equals_gymnasiums_flatten_without_the_sentinel(game, seat):
    index_env, one_hot_env = (
        gymnasium.make(ID, game=game, seat=seat, memory=3, observation=format)
        for format in ("actions", "one-hot")
    )
    sentinels = np.cumsum(index_env.observation_space.nvec) - 1
    pairs = [(index_env.reset(seed=0)[0], one_hot_env.reset(seed=0)[0])]
    for action in (1, 0, 1, 1, 0):
        pairs.append((index_env.step(action)[0], one_hot_env.step(action)[0]))
    for indices, observation in pairs:
        flat = gymnasium.spaces.flatten(index_env.observation_space, indices)
        np.testing.assert_array_equal(observation, np.delete(flat, sentinels))
        assert observation.dtype == np.float32
        assert observation in one_hot_env.observation_space


def test_observation_without_memory_is_a_single_zero():
    env = gymnasium.make(ID, memory=0, observation="one-hot")
    assert env.reset()[0].tolist() == env.step(1)[0].tolist() == [0]
