"""Populations against OpenSpiel, nashpy, simulation and exact arithmetic."""

import itertools
import math
from decimal import MAX_EMAX, MIN_EMIN, Decimal, localcontext

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from regretlab.games import (
    MatrixGame,
    alpha_rank,
    fixation,
    load,
    nash_average,
    replicator,
    simplex_grid,
)
from regretlab.games.populations.symmetry import is_symmetric

SEEDS = st.integers(0, 10**6)
GOODS = "public-goods:players=3,levels=3"


def make_symmetric_game(A):
    return load(np.asarray(A, dtype=float), payoffs="symmetric")


def make_three_player_game(seed, m=3):
    u = np.random.default_rng(seed).random((m, m, m))
    u += u.swapaxes(1, 2)
    return MatrixGame(u, u.swapaxes(0, 1), u.swapaxes(0, 2))


def test_symmetry_is_read_from_the_payoffs():
    wins = np.array([[0.5, 0.7, 0.1], [0.3, 0.5, 0.6], [0.9, 0.4, 0.5]])
    assert all(
        is_symmetric(load(game))
        for game in ("rps", "bertrand", GOODS, wins, make_three_player_game(0))
    )
    u = np.random.default_rng(0).random((2, 2, 2))
    asymmetric = MatrixGame(u, u.swapaxes(0, 1), u.swapaxes(0, 2))  # u[a, b, c] != u[a, c, b]
    for game in ("matching-pennies", "jordan", "random:rows=2,columns=3", asymmetric):
        assert not is_symmetric(load(game))


@pytest.mark.parametrize("settings", [{}, {"alpha": 0.3}, {"alpha": 0.5, "local": False}])
@pytest.mark.parametrize("shape", [(21,), (3, 4), (2, 3, 2)])
@pytest.mark.filterwarnings("ignore:overflow")
def test_alpha_rank_agrees_with_open_spiel(shape, settings):
    alpharank = pytest.importorskip("open_spiel.python.egt.alpharank")
    rng = np.random.default_rng(2)
    tables = [rng.random(shape * (2 if len(shape) == 1 else 1)) for _ in shape]
    game = make_symmetric_game(tables[0]) if len(shape) == 1 else MatrixGame(*tables)
    options = {k.replace("local", "use_local_selection_model"): v for k, v in settings.items()}
    reference = alpharank.compute(tables, **options)[2]
    assert alpha_rank(game, **settings) == pytest.approx(reference.reshape(shape), abs=1e-9)


def compute_tree_distribution(game, alpha, size):
    """The Markov chain tree theorem, in decimal arithmetic with the maximum exponent range."""
    states = list(np.ndindex(game.shape))
    transitions = {state: {} for state in states}
    with localcontext(prec=40, Emax=MAX_EMAX, Emin=MIN_EMIN):
        for state, (i, u) in itertools.product(states, enumerate(game.payoffs)):
            for a in set(range(game.shape[i])) - {state[i]}:
                new = (*state[:i], a, *state[i + 1 :])
                ratio = (Decimal(alpha) * (Decimal(u[state]) - Decimal(u[new]))).exp()
                transitions[state][new] = 1 / sum(ratio**j for j in range(size))
        weights = dict.fromkeys(states, 0)
        for root in states:
            rest = [state for state in states if state != root]
            for targets in itertools.product(*(transitions[state] for state in rest)):
                tree, ends = dict(zip(rest, targets, strict=True)), set(rest)
                for _ in rest:
                    ends = {tree[state] for state in ends} - {root}
                if not ends:
                    weights[root] += math.prod(transitions[state][tree[state]] for state in rest)
        return [float(weight / sum(weights.values())) for weight in weights.values()]


@given(SEEDS, st.sampled_from([0, 0.1, 3, 30, 100, 1e4]))
def test_each_share_keeps_its_relative_accuracy_at_any_alpha(seed, alpha):
    game = MatrixGame(*np.random.default_rng(seed).integers(0, 4, (2, 2, 3)))
    exact = compute_tree_distribution(game, alpha, 20)
    assert alpha_rank(game, alpha, 20).ravel() == pytest.approx(exact, rel=1e-8, abs=1e-300)


@pytest.mark.parametrize("alpha", [1, 100, 1e5])
def test_common_payoff_gives_the_gibbs_distribution(alpha):
    rng = np.random.default_rng(0)
    u = rng.random((9, 9)) + np.diag(np.full(9, 2.0))
    np.fill_diagonal(u, 2 + rng.random(9) / (20 * alpha))
    gibbs = np.exp(49 * alpha * (u - u.max()))
    assert alpha_rank(MatrixGame(u, u), alpha) == pytest.approx(gibbs / gibbs.sum(), rel=1e-6)


def simulate_fixation(game, resident, mutant, alpha, size, trials=20_000):
    """Births and deaths one by one. A member's payoff is its mean over every set of partners."""
    fitness = np.ones((size + 1, 2))
    for k in range(1, size):
        members = [mutant] * k + [resident] * (size - k)
        for kind, (own, *rest) in enumerate([members, members[::-1]]):
            partners = itertools.combinations(rest, game.players - 1)
            fitness[k, kind] = np.exp(alpha * np.mean([game.payoffs[0, own, *p] for p in partners]))
    rng, k = np.random.default_rng(0), np.ones(trials, dtype=int)
    while (k % size).any():
        mutants, residents = k * fitness[k, 0], (size - k) * fitness[k, 1]
        born = rng.random(trials) * (mutants + residents) < mutants
        k = k + born - (rng.random(trials) * size < k)
    return (k == size).mean()


@pytest.mark.parametrize("game", [load("stag-hunt"), load("biased-rps"), make_three_player_game(1)])
def test_fixation_agrees_with_a_simulation(game):
    exact = fixation(game, population=6)
    for pair in [(0, 1), (1, 0)]:
        error = math.sqrt(exact[pair] * (1 - exact[pair]) / 20_000)
        assert simulate_fixation(game, *pair, 1, 6) == pytest.approx(exact[pair], abs=4 * error)
    assert exact.diagonal() == pytest.approx(1 / 6)


def test_separate_populations_have_morans_formula():
    game = load("random:rows=2,columns=3")
    first, second = fixation(game, 0.7, 10)
    assert first.shape == (2, 3, 2) and second.shape == (2, 3, 3)
    r = np.exp(0.7 * (game.payoffs[1, 1, 2] - game.payoffs[1, 1, 0]))
    assert second[1, 0, 2] == pytest.approx((1 - 1 / r) / (1 - r**-10))


def test_local_selection_with_three_players_matches_closed_form():
    """In one game of public goods, whoever gives all earns exactly 1 less than who gives none."""
    assert fixation(GOODS, 1, 8, local=True)[2, 0] == pytest.approx(np.expm1(-1) / np.expm1(-8))
    game = make_three_player_game(2)  # with population == players, local has no effect
    assert fixation(game, 2, 3, local=True) == pytest.approx(fixation(game, 2, 3))


@given(SEEDS)
def test_replicator_agrees_with_nashpy(seed):
    rng = np.random.default_rng(seed)
    game, x, y = (
        make_symmetric_game(rng.random((4, 4))),
        rng.dirichlet([1] * 4),
        rng.dirichlet([1] * 3),
    )
    assert replicator(game, x) == pytest.approx(game.to_nashpy().replicator_dynamics(x), abs=1e-5)
    game = MatrixGame(*rng.random((2, 4, 3)))
    reference = game.to_nashpy().asymmetric_replicator_dynamics(x, y)
    assert np.hstack(replicator(game, [x, y])) == pytest.approx(np.hstack(reference), abs=1e-5)


def test_basin_of_attraction_matches_closed_form():
    midpoints = (np.arange(100) + 0.5) / 100
    line = np.column_stack([midpoints, 1 - midpoints])
    x, _ = replicator(make_symmetric_game(np.diag([1, 2])), (line[:, None], line), 40)
    assert x[..., 1].mean() == pytest.approx((9 + 2 * math.sqrt(3) * math.pi) / 27, abs=2e-3)


@pytest.mark.parametrize(
    "game", [load("random:rows=2,columns=3,players=3"), make_three_player_game(3)]
)
def test_three_player_derivative_matches_the_replicator_equation(game):
    rng, single = np.random.default_rng(0), is_symmetric(game)
    start = [rng.dirichlet([3] * m) for m in game.shape]
    start = start[:1] * 3 if single else start
    advanced = [replicator(game, start[0], 1e-5)] if single else replicator(game, start, 1e-5)
    for i, (x, later) in enumerate(zip(start, advanced, strict=False)):
        u = np.einsum("abc,b,c->a", np.moveaxis(game.payoffs[i], i, 0), *start[:i], *start[i + 1 :])
        assert (later - x) / 1e-5 == pytest.approx(x * (u - x @ u), abs=1e-4)


def test_zero_sum_orbit_conserves_kl_divergence_near_the_boundary():
    path = replicator("biased-rps", [1e-40, 0.5, 0.5], np.linspace(0, 2000, 50))
    assert np.ptp(np.log(path) @ [0.25, 0.5, 0.25]) < 1e-5 and path.max(axis=0).min() > 0.9


def test_zero_shares_persist_and_paths_are_scale_invariant():
    assert replicator("prisoners-dilemma", [1, 0], 1000).tolist() == [1, 0]
    A, grid = load("biased-rps").payoffs[0], simplex_grid(3, 9)
    scaled = replicator(make_symmetric_game(A * 1e6 + 1e12), grid, [0, 5e-6])
    assert scaled.shape == (28, 2, 3) and scaled[:, 0] == pytest.approx(grid)
    assert scaled[-1, 1] == pytest.approx(replicator("biased-rps", grid[-1], 5), abs=1e-7)


UNSTABLE_MIXTURE = [[2, 9, 1], [8, 4, 3], [3, 0, 0]]


def test_equal_populations_of_a_symmetric_game_stay_equal():
    x, y = replicator(make_symmetric_game(UNSTABLE_MIXTURE), times=100, separate=True)
    assert x.tolist() == y.tolist() == pytest.approx([5 / 11, 6 / 11, 0])


def test_each_start_of_a_batch_keeps_only_its_own_symmetry():
    start = [0.2, 0.3, 0.5]
    x, y = replicator(
        make_symmetric_game(UNSTABLE_MIXTURE), (start, [start, [0.2001, 0.2999, 0.5]]), 100
    )
    assert x == pytest.approx(np.array([[5 / 11, 6 / 11, 0], [0, 1, 0]]))
    assert y == pytest.approx(np.array([[5 / 11, 6 / 11, 0], [1, 0, 0]]))


@given(SEEDS)
def test_a_symmetry_that_permutes_actions_is_kept(seed):
    rng = np.random.default_rng(seed)
    A, order, start = rng.random((4, 4)) - np.eye(4), rng.permutation(4), rng.dirichlet([1] * 4)
    x, y = replicator(MatrixGame(A[:, order], A.T[:, order]), (start, start[order]), 300)
    assert x == pytest.approx(replicator(make_symmetric_game(A), start, 300), abs=1e-5)
    assert y == pytest.approx(x[order], abs=1e-12)


def test_interchangeable_actions_of_one_population_stay_equal():
    A = np.array([[3, 0.1, 0.7, 1.3], [0.1, 3, 0.7, 1.3], [0.3, 0.3, 0.9, 2], [1.1, 1.1, 2, 0]])
    assert replicator(make_symmetric_game(A), times=1000) == pytest.approx([0.5, 0.5, 0, 0])


def test_two_equal_populations_among_three_stay_equal():
    x, y, z = replicator("congestion", ([0.5, 0.5], [0.5, 0.5], [0.999, 0.001]), 500)
    assert x.tolist() == y.tolist() == pytest.approx([2 / 3, 1 / 3])  # solves 2 + p = 2 (2 − p)
    assert z == pytest.approx([1, 0])


def make_tied_margins(seed, size):
    upper = np.triu(np.random.default_rng(seed).choice([-1, 0, 0, 0, 1.0], (size, size)), 1)
    return upper - upper.T


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
def test_nash_average_agrees_with_open_spiel(seed):
    reference = pytest.importorskip("open_spiel.python.algorithms.nash_averaging")
    import pyspiel

    A = make_tied_margins(seed, 9)
    assert len(np.unique(A, axis=0)) == 9
    shares, scores = reference.nash_averaging(pyspiel.create_matrix_game(A, -A))
    actual = nash_average(0.5 + A / 4)  # as win rates
    assert actual.shares == pytest.approx(shares.ravel(), abs=2e-4)
    assert 4 * actual.scores == pytest.approx(scores.ravel(), abs=2e-4)


@given(SEEDS, st.lists(st.integers(0, 5), min_size=1, max_size=6))
def test_nash_average_is_invariant_to_duplicate_actions(seed, copied):
    A, order = make_tied_margins(seed, 6), [*range(6), *copied]
    before, after = nash_average(A), nash_average(A[np.ix_(order, order)])
    assert after.scores == pytest.approx(before.scores[order], abs=1e-7)
    assert (after.shares @ A[order]) == pytest.approx(before.shares @ A, abs=1e-7)


def test_nash_average_of_an_asymmetric_table():
    shares, scores = nash_average([[1, 0, 0], [0, 1, 1], [0.4, 0.4, 0.4]])
    assert np.hstack(shares) == pytest.approx([0.5, 0.5, 0, 0.5, 0.25, 0.25])
    assert np.hstack(scores) == pytest.approx([0.5, 0.5, 0.4, -0.5, -0.5, -0.5])


def test_single_action_game_is_supported():
    assert alpha_rank([[0]]).tolist() == nash_average([[0]]).shares.tolist() == [1]
    assert replicator([[0]], times=1).tolist() == [1] and fixation([[0]]) == pytest.approx(0.02)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: alpha_rank("random:rows=71"), "5,041 states, past the limit of 5,000"),
        (lambda: alpha_rank("rps", -1), "alpha must be at least 0"),
        (lambda: alpha_rank("rps", 1e12), "alpha × population"),
        (lambda: alpha_rank("matching-pennies", separate=False), "requires a symmetric game"),
        (lambda: fixation(GOODS, population=2), "population must be at least 3"),
        (lambda: nash_average("jordan"), "two players"),
        (lambda: replicator("rps", [0.5, 0.5]), "3 probabilities"),
        (lambda: replicator("rps", [[1, 0, 0], [0, 1, 0], [2, -1, 0]]), r"not \[2.0, -1.0"),
        (lambda: replicator("rps", np.eye(3)[:2]), "separate=False or separate=True"),
        (lambda: replicator("matching-pennies", [0.5, 0.5]), "must list 2 strategies"),
        (lambda: replicator("rps", times=[2, 1]), r"increasing list, from 0; got \[2, 1\]"),
        (lambda: replicator("rps", times=1e9), "time × the payoff range"),
        (lambda: simplex_grid(20, 100), "past the limit"),
    ],
)
def test_invalid_arguments_raise(call, message):
    with pytest.raises(ValueError, match=message):
        call()
