import inspect
from importlib.util import find_spec

import gymnasium
import numpy as np
import pytest

import regretlab as rl
from regretlab.agents import Pool
from regretlab.engine.terms import Terms

ID = "regretlab:RepeatedGame-v0"
requires_pettingzoo = pytest.mark.skipif(not find_spec("pettingzoo"), reason="needs PettingZoo")
GYMNASIUM_FACTORIES = [rl.envs.RepeatedGame, rl.envs.VectorRepeatedGame]
FACTORIES = [*GYMNASIUM_FACTORIES, pytest.param(rl.envs.parallel_env, marks=requires_pettingzoo)]
GAME = "prisoners-dilemma"


class Counter(rl.agents.Agent):
    rounds = 0

    def strategy(self):
        self.rounds += 1
        return np.eye(2)[int(self.rounds % 3 == 0)]


class InterpretedRule(rl.agents.Rule):
    compiled = False

    def update(s):
        s.x[0], s.x[1] = 1 / (1 + s.t), s.t / (1 + s.t)


@pytest.mark.parametrize("terms", [{"tremble": 0.2}, {"discount": 0.8, "noise": 0.5}])
@pytest.mark.parametrize(
    "opponent",
    [
        *[
            "hedge:start=random",
            "docg:epsilon=1",
            "q-learning",
            "tit-for-tat",
            Counter,
            InterpretedRule,
        ],
        Pool(["giga", "grim", Counter], weights=[2, 1, 1]),
    ],
)
def test_each_episode_is_a_run_of_the_match_with_those_terms(opponent, terms):
    options = {"rounds": 25, **terms}
    match = rl.play(GAME, "fixed:strategy=0", opponent, runs=6, seed=4, history=True, **options)
    env = gymnasium.make(ID, game=GAME, opponent=opponent, **options)
    for run in range(6):
        _, reset_info = env.reset(seed=None if run else 4)
        infos = [env.step(0)[4] for _ in range(25 - 10 * (run == 2))]  # run 2 is cut short
        actions = [[info["action"], info["opponent_action"]] for info in infos]
        assert actions == match.actions[run, : len(infos)].tolist()
        if run != 2:
            assert infos[-1]["regret"] == pytest.approx(match.regret[0, run, -1])
            assert infos[-1]["mean_payoff"] == pytest.approx(match.payoff[0, run, -1])
        label = match.run_agents[1][run] if isinstance(opponent, Pool) else None
        assert {info.get("opponent") for info in (reset_info, *infos)} == {label}


def test_discount_applies_to_mean_payoff_but_not_to_rewards():
    env = rl.envs.RepeatedGame(GAME, "tit-for-tat", discount=0.5)
    env.reset()
    steps = [env.step(action) for action in (1, 1, 0)]
    assert [step[1] for step in steps] == [5, 1, 0]
    assert steps[-1][4]["mean_payoff"] == pytest.approx((5 + 1 / 2) / (1 + 1 / 2 + 1 / 4))


@requires_pettingzoo
def test_every_seat_of_the_parallel_environment_trembles():
    env = rl.envs.parallel_env(GAME, tremble=0.25, rounds=2000)
    env.reset(seed=0)
    while env.agents:
        env.step(dict.fromkeys(env.agents, 0))
    np.testing.assert_allclose(env.history.joint(), np.outer([3, 1], [3, 1]) / 16, atol=0.03)


@pytest.mark.parametrize("factory", FACTORIES)
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"alternate": True}, "alternate has no meaning in an environment: a step is"),
        ({"average": 2}, "average has no meaning in an environment: it weighs"),
        ({"trembel": 0.1}, "did you mean 'tremble'"),
        ({"tremble": 2}, "from 0 to 1"),
        ({"observation": "onehot"}, "did you mean 'one-hot'"),
        ({"observation": "one-hot", "game": "random:rows=99", "memory": 10**4}, "past the limit"),
    ],
)
def test_invalid_setting_is_rejected(factory, settings, message):
    with pytest.raises(ValueError, match=message):
        factory(**settings)


@pytest.mark.parametrize("factory", [*GYMNASIUM_FACTORIES, rl.envs.parallel_env])
def test_every_term_is_in_the_signature(factory):
    assert vars(Terms()).keys() <= inspect.signature(factory).parameters.keys()


def test_a_sweep_needs_a_pool():
    sweep = rl.agents.Hedge(eta=rl.each([0.1, 1]))
    with pytest.raises(ValueError, match="put it in a Pool"):
        rl.envs.RepeatedGame(opponent=sweep)
    env = rl.envs.RepeatedGame(opponent=Pool([sweep]), render_mode="ansi")
    labels = {env.reset(seed=seed)[1]["opponent"] for seed in range(12)}
    assert labels == {"hedge:eta=0.1", "hedge:eta=1"}
    assert env.reset()[1]["opponent"] + ")" in env.render()


def test_pool_larger_than_the_cache_plays_the_reported_member():
    pool = Pool([f"fixed:strategy={action}" for action in range(50)])
    env = rl.envs.RepeatedGame("random:rows=2,columns=50", pool)
    for seed in range(150):
        name = env.reset(seed=seed)[1]["opponent"]
        assert name == pool.members[env.step(0)[4]["opponent_action"]].label
