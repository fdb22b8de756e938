"""`swap` around any compiled learner. `test_learners.py` checks it against references."""

import pickle

import numpy as np
import pytest

import regretlab as rl
from regretlab.agents import AgentError, Hedge, Rule, Swap
from regretlab.agents.parts import softmax
from regretlab.core.lanes import uniform

GAME = "random:rows=4,columns=3"


class CustomHedge(Rule):
    """Hedge with a step of 0.3, which keeps a number, an array and a constant."""

    def memory(self, view):
        return {"totals": np.zeros(view.actions), "round_count": 0}

    def constants(self, view):
        return {"step": 0.3 * view.span}

    def update(s):
        s.round_count += 1
        for a in range(len(s.x)):
            s.totals[a] += s.u[a]
        softmax(s.x, s.totals, s.step * s.round_count / s.t)


class ScalarHedge(CustomHedge):
    lanes = False


class InterpretedHedge(CustomHedge):
    compiled = False


def play_strategy_paths(agent, runs=5):
    return rl.play(GAME, agent, "uniform", rounds=50, runs=runs).strategy_path[0]


@pytest.mark.parametrize("base", [CustomHedge, ScalarHedge, InterpretedHedge])
def test_custom_rule_as_base_matches_built_in(base):
    np.testing.assert_allclose(
        play_strategy_paths(Swap(base=base)),
        play_strategy_paths("swap:eta=0.3,decay=0"),
        atol=1e-12,
    )
    assert Swap(base=base).label == f"swap:base={base.__name__}"
    assert np.isnan(rl.play(GAME, Swap(base=base), "uniform", rounds=5).bound[0]).all()


@pytest.mark.parametrize("base", ["optimistic-giga", "ftpl", "predictive-regret-matching-plus"])
def test_first_order_bases_have_low_swap_regret(base):
    payoffs = np.random.default_rng(0).integers(-5, 6, (3, 3))
    options = {"rounds": 2000, "checkpoints": "all", "history": True, "runs": 1}
    match = rl.play(
        rl.games.MatrixGame(payoffs), Swap(base=base), "cycle:actions=0,1,1,2", **options
    )
    x, u = match.strategy_path[0][0], payoffs.T[match.actions[0, :, 1]]
    regret = np.cumsum(x[:, :, None] * (u[:, None, :] - u[:, :, None]), axis=0).max(axis=2).sum(1)
    assert np.isnan(match.bound[0]).all() if base == "ftpl" else (regret <= match.bound[0]).all()
    assert regret[-1] < 2000 * np.ptp(u.mean(axis=0)) / 4


def test_bandit_base_approaches_a_correlated_equilibrium():
    match = rl.play("shapley", ["swap:base=exp3"] * 2, rounds=200_000, runs=1, joint=True)
    assert match.feedback == ("payoff", "payoff") and match.correlated_gap[0, -1] < 0.02


def test_each_copy_has_independent_randomness():
    class RandomRule(Rule):
        def memory(self, view):
            return {"first": view.rng.random(), "drawn": 0.0}

        def update(s):
            s.drawn = uniform(s.key, s.t)
            softmax(s.x, s.u, 1.0)

    state = rl.LiveMatch(GAME, Swap(base=RandomRule), "uniform", runs=2).advance(1).state(0)
    assert len(np.unique([state["each_first"], state["each_drawn"]])) == 16


def test_swap_supports_sweeps_pickling_and_training():
    swept = play_strategy_paths(Swap(base="giga", eta=rl.each([0.1, 0.2, 0.3, 0.4, 0.5])))
    np.testing.assert_array_equal(swept[3], play_strategy_paths("swap:base=giga:eta=0.4")[3])
    live = rl.LiveMatch(GAME, Swap(base=Hedge(0.3, 0)), "cycle", rounds=50, runs=1).advance(30)
    resumed = rl.play(GAME, live.trained(0), "cycle", rounds=20, runs=1)
    uninterrupted = pickle.loads(pickle.dumps(live)).advance().match()
    np.testing.assert_array_equal(resumed.last_strategy[0], uninterrupted.last_strategy[0])


def test_label_includes_all_base_settings():
    agent = Swap(base=Hedge(0.3, 0), start="random")
    np.testing.assert_array_equal(play_strategy_paths(agent.label), play_strategy_paths(agent))


def test_invalid_base_strategy_or_index_raises():
    class UnnormalizedRule(Rule):
        def update(s):
            s.x[0] += s.u[0] + 1

    class OutOfBoundsRule(Rule):
        def update(s):
            s.x[len(s.x)] = s.u[0]

    for base, message in [(UnnormalizedRule, "sum"), (OutOfBoundsRule, "out of bounds")]:
        with pytest.raises(AgentError, match=message):
            play_strategy_paths(Swap(base=base), runs=1)


@pytest.mark.parametrize("base", ["planner", "docg", "grim", lambda history: 0])
def test_unsupported_base_is_rejected(base):
    with pytest.raises(ValueError, match=r"base must (be an untrained compiled|read s.u)"):
        Swap(base=base)
