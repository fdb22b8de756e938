import copy
import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env
from plain_match import simulate_gradient_ascent

import regretlab as rl

ID = "regretlab:RepeatedGame-v0"
WIDE = "random:rows=2,columns=5,seed=1"
SETTINGS = [
    {},
    {"game": WIDE, "seat": 1, "memory": 3, "opponent": "adversary"},
    {"game": "jordan", "seat": 2, "opponent": ["giga:start=random", "docg"], "noise": 0.5},
    {"game": WIDE, "mixed": True, "opponent": "greedy-projection"},
    {"memory": 0, "opponent": lambda history: [0.2, 0.3, 0.5]},
    {"opponent": rl.agents.Pool(["giga", "uniform"]), "observation": "one-hot", "tremble": 0.1},
]


def sample_episode(env, seed):
    env.reset(seed=seed)
    steps = [env.step(env.action_space.sample()) for _ in range(30)]
    return [(observation.tolist(), *rest) for observation, *rest in steps]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("settings", SETTINGS)
def test_check_env_passes_without_warnings(settings):
    check_env(gymnasium.make(ID, **settings).unwrapped)


@pytest.mark.parametrize("settings", SETTINGS)
def test_seed_determines_the_episode(settings):
    env, other = (gymnasium.make(ID, **settings) for _ in range(2))
    assert (
        sample_episode(env, 5)
        == sample_episode(other, 5)
        == sample_episode(env, 5)
        != sample_episode(env, 6)
    )
    assert sample_episode(env, None) != sample_episode(env, None)


@pytest.mark.parametrize(("name", "seat"), [(WIDE, 0), (WIDE, 1), ("random:players=3", 1)])
def test_episodes_match_the_reference_implementation(name, seat):
    game = rl.games.load(name)
    env = gymnasium.make(ID, game=game, opponent="giga:eta=1", seat=seat, rounds=40, memory=2)
    for run in range(2):
        actions, results = simulate_gradient_ascent(
            game, ["action"] * game.players, 1, 40, seed=9, run=run
        )
        rows = [[row[seat], *row[:seat], *row[seat + 1 :]] for row in [game.shape] * 2 + actions]
        observation, info = env.reset(seed=None if run else 9)
        for t, joint in enumerate(actions):
            assert observation.tolist() == rows[t] + rows[t + 1]
            observation, reward, terminated, truncated, info = env.step(joint[seat])
            assert (reward, terminated, truncated) == (game.payoffs[seat, *joint], False, t == 39)
            assert np.ravel(info["opponent_action"]).tolist() == rows[t + 2][1:]
        assert info["regret"] == pytest.approx(results[seat]["regret"])
        assert info["regret_rate"] == pytest.approx(env.unwrapped.history.regret_rate(seat))
        assert list(env.unwrapped.history) == list(map(tuple, actions))


@pytest.mark.parametrize("action", [-1, 3, 1.0, 0.5, "rock", None, [0], np.array([0, 1])])
def test_invalid_action_raises_without_playing_a_round(action):
    env = rl.envs.RepeatedGame()
    env.reset()
    with pytest.raises(ValueError, match="integer from 0 to 2"):
        env.step(action)
    env.step(np.array(2))
    assert len(env.history) == 1


def test_a_step_outside_an_episode_is_an_error():
    env = rl.envs.RepeatedGame(rounds=1)
    with pytest.raises(ResetNeeded):
        env.step(0)
    env.reset()
    assert env.step(0)[3] is True
    with pytest.raises(ResetNeeded):
        env.step(0)


def test_adversary_observes_a_mixed_strategy_but_not_a_pure_action():
    def collect_rewards(actions, **settings):
        env = gymnasium.make(ID, opponent="adversary", **settings)
        env.reset(seed=0)
        return [env.step(action)[1] for action in actions][1:]

    assert set(collect_rewards([0, 2, 1] * 5)) == {1}
    assert set(collect_rewards(np.eye(3)[[0, 2, 1] * 5], mixed=True)) == {-1}


def test_mixed_actions_are_weights():
    env = gymnasium.make(ID, opponent="fixed:strategy=rock", mixed=True, rounds=4000)
    env.reset(seed=0)
    infos = [env.step([0.25, 0.75, 0.25])[4] for _ in range(4000)]
    assert np.mean([info["action"] == 1 for info in infos]) == pytest.approx(0.6, abs=0.03)
    assert infos[-1]["expected_regret"] == pytest.approx(4000 * (1 - 0.4))
    env.reset()
    for invalid in ([1, -1, 1], [1, 0], [np.nan, 0, 0], [2, 0, 0], 1):
        with pytest.raises(ValueError, match="mixed action"):
            env.step(invalid)


@pytest.mark.parametrize("opponent", ["docg", rl.envs.Policy(np.argmin)])
def test_copies_continue_independently(opponent):
    env = gymnasium.make(ID, opponent=opponent)
    sample_episode(env, 0)
    copies = [copy.deepcopy(env), pickle.loads(pickle.dumps(env)), env]
    infos = [[clone.step(t % 2)[4] for t in range(20)] for clone in copies]
    assert infos[0] == infos[1] == infos[2]


@pytest.mark.parametrize("env_class", [rl.envs.RepeatedGame, rl.envs.VectorRepeatedGame])
@pytest.mark.parametrize(
    ("prepare", "expected_count"),
    [
        (lambda env: None, 3),
        (lambda env: env.reset(), 3),
        (lambda env: env.reset(seed=1), 1),
        (lambda env: setattr(env, "np_random", np.random.default_rng(1)), 1),
    ],
)
def test_copies_have_different_episodes_unless_seeded(env_class, prepare, expected_count):
    prepare(env := env_class(opponent="uniform"))
    action, episodes = env.action_space.sample(), set()
    for _ in range(3):
        (clone := pickle.loads(pickle.dumps(env))).reset()
        episodes.add(np.array([clone.step(action)[1] for _ in range(40)]).tobytes())
    assert len(episodes) == expected_count


def test_render_escapes_labels_and_shows_the_round():
    game = rl.games.MatrixGame([[1, -2]], name="$a_b$\x1b", actions=[["$^$"], ["x", "y"]])
    text, image = (
        gymnasium.make(ID, game=game, opponent="fixed:strategy=y", render_mode=mode)
        for mode in ("ansi", "rgb_array")
    )
    text.reset(), image.reset()
    before = image.render()
    text.step(0), image.step(0)
    assert "$a_b$\\x1b, round 1 of 1,000" in text.render()
    assert "played $^$: payoff -2, regret 0" in text.render()
    assert before.shape == image.render().shape
    assert (before != image.render()).any()


@pytest.mark.parametrize(("observation_format", "size"), [("actions", 4), ("one-hot", 14)])
def test_policy_receives_the_environments_observation(observation_format, size):
    def choose_action(observation):
        return int(observation @ np.arange(1, size + 1)) % 5

    options = {"memory": 2, "observation": observation_format}
    policy = rl.envs.Policy(choose_action, **options)
    match = rl.play(WIDE, "giga", policy, rounds=30, runs=1, history=True)
    env = gymnasium.make(ID, game=WIDE, seat=1, rounds=30, **options)
    observation, _ = env.reset(seed=0)
    for _ in range(30):
        observation = env.step(choose_action(observation))[0]
    np.testing.assert_array_equal(env.unwrapped.history, match.actions[0])


def test_episodes_follow_np_random():
    env = rl.envs.RepeatedGame(opponent="uniform")

    def play_episode(generator=None):
        env.np_random = generator or env.np_random
        env.reset()
        return [env.step(0)[4]["opponent_action"] for _ in range(30)]

    for cls in (np.random.PCG64, np.random.MT19937):
        first, repeat, other = (play_episode(np.random.Generator(cls(s))) for s in (1, 1, 2))
        assert first == repeat != other != play_episode()
    for seed in (None, 5):
        env.reset(seed=seed), env.reset()
        saved = env.np_random.bit_generator.state
        expected = [play_episode() for _ in range(3)]
        env.np_random.bit_generator.state = saved
        assert [play_episode() for _ in range(4)][:3] == expected


@pytest.mark.parametrize(
    ("reset", "message"),
    [
        ({"options": {"opponent": "hedge"}}, "unknown reset option 'opponent'"),
        ({"options": "hedge"}, "must be a dict"),
        ({"seed": -1}, "at least 0"),
    ],
)
def test_invalid_reset_argument_is_rejected(reset, message):
    with pytest.raises(ValueError, match=message):
        gymnasium.make(ID).reset(**reset)


def test_reset_does_not_modify_an_earlier_history():
    env = rl.envs.RepeatedGame()
    env.reset(), env.step(2)
    history = env.history
    env.reset(), env.step(0), env.step(0)
    assert (len(history), history[0][0], len(env.history)) == (1, 2, 2)
