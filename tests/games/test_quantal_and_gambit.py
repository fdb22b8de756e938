from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.special import expit, softmax

from regretlab.games import MatrixGame, load
from regretlab.games.solve import quantal


@pytest.mark.parametrize("size", ["rows=2", "rows=10", "rows=3,players=3", "rows=2,players=5"])
def test_quantal_response_agrees_with_gambit(size):
    gambit = pytest.importorskip("pygambit")
    for seed in range(8):
        game = load(f"random:{size},seed={seed}")
        reference = gambit.StrategicGame.from_arrays(*game.payoffs)
        for precision in (0.5, 5, 100):
            (point,) = gambit.qre.logit_solve_lambda(reference, precision)
            expected = [p for strategy in point.profile for _, p in strategy]
            assert np.hstack(game.quantal_response(precision)) == pytest.approx(expected, abs=1e-6)


@given(st.integers(1, 6), st.integers(1, 6), st.integers(0, 999), st.floats(0, 1e4))
def test_each_strategy_is_the_logit_response_to_the_other(rows, columns, seed, precision):
    A, B = np.random.default_rng(seed).integers(0, 4, (2, rows, columns))
    x, y = MatrixGame(A + 1e9, B).quantal_response(precision)
    assert x == pytest.approx(softmax(precision * A @ y), abs=2e-9)
    assert y == pytest.approx(softmax(precision * x @ B), abs=2e-9)


@pytest.mark.parametrize("precision", [0, 1, 30, 1e5])
def test_a_symmetric_game_keeps_the_symmetric_branch(precision):
    swerves = brentq(lambda p: p - expit(precision * (2 - 3 * p)), 0, 1, xtol=1e-14)
    x, y = load("chicken").quantal_response(precision)
    assert [x[0], y[0]] == pytest.approx([swerves] * 2, abs=1e-9)


def test_high_precision_selects_the_risk_dominant_equilibrium():
    A = np.array([[4, 0], [2.001, 2]])
    assert MatrixGame(A, A.T).quantal_response(100)[0] == pytest.approx([0, 1], abs=1e-9)


def test_invalid_or_unreachable_precision_raises(monkeypatch):
    for precision in (-1, 1e7, np.nan):
        with pytest.raises(ValueError, match="precision must be"):
            load("rps").quantal_response(precision)
    with pytest.raises(ValueError, match="limit of 2,000"):
        load("random:rows=2,columns=2000").quantal_response(1)
    monkeypatch.setattr(quantal, "_MAX_STEPS", 2)
    with pytest.raises(ValueError, match="traced only to a precision of"):
        load("biased-rps").quantal_response(100)


def test_gambit_finds_all_nine_equilibria():
    pytest.importorskip("pygambit")
    actual = load(Path(__file__).parent / "data" / "nine-equilibria.nfg").equilibria(
        solver="gambit"
    )
    low, high = (1 - 5**-0.5) / 2, (1 + 5**-0.5) / 2
    expected = [*np.eye(3)[::-1], [1] * 3, *(0.4 - 0.4 * np.eye(3)), [low] * 3, [high] * 3]
    np.testing.assert_allclose([[x[1] for x in p] for p in actual], expected, atol=1e-9)


def test_gambit_matches_vertex_enumeration():
    pytest.importorskip("pygambit")
    game = MatrixGame(*load("random:rows=4").payoffs + 2 * np.eye(4))
    reference = game.equilibria(solver="gambit")
    assert len(reference) == len(game.equilibria()) > 1
    assert all(game.distance_to_equilibrium(profile) < 1e-9 for profile in reference)
