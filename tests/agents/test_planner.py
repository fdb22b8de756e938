import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import regretlab as rl
from regretlab.agents import Automaton, Planner, View
from regretlab.agents.learners import planner_model as model
from regretlab.games import MatrixGame, load

DILEMMA = load("prisoners-dilemma")


def compute_mean_payoff(game, *agents, rounds=200, runs=4, seat=0, **terms):
    return rl.play(game, *agents, rounds=rounds, runs=runs, **terms).payoff[seat, :, -1].mean()


def compute_best_cycle_payoff(game, automaton):
    """Seat 0's best long-run payoff, by trying every action in every state."""
    strategies, moves = automaton.machine(View(game, 1, 1))
    means = []
    for policy in itertools.product(range(game.shape[0]), repeat=len(strategies)):
        state, payoffs = 0, []
        for _ in range(24):
            payoffs.append(game.payoffs[0, policy[state]] @ strategies[state])
            state = int(moves[state, 0, policy[state]])
        means.append(np.mean(payoffs[12:]))
    return max(means)


def test_payoff_is_near_optimal_against_small_automata():
    ratios = []
    for seed in range(30):
        game = load(f"random:rows={2 + seed % 2},columns={2 + seed % 3},seed={seed}")
        automaton = Automaton(states=2 + seed // 10, seed=seed)
        payoff = compute_mean_payoff(game, "planner", automaton, rounds=10_000, runs=1)
        ratios.append((payoff + 1) / (compute_best_cycle_payoff(game, automaton) + 1))
    assert np.mean(ratios) > 0.99 and 0.95 < min(ratios) <= max(ratios) < 1.001


@pytest.mark.parametrize(
    ("opponent", "rounds", "min_payoff"),
    [
        ("grim", 200, 3.0),
        ("tit-for-tat", 200, 3.0),
        ("tit-for-tat:first=defect", 200, 2.9),
        ("planner", 200, 2.95),
        ("fixed:strategy=defect", 200, 0.9),
        ("cycle", 200, 2.9),
        ("fixed:strategy=cooperate", 10_000, 4.9),
        ("automaton:table=[[0,[0,1]],[0,[0,2]],[1,[0,2]]]", 10_000, 3.9),  # tit-for-two-tats
    ],
)
def test_payoff_is_near_optimal_in_the_dilemma(opponent, rounds, min_payoff):
    assert compute_mean_payoff(DILEMMA, "planner", opponent, rounds=rounds) >= min_payoff


def test_cooperation_survives_trembles():
    """Tit-for-tat against itself tends to 2.25, and always cooperating earns 2.8."""
    assert compute_mean_payoff(DILEMMA, "planner", "tit-for-tat", runs=16, tremble=0.05) > 2.7


def test_plan_accounts_for_own_trembles():
    assert compute_mean_payoff(DILEMMA, "planner", "uniform", rounds=3000, tremble=1.0) > 2.85


def test_patience_sets_the_start_of_exploration():
    assert compute_mean_payoff(DILEMMA, "planner:patience=0", "fixed:strategy=cooperate") > 4.5
    assert compute_mean_payoff(DILEMMA, "planner:patience=1e9", "grim", rounds=3000) >= 3


def test_plan_uses_the_match_discount():
    terms = {"rounds": 2000, "runs": 1, "history": True}
    for discount, defects in [(0.1, True), (0.95, False)]:
        match = rl.play(DILEMMA, "planner", "tit-for-tat", discount=discount, **terms)
        assert (match.actions[0, 1000:, 0].mean() > 0.5) == defects


def test_self_play_breaks_symmetry():
    assert (
        compute_mean_payoff([[[0, 1], [1, 0]]] * 2, "planner", "planner", rounds=1000, runs=8) > 0.8
    )
    assert (
        compute_mean_payoff("battle-of-the-sexes", "planner", "planner", rounds=1000, runs=8) > 1.8
    )


def test_model_predicts_several_opponents_from_a_middle_seat():
    payoffs = np.zeros((3, 2, 3, 2))
    for first, last in np.ndindex(2, 2):
        payoffs[1, first, first + last, last] = 1
    agents = "cycle", "planner", "cycle:actions=0,1,1"
    assert compute_mean_payoff(MatrixGame(*payoffs), *agents, rounds=3000, runs=1, seat=1) > 0.95


def test_play_is_invariant_to_action_order_and_payoff_units():
    original = rl.play(DILEMMA, "planner", "tit-for-tat:first=1", rounds=200, runs=1, history=True)
    transformed = MatrixGame(*(1000 * DILEMMA.payoffs[:, ::-1, ::-1] + 7))
    other = rl.play(transformed, "tit-for-tat:first=0", "planner", rounds=200, runs=1, history=True)
    np.testing.assert_array_equal(original.actions, 1 - other.actions[..., ::-1])


@settings(max_examples=10)
@given(seed=st.integers(0, 999), tremble=st.sampled_from([0, 0.1]))
def test_forecast_equals_bayesian_mixture_over_the_tree(seed, tremble):
    """The reference has depth 1, and keeps each node's likelihoods and not their ratio."""
    game, rounds = load(f"random:rows=2,columns=3,seed={seed}"), 25
    live = rl.LiveMatch(
        game, Planner(depth=1), "uniform", runs=1, seed=seed, tremble=tremble, history=True
    )
    live.advance(rounds)
    moves = live.match().actions[0].tolist()
    nodes = [(), (0,), (1,), *((a, b) for b in range(3) for a in range(2))]
    priors = dict(
        zip(nodes, model.create_constants(View(game, 0, 1), [1, 2, 6])["prior"], strict=True)
    )
    tremble_matrix = np.where(np.eye(3), 1 - tremble, tremble / 2)
    counts = {node: np.zeros(3) for node in nodes}
    stop, split = (
        dict.fromkeys(nodes, model.PRIOR_STOP_PROBABILITY),
        dict.fromkeys(nodes, 1 - model.PRIOR_STOP_PROBABILITY),
    )

    def compute_intention(node, t):
        weights = counts[node] + (1 + t / 20) ** 1.5 * priors[node]
        return weights / weights.sum()

    def compute_mixture(node, context, t):
        if node == context:
            return compute_intention(node, t) @ tremble_matrix
        child = compute_mixture(context[: len(node) + 1], context, t)
        return (stop[node] * compute_intention(node, t) @ tremble_matrix + split[node] * child) / (
            stop[node] + split[node]
        )

    for t, (_, other) in enumerate(moves):
        context = tuple(moves[t - 1]) if t else ()
        for node in (context[:level] for level in range(len(context) + 1)):
            if node != context:
                split[node] *= compute_mixture(context[: len(node) + 1], context, t)[other]
                stop[node] *= (compute_intention(node, t) @ tremble_matrix)[other]
            belief = compute_intention(node, t) * tremble_matrix[other]
            counts[node] += (1 + t / 20) ** 1.5 * belief / belief.sum()
    own, other = moves[-1]
    actual = live.state(0)["forecasts"][0, own + 2 * other]
    np.testing.assert_allclose(actual, compute_mixture((), (own, other), rounds), atol=1e-5)


@pytest.mark.parametrize(
    ("shape", "contexts"),
    [
        ((2, 2), 256),
        ((3, 3), 729),
        ((5, 5), 625),
        ((32, 32), 1024),
        ((101, 101), 101),
        ((102, 102), 1),
        ((1, 1), 1),
        ((2, 2000), 2),
    ],
)
def test_context_count_matches_the_stated_limit(shape, contexts):
    game = MatrixGame(np.random.default_rng(0).random(shape))
    memory = Planner().memory(View(game, 0, 10**12))
    assert len(memory["values"]) == contexts
    best = game.payoffs[0, :, 0].max()
    assert compute_mean_payoff(game, "planner", "fixed:strategy=0", rounds=100, runs=1) > 0.7 * best
