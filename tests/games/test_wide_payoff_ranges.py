"""Beside a few huge payoffs, each solver agrees with exact arithmetic or refuses the game."""

import numpy as np
import pytest
from exact_solvers import build_constraints, compute_exact_range, solve_zero_sum_exactly

import regretlab as rl
from regretlab.convex.conic import ConicConstraints
from regretlab.games import MatrixGame, correlated_gap, nash_average
from regretlab.games.populations.symmetry import is_symmetric
from regretlab.games.solve.certificates import CertificationError

HUGE_LOSS = [[0, -1, 2, -1e12], [1, 0, -1, 1], [-2, 1, 0, 1], [1e12, -1, -1, 0]]
EXPONENTS = [6, 9, 12, 15]


def generate_payoffs(shape, exponent, count):
    """Arrays of integers below 1,000, with up to three entries of order 10**exponent."""
    for seed in range(count):
        rng = np.random.default_rng([seed, exponent])
        payoffs = rng.integers(-999, 1000, shape).astype(float)
        for _ in range(rng.integers(1, 4)):
            magnitude = rng.integers(1, 10) * 10.0**exponent
            payoffs.flat[rng.integers(payoffs.size)] = rng.choice([-1, 1]) * magnitude
        yield payoffs


def collect_solutions(solver, games):
    """Each game that `solver` does not refuse, with its solution."""
    solutions = []
    for game in games:
        try:
            solutions.append((game, solver(game)))
        except CertificationError as error:
            assert game.ranges.max() > 1e8 and "orders of magnitude" in str(error)
    assert solutions
    return solutions


def test_nash_average_beside_a_huge_loss():
    shares, scores = nash_average(HUGE_LOSS)
    assert shares == pytest.approx([1e-12, 0, 1, 2e-12], rel=1e-9, abs=0)
    assert scores == pytest.approx([0, -1, 0, 0])


@pytest.mark.parametrize("exponent", EXPONENTS)
@pytest.mark.parametrize(("size", "count"), [(4, 15), (14, 8)])
def test_nash_average_matches_exact_solution(size, count, exponent):
    uppers = (np.triu(A, 1) for A in generate_payoffs((size, size), exponent, count))
    games = [MatrixGame(upper - upper.T) for upper in uppers]
    for game, (shares, _) in collect_solutions(nash_average, games):
        assert shares == pytest.approx(solve_zero_sum_exactly(game.payoffs[0])[0], abs=1e-4)


@pytest.mark.parametrize("exponent", EXPONENTS)
@pytest.mark.parametrize("size", [4, 14])
def test_nash_equilibrium_and_value_match_exact_solution(size, exponent):
    for A in generate_payoffs((size, size), exponent, 5):
        strategy, value = solve_zero_sum_exactly(A)
        assert MatrixGame(A).value == pytest.approx(value, rel=1e-5, abs=1e-3)
        for game in (MatrixGame(A), MatrixGame(A, -2 * A)):
            assert game.equilibria()[0][1] == pytest.approx(strategy, abs=1e-4)


@pytest.mark.parametrize("exponent", EXPONENTS)
def test_correlated_equilibria_match_exact_solution(exponent):
    games = [MatrixGame(*payoffs) for payoffs in generate_payoffs((2, 3, 3), exponent, 20)]
    for game, actual in collect_solutions(MatrixGame.welfare_range, games):
        total, G = game.payoffs.sum(axis=0).ravel(), build_constraints(game, coarse=False)
        assert actual == pytest.approx(compute_exact_range(total, G), rel=1e-4, abs=0.1)
    for game, joint in collect_solutions(
        lambda game: game.correlated_equilibrium("entropy"), games
    ):
        assert correlated_gap(game, joint) < 0.01 + 1e-9 * (abs(game.payoffs) * joint).sum()


def test_huge_payoff_hides_neither_asymmetry_nor_a_small_value():
    A = np.array([[1e13, 1], [2, 3]])
    assert is_symmetric(MatrixGame(A, A.T)) and not is_symmetric(MatrixGame(A, A))
    assert MatrixGame([[0.001, 1e12], [0, 0]]).value == 0.001


def test_solution_that_misses_the_conic_tolerance_is_refused(monkeypatch):
    def raise_error(*arguments, **keywords):
        raise ValueError("the conic solver stalled")

    monkeypatch.setattr(ConicConstraints, "solve_program", raise_error)
    with pytest.raises(CertificationError):
        rl.games.load("chicken").correlated_equilibrium("entropy")
    with pytest.raises(CertificationError):
        nash_average([[0, 0, 1], [0, 0, 2], [-1, -2, 0]])


def test_match_reports_nan_for_a_welfare_range_that_is_refused(monkeypatch):
    monkeypatch.setattr("regretlab.games.solve.correlated._minimize_cost", lambda *_: [])
    measures = rl.play("chicken", "hedge", "hedge", rounds=5, runs=1).final_measures()
    assert np.isnan([*measures["welfare_range"], measures["price_of_anarchy"]]).all()
