"""Published results on the learners' convergence and regret."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import regretlab as rl
from regretlab.agents.learners.swap import SECOND_ORDER_BASES
from regretlab.agents.learners.swap_update import compute_stationary_distribution

BASES = [base.name for base in SECOND_ORDER_BASES if base().feedback == "action"]


def run_self_play(game, learner, **options):
    return rl.play(game, learner, learner, **{"runs": 1, "workers": 1} | options)


def compute_late_gaps(learner, step=""):
    late = {"rounds": 20_000, "checkpoints": range(10_000, 20_000, 100)}
    match = run_self_play("biased-rps", f"{learner}:feedback=strategy{step}", **late)
    return match.nash_gap, match.average_nash_gap


@pytest.mark.parametrize("learner", ["hedge", "giga"])
def test_only_optimistic_learner_converges_with_fixed_step(learner):
    current, average = compute_late_gaps(learner, ",eta=0.1,decay=0")
    assert current.min() > 0.5 and average.max() < 0.2
    assert compute_late_gaps(f"optimistic-{learner}", ",eta=0.1,decay=0")[0].max() < 1e-9


@pytest.mark.parametrize("learner", ["hedge", "giga"])
def test_only_optimistic_learner_converges_with_default_step(learner):
    assert compute_late_gaps(f"optimistic-{learner}")[0].max() < 1e-9
    assert compute_late_gaps(learner)[0].min() > 1e-3


@pytest.mark.parametrize("learner", ["optimistic-hedge", "optimistic-giga"])
def test_only_average_strategy_converges_with_action_feedback(learner):
    match = run_self_play("biased-rps", learner, rounds=100_000, runs=16)
    assert match.nash_gap[:, -1].mean() > 10 * match.average_nash_gap[:, -1].mean()
    assert match.nash_gap[:, -1].mean() > 0.1


def test_giga_wolf_converges_where_giga_cycles():
    game, settings = [[2, -1], [-1, 1]], "feedback=strategy,eta=0.01,decay=0,start=0.8,0.2"
    wolf, giga = (
        run_self_play(rl.games.MatrixGame(game), f"{name}:{settings}", rounds=100_000).nash_gap[
            0, -1
        ]
        for name in ("giga-wolf", "giga")
    )
    assert wolf < 0.1 < giga


def test_fictitious_play_cycles_on_shapley_game():
    learners = "fictitious-play:start=1,0,0", "fictitious-play:start=0,1,0"
    match = rl.play("shapley", *learners, rounds=10**6, runs=1, checkpoints=200)
    late = match.rounds > 1000
    assert match.average_nash_gap[0, late].min() > 0.1
    modal_actions = match.average_path[0][0, late].argmax(axis=1)
    assert set(modal_actions) == {0, 1, 2} and np.count_nonzero(np.diff(modal_actions)) > 6


@pytest.mark.parametrize("base", BASES)
def test_swap_approaches_a_correlated_equilibrium(base):
    options = {"rounds": 100_000, "checkpoints": [1000], "joint": True, "runs": 3}
    gap = run_self_play("shapley", f"swap:base={base}", **options).correlated_gap.mean(axis=0)
    assert gap[1] < min(0.01, gap[0] / 4)
    if base in ("hedge", "regret-matching"):
        assert run_self_play("shapley", base, **options).correlated_gap[:, 1].mean() > 5 * gap[1]


@pytest.mark.parametrize("base", BASES)
@given(payoffs=arrays(float, (4, 3), elements=st.integers(-5, 5)))
def test_swap_bound_holds_for_swap_regret(base, payoffs):
    options = {"rounds": 300, "checkpoints": "all", "history": True, "runs": 1}
    match = rl.play(rl.games.MatrixGame(payoffs), f"swap:base={base}", "adversary", **options)
    x, u = match.strategy_path[0][0], payoffs.T[match.actions[0, :, 1]]
    gains = np.cumsum(x[:, :, None] * (u[:, None, :] - u[:, :, None]), axis=0)
    assert (gains.max(axis=2).sum(axis=1) <= match.bound[0]).all()


@given(weights=arrays(float, (5, 5), elements=st.sampled_from([0, 0, 1e-200, 1e-12, 0.3, 1])))
def test_stationary_distribution_is_a_fixed_point_of_any_chain(weights):
    weights = weights + np.diag(weights.sum(axis=1) == 0)
    chain, x = weights / weights.sum(axis=1, keepdims=True), np.empty(5)
    compute_stationary_distribution(x, chain, np.empty((5, 5)))
    assert x.min() > 0 and x.sum() == pytest.approx(1)
    assert abs(x @ chain - x).max() <= 5e-9


@pytest.mark.parametrize("learner", ["exp3", "exp3-ix", "tsallis-inf"])
def test_bandit_regret_grows_as_the_square_root_against_the_adversary(learner):
    match = rl.play("rps", learner, "adversary", rounds=100_000, runs=32, checkpoints=[1000])
    early, late = match.regret[0].mean(axis=0)
    assert np.log(late / early) / np.log(100) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("learner", ["exp3", "exp3-ix", "tsallis-inf"])
def test_bandits_find_the_best_action_under_heavy_noise(learner):
    game = rl.games.MatrixGame([[0.0], [0.5], [1.0]])
    match = rl.play(game, learner, "uniform", rounds=100_000, runs=32, noise=2)
    assert match.regret_rate[0, :, -1].max() < 0.1


def test_fixed_share_tracks_a_switching_opponent():
    fixed_share, hedge = (
        rl.play("rps", learner, "switching", rounds=30_000, runs=1).payoff[0, 0, -1]
        for learner in ("fixed-share", "hedge")
    )
    assert fixed_share > 0.9 and hedge < 0.5


def test_adahedge_regret_is_constant_when_one_action_is_best():
    match = rl.play("rps", "adahedge", "fixed:strategy=0.8,0.1,0.1", runs=1, checkpoints=[1000])
    early, late = match.expected_regret[0, 0]
    assert late == pytest.approx(early, abs=1e-6) and late < 10


@pytest.mark.parametrize("game", ["matching-pennies", "rps"])
@pytest.mark.parametrize("seat", [0, 1])
def test_alternating_defeats_fictitious_play_but_not_ftpl(game, seat):
    def compute_regret_rate(learner):
        agents = [learner, "alternating"][:: 1 - 2 * seat]
        return rl.play(game, *agents, rounds=6000, runs=1).regret_rate[seat, 0, -1]

    assert compute_regret_rate("fictitious-play") > 0.99
    assert compute_regret_rate("ftpl") < 0.1
