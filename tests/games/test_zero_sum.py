import itertools
import logging

import numpy as np
import pytest
from scipy.optimize import linprog

import regretlab as rl
from regretlab.games import MatrixGame, load
from regretlab.games.solve import certificates, search, zero_sum


def make_duel(rng, m, n):
    s, t = np.linspace(0, 1, m)[:, None], np.linspace(0, 1, n)
    return s - t + np.sign(t - s) * s * t


def make_duplicates(rng, m, n):
    return rng.normal(size=(5, 7))[np.ix_(rng.integers(0, 5, m), rng.integers(0, 7, n))]


GENERATORS = {
    "Gaussian": lambda rng, m, n: rng.normal(size=(m, n)),
    "binary": lambda rng, m, n: rng.integers(0, 2, (m, n)),
    "sparse": lambda rng, m, n: rng.normal(size=(m, n)) * (rng.random((m, n)) < 0.05),
    "low rank": lambda rng, m, n: rng.normal(size=(m, 2)) @ rng.normal(size=(2, n)),
    "copies": make_duplicates,
    "near copies": lambda rng, m, n: make_duplicates(rng, m, n) + 1e-8 * rng.normal(size=(m, n)),
    "outlier": lambda rng, m, n: (
        rng.normal(size=(m, n)) + 1e9 * np.outer(np.eye(1, m), np.eye(1, n))
    ),
    "twelve orders": lambda rng, m, n: rng.normal(size=(m, n)) * 10 ** rng.uniform(-6, 6, n),
    "offset": lambda rng, m, n: rng.integers(0, 100, (m, n)) + 1e12,
    "tiny": lambda rng, m, n: 1e-200 * rng.normal(size=(m, n)),
    "duel": make_duel,
    "constant": lambda rng, m, n: np.ones((m, n)),
}


@pytest.mark.parametrize(
    ("kind", "shape"),
    [("constant", (1, 1)), *itertools.product(GENERATORS, [(3, 9), (130, 160), (3000, 12)])],
)
def test_any_constant_sum_game_is_certified(kind, shape):
    game = MatrixGame(GENERATORS[kind](np.random.default_rng(0), *shape))
    profile = zero_sum.compute_optimal_strategies(game.payoffs[0])
    assert certificates.is_within_tolerance(game, profile)


def test_value_and_strategies_match_highs(monkeypatch):
    monkeypatch.setattr(search, "_run_lemke_howson", lambda *_: pytest.fail("fell back"))
    A = np.random.default_rng(1).uniform(1, 2, (150, 200))
    reference = linprog(-np.ones(200), A, np.ones(150))
    game = MatrixGame(A, 7 - A)
    ((x, y),) = game.equilibria()
    assert game.value == pytest.approx(-1 / reference.fun, abs=1e-9)
    assert y == pytest.approx(reference.x * game.value, abs=1e-8)
    assert np.array_equal(x > 0, reference.ineqlin.marginals < 0)


def test_subgame_grows_when_it_omits_a_best_response(monkeypatch):
    monkeypatch.setattr(zero_sum, "_estimate_subgame_cost", lambda masks: 0)
    monkeypatch.setattr(zero_sum, "_CHECK_INTERVAL", 1)
    game = load("blotto:soldiers=20,fields=3")
    assert certificates.is_within_tolerance(
        game, zero_sum.compute_optimal_strategies(game.payoffs[0])
    )


def test_self_play_matches_the_built_in_agent():
    A = load("random-zero-sum:rows=6,columns=9").payoffs[0]
    agent = "predictive-regret-matching-plus:feedback=strategy"
    match = rl.play(A, agent, agent, rounds=50, runs=1, alternate=True, checkpoints="all")
    play = zero_sum._SelfPlay(A / np.ptp(A))
    average = play.play_rounds(49)
    updated = np.average(match.strategy_path[0][0, 1:], axis=0, weights=np.arange(1, 50) ** 2)
    assert average[0] == pytest.approx(updated, abs=1e-4)
    assert play.strategies[1] == pytest.approx(match.last_strategy[1][0], abs=1e-4)


@pytest.mark.parametrize("scale", [1, 1e6])
def test_tol_stops_early_in_the_games_own_units(scale):
    game = MatrixGame(scale * load("random-zero-sum:rows=300").payoffs[0])
    for tol in (1e-2, 1e-3):
        actual = game.equilibria(tol=tol * scale)
        assert tol / 10 < game.nash_gap(actual[0]) / scale <= tol and not actual.complete
    assert game.nash_gap(game.equilibria(tol=1e-8 * scale)[0]) <= 1e-8 * scale


def test_a_long_solve_reports_progress(monkeypatch, caplog):
    monkeypatch.setattr(zero_sum, "_LOG_INTERVAL_SECONDS", 0)
    with caplog.at_level(logging.INFO, "regretlab"):
        load("random-zero-sum:rows=200").equilibria()[0]
    assert "16 rounds of self-play, gap" in caplog.text and "subgame of" in caplog.text


@pytest.mark.parametrize(
    "name, options, message",
    [
        ("chicken", {"tol": 0.1}, "two-player constant-sum"),
        ("rps", {"tol": 0}, "positive"),
        ("rps", {"tol": 0.1, "solver": "gambit"}, "default solver; got solver='gambit'"),
        ("rps", {"solver": "gambot"}, "did you mean 'gambit'"),
        ("random:rows=5,players=3", {"solver": "gambit"}, "too large"),
    ],
)
def test_invalid_options_raise(name, options, message):
    with pytest.raises(ValueError, match=message):
        load(name).equilibria(**options)
