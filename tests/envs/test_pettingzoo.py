import numpy as np
import pytest
from gymnasium.error import ResetNeeded

from regretlab.envs import parallel_env

pytest.importorskip("pettingzoo")

from pettingzoo.test import parallel_api_test, parallel_seed_test

SETTINGS = [{}, {"game": "jordan", "memory": 2}, {"game": "blotto", "mixed": True, "noise": 1}]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("settings", SETTINGS)
def test_pettingzoo_api_and_seed_tests_pass(settings):
    parallel_api_test(parallel_env(rounds=30, **settings), num_cycles=100)
    parallel_seed_test(lambda: parallel_env(rounds=30, **settings))


def test_each_seat_gets_its_own_payoff_view_and_regret():
    env = parallel_env("prisoners-dilemma", rounds=2)
    env.reset(seed=0)
    env.step({"player_0": 0, "player_1": 0})
    observations, rewards, _, truncated, infos = env.step({"player_1": 1, "player_0": 0})
    assert [o.tolist() for o in observations.values()] == [[0, 1], [1, 0]]
    assert env.state().tolist() == [0, 1]
    assert rewards == {"player_0": 0, "player_1": 5}
    assert [info["regret"] for info in infos.values()] == [2 + 1, 2]
    assert all(truncated.values())
    assert not env.agents
    with pytest.raises(ResetNeeded):
        env.step({"player_0": 0, "player_1": 0})


def test_seeded_seats_sample_different_actions():
    env = parallel_env()

    def sample_actions():
        env.reset(seed=1)
        return [[env.action_space(agent).sample() for _ in range(30)] for agent in env.agents]

    assert sample_actions() == sample_actions()
    assert sample_actions()[0] != sample_actions()[1]


@pytest.mark.parametrize("actions", [{"player_0": 0}, {"player_0": 0, "player_1": 3}, [0, 0]])
def test_invalid_actions_raise_without_playing_a_round(actions):
    env = parallel_env()
    env.reset()
    with pytest.raises(ValueError, match="action"):
        env.step(actions)
    assert not len(env.history)


def test_there_is_no_state_before_a_reset():
    with pytest.raises(ResetNeeded, match=r"call reset\(\) before state"):
        parallel_env().state()


def test_an_unknown_option_is_refused():
    with pytest.raises(ValueError, match="unknown reset option 'rounds'"):
        parallel_env().reset(options={"rounds": 5})


def test_episodes_follow_np_random():
    def play_round(seed):
        env = parallel_env(noise=1)
        env.np_random = np.random.default_rng(seed)
        env.reset()
        return env.step({"player_0": 0, "player_1": 0})[1]

    assert play_round(1) == play_round(1) != play_round(2)
