import json
from fractions import Fraction
from pathlib import Path

import nashpy
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize

from regretlab.games import MatrixGame, load
from regretlab.games.solve import regions, search, vertices

DATA = Path(__file__).parent / "data"
CASES = json.loads((DATA / "equilibria.json").read_text())
SIZES, SEEDS = st.integers(1, 5), st.integers(0, 10**6)


def assert_same_equilibria(actual, expected):
    actual, expected = (np.array([np.hstack(p) for p in side]) for side in (actual, expected))
    assert len(actual) == len(expected)
    assert abs(actual[:, None] - expected).max(axis=2).min(axis=0).max() < 1e-8


@pytest.fixture(params=["nashpy", "exact"])
def vertex_method(request, monkeypatch):
    if request.param == "exact":
        monkeypatch.setattr(vertices, "_find_float_vertices", lambda payoffs: None)


@pytest.mark.parametrize("name", CASES)
def test_degenerate_games_match_expected_equilibria(name, vertex_method):
    case = CASES[name]
    actual = MatrixGame(case["A"], case["B"]).equilibria()
    pure = [(x, y) for x in np.eye(4) for y in np.eye(4)]
    expected = case.get("extreme_equilibria", pure)
    assert actual.complete
    assert_same_equilibria(
        actual, [[[float(Fraction(p)) for p in x] for x in pair] for pair in expected]
    )


@settings(max_examples=100)
@given(SIZES, SIZES, SEEDS, st.sampled_from([2, 3, 1000]))
def test_nashpy_and_exact_arithmetic_agree_at_every_scale(rows, columns, seed, levels):
    payoffs = np.random.default_rng(seed).integers(0, levels, (2, rows, columns))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(vertices, "_find_float_vertices", lambda payoffs: None)
        exact = MatrixGame(*payoffs).equilibria()
        assert_same_equilibria(MatrixGame(*payoffs / 3).equilibria(), exact)
    for transformed in (payoffs, payoffs * 1e-12, payoffs * 1e12, payoffs + 1e9):
        actual = MatrixGame(*transformed).equilibria()
        assert actual.complete
        assert_same_equilibria(actual, exact)


@given(SIZES, SIZES, SEEDS)
def test_equilibrium_count_is_odd_for_wide_payoff_ranges(rows, columns, seed):
    payoffs = 10 ** np.random.default_rng(seed).uniform(-6, 6, (2, rows, columns))
    actual = MatrixGame(*payoffs).equilibria()
    assert actual.complete
    assert len(actual) % 2 == 1


def test_coordination_has_one_equilibrium_for_each_support():
    weights = np.array([1e-6, 1, 3, 1e6])
    supports = np.array(list(np.ndindex(2, 2, 2, 2))[1:]) / weights
    expected = [(x / x.sum(),) * 2 for x in supports]
    assert_same_equilibria(MatrixGame(np.diag(weights), np.diag(weights)).equilibria(), expected)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@given(SEEDS)
def test_includes_all_equilibria_of_support_enumeration(seed):
    game = load(f"random:rows=3,columns=4,seed={seed}")
    assert len(game.equilibria()) % 2 == 1
    for profile in nashpy.Game(*game.payoffs).support_enumeration():
        assert game.distance_to_equilibrium(profile) < 1e-9


def test_distance_includes_continua():
    game = MatrixGame(CASES["segment"]["A"], CASES["segment"]["B"])
    x = [[0.1, 0.9], [0.1, 0.9], [1, 0], [np.nan, np.nan]]
    y = [[1, 0], [0.5, 0.5], [1, 0], [1, 0]]
    assert game.equilibria().continuum
    expected = np.sqrt(2) * np.array([0, 0.5, 5 / 7, np.nan])
    assert game.distance_to_equilibrium([x, y]) == pytest.approx(expected, nan_ok=True)


def test_distance_excludes_mixtures_of_isolated_equilibria():
    assert load("stag-hunt").distance_to_equilibrium([[0.25, 0.75]] * 2) == pytest.approx(0.5)


@given(st.integers(2, 4), SEEDS)
def test_distance_is_zero_exactly_where_the_gap_is(size, seed):
    game = MatrixGame(*np.random.default_rng(seed).integers(0, 2, (2, size, size)))
    X, Y = (np.array(side) for side in zip(*game.equilibria(), strict=True))
    between = [(0.3 * Z[:, None] + 0.7 * Z) for Z in (X, Y)]
    assert np.array_equal(
        game.distance_to_equilibrium(between) < 1e-7, game.nash_gap(between) < 1e-9
    )


@given(st.integers(1, 9), SEEDS)
def test_distance_to_a_hull_agrees_with_a_general_optimiser(count, seed):
    rng = np.random.default_rng(seed)
    hull_vertices, x = rng.dirichlet(np.ones(5), count), rng.dirichlet(np.ones(5) / 2, 3)
    for point, actual in zip(
        x, regions.compute_distances([x], hull_vertices, [(hull_vertices,)]), strict=True
    ):
        best = minimize(
            lambda w, point=point: np.square(w @ hull_vertices - point).sum(),
            np.ones(count) / count,
            bounds=[(0, 1)] * count,
            constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
            tol=1e-14,
        )
        assert actual**2 == pytest.approx(best.fun, abs=1e-8)


def test_no_distance_is_set_past_max_regions(monkeypatch):
    monkeypatch.setattr(regions, "MAX_REGIONS", 1)
    game = load("first-price-auction")
    assert game.equilibria().complete
    assert "continua" in game.equilibria().no_distance


@pytest.mark.parametrize(
    "name",
    [
        "random:rows=13",
        "random:rows=100,seed=2",
        "random-zero-sum:rows=330",
        "random-zero-sum:rows=2,columns=20000",
        "blotto",
        "random:rows=3,players=4",
        "random:rows=10,players=3,seed=1",
    ],
)
def test_a_large_game_gets_a_certified_equilibrium_and_no_distance(name):
    game = load(name)
    actual = game.equilibria()
    assert actual and not actual.complete and actual.no_distance
    assert all(game.nash_gap(profile) < 1e-8 for profile in actual)
    assert np.isnan(game.distance_to_equilibrium(actual[0]))


def test_double_oracle_solves_game_past_the_tableau_limit():
    A = load("random-zero-sum:rows=3,columns=20000").payoffs[0]
    game = MatrixGame(A, -2 * A)
    assert game.nash_gap(game.equilibria()[0]) < 1e-8


def test_a_large_zero_sum_game_is_complete_only_if_its_equilibrium_is_unique():
    A = load("random-zero-sum:rows=30").payoffs[0]
    actual = MatrixGame(A).equilibria()
    assert actual.complete
    assert not MatrixGame(np.vstack([A, A[actual[0][0].argmax()]])).equilibria().complete


def test_dominance_solves_a_game_of_many_players():
    actual = load("public-goods:players=6").equilibria()
    assert actual.complete
    assert_same_equilibria(actual, [[[1, 0]] * 6])


def test_three_players_get_the_pure_equilibria_and_a_mixed_one():
    assert_same_equilibria(load("jordan").equilibria(), [[[0.5, 0.5]] * 3])
    *pure, mixed = load("congestion").equilibria()
    assert [[x.argmax() for x in p] for p in pure] == [[0, 0, 1], [0, 1, 0], [1, 0, 0]]
    assert min(x.max() for x in mixed) < 1


def test_negligible_probabilities_are_pruned():
    (profile,) = load("blotto:soldiers=20,fields=3").equilibria()
    assert min(x[x > 0].min() for x in profile) > 1e-6


def test_pure_equilibrium_count_is_capped():
    actual = load("congestion:players=17").equilibria()
    assert 100 < len(actual) <= 2000 // 17 + 1
    assert {sum(x[0] for x in profile) for profile in actual[:100]} <= {11, 12}


def test_uncertified_minimax_solution_is_discarded(monkeypatch):
    non_equilibrium = (np.ones(21) / 21,) * 2
    monkeypatch.setattr(search, "solve_minimax_program", lambda game: non_equilibrium)
    game = load("blotto")
    assert game.nash_gap(non_equilibrium) > 0.1
    assert game.nash_gap(game.equilibria()[0]) < 1e-8


def test_outlier_payoff_does_not_mask_a_profitable_deviation():
    actual = load(DATA / "jackpot.nfg").equilibria()
    pure = [[x.argmax() for x in p] for p in actual if min(x.max() for x in p) == 1]
    assert pure == [[0, 0, 0], [1, 1, 1]]
    for mixed in actual[2:]:
        assert [x[1] for x in mixed] == pytest.approx([1.5e-15**0.5] * 3, rel=1e-5, abs=0)
