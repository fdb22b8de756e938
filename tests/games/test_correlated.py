import math

import numpy as np
import pytest
from exact_solvers import build_constraints, compute_exact_range
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import entr, logsumexp, softmax

import regretlab as rl
from regretlab.games import MatrixGame, coarse_correlated_gap, correlated_gap, load, welfare
from regretlab.games.solve import correlated


def compute_max_entropy(G):
    """By L-BFGS-B on the dual, min over λ ≥ 0 of log Σ exp(−Gᵀλ)."""
    return minimize(
        lambda duals: (logsumexp(-duals @ G), -G @ softmax(-duals @ G)),
        np.zeros(len(G)),
        jac=True,
        bounds=[(0, None)] * len(G),
        tol=1e-14,
    ).fun


@pytest.mark.parametrize("coarse", [False, True])
@pytest.mark.parametrize(
    "name",
    ["chicken", "shapley", "random:rows=4,columns=5,seed=3", "random:rows=2,columns=3,players=3"],
)
def test_welfare_range_and_entropy_match_reference_solvers(name, coarse):
    game = load(name)
    G, total = build_constraints(game, coarse), game.payoffs.sum(axis=0).ravel()
    assert game.welfare_range(coarse) == pytest.approx(compute_exact_range(total, G), abs=1e-7)
    entropy = entr(game.correlated_equilibrium("entropy", coarse)).sum()
    assert entropy == pytest.approx(compute_max_entropy(G.astype(float)), abs=1e-6)


def test_chicken_matches_known_values():
    game = load("chicken")
    assert game.welfare_range() == pytest.approx((7.2, 10.5))
    assert game.correlated_equilibrium("-welfare") == pytest.approx(np.array([[0, 2], [2, 1]]) / 5)
    assert game.price_of_anarchy() == pytest.approx(12 / 7.2)
    assert welfare(game, [[[1, 0], [0, 1]], [[0, 5], [0, 0]]]) == pytest.approx([6, 9])


@given(st.lists(st.integers(1, 3), min_size=2, max_size=4), st.integers(0, 999), st.booleans())
def test_equilibria_have_zero_gap_and_nested_welfare_ranges(shape, seed, shifted):
    payoffs = np.random.default_rng(seed).integers(0, 4, (len(shape), *shape))
    game, unshifted = MatrixGame(*payoffs + 1e9 * shifted), MatrixGame(*payoffs)
    for objective in ("welfare", "-welfare", "entropy"):
        assert correlated_gap(game, game.correlated_equilibrium(objective)) < 1e-7
        assert coarse_correlated_gap(game, game.correlated_equilibrium(objective, True)) < 1e-7
    inner, outer = unshifted.welfare_range(), unshifted.welfare_range(coarse=True)
    assert (np.diff([outer[0], *inner, outer[1]]) > -1e-7).all()
    assert welfare(unshifted, game.correlated_equilibrium()) == pytest.approx(inner[1], abs=1e-7)


def test_entropy_objective_returns_a_unique_equilibrium_exactly():
    joint = load("prisoners-dilemma").correlated_equilibrium("entropy", coarse=True)
    assert joint.tolist() == [[0, 0], [0, 1]]


@pytest.mark.parametrize("shift, price", [(0, 3), (-1, math.inf), (-2, math.nan), (-5, 2)])
def test_the_price_of_anarchy_for_gains_and_for_costs(shift, price):
    game = MatrixGame(*load("prisoners-dilemma").payoffs + shift)
    assert game.price_of_anarchy() == pytest.approx(price, nan_ok=True)
    assert load("biased-rps").price_of_anarchy() == 1


def test_match_reports_welfare_and_welfare_range():
    match = rl.play("chicken", "swap", "swap", rounds=2000, runs=4, joint=True)
    measures = match.final_measures()
    assert measures["welfare"] == pytest.approx(welfare(match.game, match.counts[:, -1]).mean())
    assert measures["welfare_range"] == pytest.approx((7.2, 10.5))
    assert 7.2 < measures["welfare"] < 10.5


def test_uncertified_solution_raises(monkeypatch):
    monkeypatch.setattr(correlated, "_minimize_cost", lambda *_: [np.array([1.0, 0, 0, 0])])
    with pytest.raises(ValueError, match="certified"):
        load("chicken").correlated_equilibrium()


def test_invalid_objective_and_oversized_game_raise():
    with pytest.raises(ValueError, match="did you mean 'entropy'"):
        load("rps").correlated_equilibrium("entropi")
    with pytest.raises(ValueError, match="past the limit of 1,000,000"):
        load("random:rows=80").welfare_range()
