import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from regretlab.games import (
    History,
    MatrixGame,
    coarse_correlated_gap,
    correlated_gap,
    growth_exponent,
    load,
    swap_regret,
)

SHAPES = st.lists(st.integers(1, 3), min_size=2, max_size=3)


@given(SHAPES, st.integers(0, 6), st.integers(0, 999), st.sampled_from([0, 1e9]))
def test_every_regret_agrees_with_brute_force(shape, rounds, seed, shift):
    rng = np.random.default_rng(seed)
    payoffs = rng.integers(-9, 9, (len(shape), *shape))
    played = rng.integers(0, shape, (rounds, len(shape)))
    history = History(MatrixGame(*payoffs + shift), played)
    for i, m in enumerate(shape):

        def compute_total(own, i=i):
            return sum(
                payoffs[i][(*p[:i], a, *p[i + 1 :])] for a, p in zip(own, played, strict=True)
            )

        realized = compute_total(played[:, i])
        assert history.utility(i) == realized + rounds * shift
        assert history.action_regrets(i).tolist() == [
            compute_total([a] * rounds) - realized for a in range(m)
        ]
        swaps = itertools.product(range(m), repeat=m)
        best = max(compute_total([swap[a] for a in played[:, i]]) for swap in swaps)
        assert history.swap_regret(i) == best - realized
        paths = [
            (np.count_nonzero(np.diff(path)), compute_total(path))
            for path in itertools.product(range(m), repeat=rounds)
        ]
        for k in (0, 1, 2, 10**12):
            assert history.switching_regret(i, k) == max(u for n, u in paths if n <= k) - realized


def test_regret_can_be_negative():
    history = History("matching-pennies", [("heads", "heads"), ("tails", "tails")])
    assert (history.regret(0), history.regret_rate(0)) == (-2, -1)
    assert history.joint().tolist() == [[0.5, 0], [0, 0.5]]


def test_regret_is_invariant_to_a_large_payoff_offset():
    A = load("rps").payoffs[0] / 8
    played = np.random.default_rng(0).integers(0, 3, (10**6, 2))
    assert History(A + 1e9, played).regret(1) == History(A, played).regret(1)


def test_history_supports_append_and_slicing():
    history = History("rps")
    assert (len(history), history.regret_rate(0)) == (0, 0)
    for t in range(40):
        history.append((t % 3, "paper"))
    assert (len(history), history[-1], list(history[1:3])) == (40, (0, 1), [(1, 1), (2, 1)])
    np.asarray(history)[:] = 2
    assert history[0] == (0, 1)
    assert list(History("rps", np.array([["rock", "paper"]]))) == [(0, 1)]


@pytest.mark.parametrize(
    ("rounds", "message"),
    [
        ([(0, 0), (-1, 0)], "round 2: player 0's action"),
        (np.array([[0, 0], [0, 3]]), "round 2: player 1's action"),
        (np.array([[0.5, 0]]), "whole number"),
        (np.array([[np.nan, 0]]), "whole number"),
        ([("rok", 0)], "did you mean 'rock'"),
        ([0, 1], "one action for each"),
        (np.zeros((2, 5), dtype=int), "one action for each"),
        (3, "list of joint actions"),
    ],
)
def test_invalid_actions_are_refused(rounds, message):
    with pytest.raises(ValueError, match=message):
        History("rps", rounds)


def test_the_traffic_light_is_a_correlated_equilibrium_of_chicken():
    game = load("chicken")
    joints = [[[1, 1], [1, 0]], [[0, 0], [0, 1]]]
    assert correlated_gap(game, joints).tolist() == [0, 4]


def test_a_coarse_correlated_equilibrium_need_not_be_correlated():
    game, no_ties = load("rps"), 1 - np.eye(3)
    assert coarse_correlated_gap(game, no_ties) == pytest.approx(0)
    assert correlated_gap(game, no_ties) == pytest.approx(1)


def test_the_coarse_gap_of_independent_play_is_the_nash_gap():
    game = load("random:rows=2,columns=3,players=3")
    batch = [np.random.default_rng(i).dirichlet(np.ones(m), 5) for i, m in enumerate(game.shape)]
    joint = np.einsum("na,nb,nc->nabc", *batch)
    assert coarse_correlated_gap(game, joint) == pytest.approx(game.nash_gap(batch))
    assert swap_regret(game, joint, 1) == pytest.approx([swap_regret(game, j, 1) for j in joint])


@pytest.mark.parametrize("joint", [np.ones((3, 2)), -np.ones((3, 3)), np.zeros((3, 3))])
def test_invalid_joint_play_is_refused(joint):
    with pytest.raises(ValueError, match=r"^joint('s shape)? must .*; got"):
        correlated_gap(load("rps"), joint)


def test_growth_exponent_fits_the_last_decade():
    t = np.geomspace(1, 10**4, 30)
    curves = [3 * t**0.5, np.where(t < 900, -1, t), -t]
    assert growth_exponent(t, curves) == pytest.approx([0.5, 1, np.nan], nan_ok=True)
    assert np.isnan(growth_exponent([5], [1]))
    with pytest.raises(ValueError, match="increasing"):
        growth_exponent([2, 1], [1, 1])


def test_player_accepts_an_integral_float():
    history = History("rps", [(0, 0), (1, 1), (0, 0)])
    assert history.switching_regret(np.float64(1), 2) == 3
    assert history.game.view(np.float64(1)).tolist() == [[0, -1, 1], [1, 0, -1], [-1, 1, 0]]
