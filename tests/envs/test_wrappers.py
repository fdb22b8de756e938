"""SuperSuit's and PettingZoo's wrappers."""

import numpy as np
import pytest

import regretlab as rl

pytest.importorskip("pettingzoo")
pytest.importorskip("supersuit")

from pettingzoo.test import parallel_api_test
from pettingzoo.utils import aec_to_parallel, parallel_to_aec, wrappers
from supersuit import (
    agent_indicator_v0,
    concat_vec_envs_v1,
    delay_observations_v0,
    dtype_v0,
    flatten_v0,
    frame_stack_v1,
    frame_stack_v2,
    normalize_obs_v0,
    pad_action_space_v0,
    pad_observations_v0,
    pettingzoo_env_to_vec_env_v1,
)

WIDE = "random:rows=2,columns=5,seed=1"


@pytest.mark.parametrize(
    "wrap",
    [
        lambda env: frame_stack_v1(env, 3),
        lambda env: frame_stack_v2(env, 3),
        pad_observations_v0,
        pad_action_space_v0,
        agent_indicator_v0,
        flatten_v0,
        lambda env: normalize_obs_v0(env, -1, 1),
        lambda env: dtype_v0(env, np.float64),
        lambda env: delay_observations_v0(env, 2),
        lambda env: aec_to_parallel(agent_indicator_v0(parallel_to_aec(env))),
    ],
)
def test_supersuit_wrapper_passes_the_api_test(wrap):
    assert_passes_api_test(wrap(rl.envs.parallel_env(WIDE, rounds=8, observation="one-hot")))


@pytest.mark.parametrize(
    "name",
    [
        "FrameStackV3",
        "PadObservationsParallelV1",
        "PadActionSpaceParallelV1",
        "AgentIndicatorParallelV1",
    ],
)
def test_pettingzoo_wrapper_passes_the_api_test(name):
    wrap = getattr(wrappers, name)
    assert_passes_api_test(wrap(rl.envs.parallel_env(WIDE, rounds=8, observation="one-hot")))


def assert_passes_api_test(env):
    parallel_api_test(env, num_cycles=10)
    env.reset(seed=0)
    observations = env.step(dict.fromkeys(env.agents, 1))[0]
    assert all(observations[agent] in env.observation_space(agent) for agent in env.agents)


def test_frame_stack_equals_a_longer_memory():
    stacked = frame_stack_v1(rl.envs.parallel_env(WIDE, observation="one-hot"), 3)
    longer = rl.envs.parallel_env(WIDE, observation="one-hot", memory=3)
    stacked.reset(seed=0), longer.reset(seed=0)
    for t in range(5):
        actions = {"player_0": t % 2, "player_1": t}
        np.testing.assert_equal(stacked.step(actions)[0], longer.step(actions)[0])


@pytest.mark.parametrize("was_reset", [False, True])
def test_supersuits_copies_differ_without_a_seed_and_repeat_with_one(was_reset):
    def play_copies(seed):
        env = rl.envs.parallel_env("rps", tremble=0.5)
        if was_reset:
            env.reset()
        copies = concat_vec_envs_v1(pettingzoo_env_to_vec_env_v1(env), 4)
        copies.reset(seed=seed)
        rewards = np.array([copies.step(np.zeros(8, int))[1] for _ in range(60)])
        return [tuple(column) for column in rewards.T[::2]]

    assert len({*play_copies(None), *play_copies(None)}) == 8
    assert play_copies(5) == play_copies(5) and len(set(play_copies(5))) == 4
