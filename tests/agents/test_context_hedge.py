"""context-hedge: its bound, its predictions and strategies against a reference, and its payoff."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

import regretlab as rl
from regretlab.agents import View
from regretlab.agents.learners import context_hedge as params
from regretlab.agents.learners.context_predictors import (
    COUNT_DECAY_FACTORS,
    PAYOFF_DECAY_FACTORS,
    WINDOW,
    create_constants,
)
from regretlab.engine.batches.match_spec import MatchSpec
from regretlab.engine.batches.run_batch import compute_run_bytes
from regretlab.engine.terms import Terms
from regretlab.games import MatrixGame, load

SHAPES = st.lists(st.integers(1, 5), min_size=2, max_size=3)


def create_random_game(shape, seed, levels):
    return MatrixGame(*np.random.default_rng(seed).integers(levels, size=(len(shape), *shape)))


def play_recording_all_rounds(game, *agents, rounds, runs=1):
    return rl.play(game, *agents, rounds=rounds, runs=runs, checkpoints="all", history=True)


def create_matching_game(actions):
    return MatrixGame(np.eye(actions))


@given(SHAPES, st.integers(0, 999), st.sampled_from([2, 3, 1000]), st.floats(0.5, 3), st.data())
def test_bound_holds_in_every_round_against_the_adversary(shape, seed, levels, budget, data):
    seat = data.draw(st.integers(0, len(shape) - 1))
    agents = ["adversary"] * len(shape)
    agents[seat] = f"context-hedge:budget={budget}"
    match = play_recording_all_rounds(
        create_random_game(shape, seed, levels), *agents, rounds=600, runs=2
    )
    assert (match.expected_regret[seat] <= match.bound[seat]).all()


def test_bound_requires_the_hedge_fallback():
    guarded = rl.play("biased-rps", "context-hedge", "adversary", rounds=10_000, runs=1)
    unguarded = rl.play(
        "biased-rps", "context-hedge:budget=1e6", "adversary", rounds=10_000, runs=1
    )
    assert (
        guarded.expected_regret[0, 0, -1]
        <= guarded.bound[0, -1]
        < unguarded.expected_regret[0, 0, -1]
    )


def test_strategy_equals_hedge_exactly_when_over_budget():
    match = play_recording_all_rounds("biased-rps", "context-hedge", "adversary", rounds=1000)
    span, t = match.game.ranges[0], np.arange(1, 1000)
    is_over_budget = match.expected_regret[0, 0, :-1] > span * np.sqrt(t * np.log(3))
    totals = match.game.payoffs[0].T[match.actions[0, :-1, 1]].cumsum(axis=0) / span
    weights = np.exp(2 * np.sqrt(np.log(3) / (t + 1))[:, None] * totals)
    hedge = weights / weights.sum(axis=1, keepdims=True)
    assert 50 < is_over_budget.sum() < 990
    assert np.array_equal(
        np.isclose(match.strategy_path[0][0, 1:], hedge).all(axis=1), is_over_budget
    )


def find_unique_argmax(values, offset, tie_value):
    order = np.argsort(-values)
    is_unique = len(values) == 1 or values[order[0]] - values[order[1]] > 1e-9
    return offset + order[0] if is_unique else tie_value


def compute_reference_predictions(game, history):
    """The predictions after `history`, recomputed from the full history."""
    m, k = game.shape
    own_payoffs, other_payoffs = ((u - u.min()) / np.ptp(u) for u in game.payoffs)
    streams = [[a for a, _ in history], [b for _, b in history], history]

    def predict_from_context(stream, length):
        padded = [(0, 0) if stream is history else 0] * length + stream
        occurrences = [
            t for t in range(1, len(history)) if padded[t : t + length] == stream[-length:]
        ]
        if length and not occurrences:
            return predict_from_context(stream, length - 1)
        rounds = [history[t] for t in occurrences] if length else history
        counts = [np.r_[np.eye(m)[a], np.eye(k)[b]] for a, b in rounds]
        payoffs = [np.r_[own_payoffs[:, b], other_payoffs[a]] for a, b in rounds]
        moves = []
        for rows, decays, signs in (
            (counts, COUNT_DECAY_FACTORS, [1]),
            (payoffs, PAYOFF_DECAY_FACTORS, [1, -1]),
        ):
            for decay in decays:
                sums = decay ** np.arange(len(rows))[::-1] @ np.array(rows)
                for sign in signs:
                    moves += [
                        find_unique_argmax(sign * sums[:m], 0, m + k),
                        find_unique_argmax(sign * sums[m:], m, m + k),
                    ]
        return moves

    def compute_match_length(stream, lag):
        same = [a == b for a, b in zip(stream[::-1], stream[-lag - 1 :: -1], strict=False)]
        return [*same, False].index(False)

    moves = predict_from_context(history, 0)
    moves += [
        g
        for stream in streams
        for length in (1, 2, 3)
        for g in predict_from_context(stream, length)
    ]
    differences = np.diff([(0, 0), *history], axis=0) % (m, k)
    difference_stream = list(map(tuple, differences))
    for stream in (*streams, difference_stream):
        lags = range(1, min(len(history), WINDOW))
        lag = max(lags, key=lambda lag: compute_match_length(stream, lag), default=1)
        own, other = (
            (history[-1] + differences[-lag]) % (m, k)
            if stream is difference_stream
            else history[-lag]
        )
        moves += [own, m + other] if compute_match_length(stream, lag) else [m + k] * 2
    return moves


@pytest.mark.parametrize(
    ("game", "rounds"),
    [("rps", 30), ("rps", 1500), ("random:rows=2,columns=4", 200), ("random:rows=5", 60)],
)
def test_predictions_match_reference(game, rounds):
    game, agents = load(game), ["context-hedge", "uniform"]
    live = rl.LiveMatch(game, *agents, rounds=rounds + 1, runs=3, history=True).advance(rounds)
    for played, predictions in zip(live.match().actions, live.state(0)["predictions"], strict=True):
        assert predictions.tolist() == compute_reference_predictions(
            game, list(map(tuple, played.tolist()))
        )


def select_maxima(values):
    is_max = values >= values.max() - 1e-9
    return is_max / is_max.sum()


def iterate_reference_strategies(game, history):
    """The mixture y after each round, computed from the equations in `ContextHedge`'s docstring."""
    view = View(game, 0, len(history))
    (m, k), tables = game.shape, create_constants(view)
    votes = list(zip(params.VOTE_DECAYS, params.VOTE_STEPS, strict=True))
    scores, log_weights, squared_error = [0.0] * len(votes), 0.0, params.MIN_SQUARED_ERROR
    advice, forecast, belief = m, k, np.zeros(k)
    proposals, proposal_scores = np.full((len(votes) + 2, m), 1 / m), 0.0
    for t, (_, other) in enumerate(history, 1):
        gains = view.scaled[:, other] - view.scaled[:, other].mean()
        errors = belief - np.eye(k)[other]
        proposal_scores = params.MIXTURE_DECAY * proposal_scores + proposals @ gains
        squared_error = params.ERROR_DECAY * squared_error + errors @ errors
        step = params.REGRESSION_STEP / squared_error**params.ERROR_EXPONENT
        log_weights = params.REGRESSION_DECAY * log_weights - step * np.append(errors, 0)[forecast]
        expert_gains = np.append(gains, 0)[advice]
        moves = compute_reference_predictions(game, history[:t])
        advice, forecast = tables["advice"][moves].ravel(), tables["forecast"][moves].ravel()
        zeros = np.zeros(len(advice))
        for vote, (decay, rate) in enumerate(votes):
            scores[vote] = decay * scores[vote] + rate * expert_gains + zeros
            proposals[vote] = select_maxima(np.bincount(advice, softmax(scores[vote]), m)[:m])
        weights = params.INITIAL_WEIGHT * np.exp(log_weights + zeros)
        belief = softmax(np.bincount(forecast, weights, k)[:k])
        proposals[-2] = select_maxima(view.scaled @ belief)
        y = (softmax(params.MIXTURE_STEP * proposal_scores) @ proposals) ** params.MIXTURE_EXPONENT
        yield y / y.sum()


@pytest.mark.parametrize("game", ["rps", "random:rows=4,columns=2"])
def test_strategies_within_budget_match_reference(game):
    match = play_recording_all_rounds(game, "context-hedge:budget=1e6", "memory-one", rounds=80)
    history = list(map(tuple, match.actions[0, :-1].tolist()))
    expected = list(iterate_reference_strategies(match.game, history))
    np.testing.assert_allclose(match.strategy_path[0][0, 1:], expected, atol=1e-9)


def test_slot_count_does_not_affect_play():
    short, long = (
        rl.play("random:rows=6", "context-hedge", "uniform", rounds=rounds, runs=2, history=True)
        for rounds in (50, 2000)
    )
    assert np.array_equal(short.actions, long.actions[:, :50])


def test_experts_follow_iterated_best_responses():
    tables = create_constants(View(load("rps"), 0, 10))
    rock, paper, scissors = range(3)
    other_rock = 3 + rock
    assert tables["forecast"][other_rock].tolist() == [rock, scissors, paper]
    assert tables["advice"][other_rock].tolist() == [paper, rock, scissors]
    assert tables["forecast"][rock].tolist() == [paper, rock, scissors]


def create_patterned_opponent(kind, actions):
    loop = np.random.default_rng(1).permutation(np.arange(40) % actions)

    def choose_strategy(history):
        if kind == "long loop":
            return np.eye(actions)[loop[len(history) % 40]]
        own, other = history[-1] if history else (0, 0)
        if kind == "noisy cycle":
            return 0.8 * np.eye(actions)[(own + 1) % actions] + 0.2 / actions
        return np.eye(actions)[(other + 1) % actions]

    return choose_strategy


@pytest.mark.parametrize("actions", [2, 5, 10])
@pytest.mark.parametrize("kind", ["long loop", "noisy cycle", "reactive"])
def test_payoff_exceeds_hedge_against_patterns(kind, actions):
    payoff, hedge = (
        rl.play(
            create_matching_game(actions),
            agent,
            create_patterned_opponent(kind, actions),
            rounds=1000,
            runs=2,
        )
        .payoff[0, :, -1]
        .mean()
        for agent in ("context-hedge", "hedge")
    )
    assert payoff > max(0.75, hedge + 0.3)


def test_predicts_joint_action_of_two_opponents():
    payoffs = np.zeros((3, 2, 4, 2))
    for first, last in np.ndindex(2, 2):
        payoffs[1, first, 2 * first + last, last] = 1
    others = "cycle:actions=0,1,1", "cycle:actions=0,0,1,0,1"
    match = rl.play(MatrixGame(*payoffs), others[0], "context-hedge", others[1], rounds=500, runs=2)
    assert match.payoff[1, :, -1].min() > 0.9


@given(SHAPES, st.integers(0, 999), st.sampled_from([2, 4, 8, 1000]))
def test_play_is_invariant_to_payoff_units(shape, seed, levels):
    integers = create_random_game(shape, seed, levels).payoffs
    agents = ["context-hedge", "context-hedge", "uniform"][: len(shape)]
    original, scaled = (
        rl.play(MatrixGame(*payoffs), *agents, rounds=300, runs=1, history=True).actions
        for payoffs in (integers / 7, 1000 * (integers / 7) + 7)
    )
    assert np.array_equal(original, scaled)


@pytest.mark.parametrize("game", ["rps", "random:rows=100", "random:rows=6,players=4"])
def test_memory_is_bounded_in_the_horizon(game):
    game = load(game)
    short, long = (
        compute_run_bytes(
            MatchSpec(game, ["context-hedge"] * game.players, Terms(rounds)).variants[0][0]
        )
        for rounds in (10**5, 10**12)
    )
    assert short == long < 20 * 2**20


def test_learns_when_contexts_outnumber_slots():
    match = rl.play(
        create_matching_game(300), "context-hedge", "cycle", rounds=1500, runs=1, seed=0
    )
    assert match.payoff[0, 0, -1] > 0.7


@pytest.mark.parametrize("noise", [0.1, 1e100])
def test_strategy_stays_valid_with_noise(noise):
    match = rl.play("rps", "context-hedge", "cycle", rounds=500, runs=2, noise=noise)
    assert match.strategy_path[0].sum(axis=-1) == pytest.approx(1)
