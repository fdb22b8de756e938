"""The smooth and extragradient forms, against the papers' iterations for both players at once."""

import numpy as np
import pytest
from plain_learners import project_onto_simplex

import regretlab as rl

SMOOTH, EXTRAGRADIENT = "smooth-regret-matching-plus", "extragradient-regret-matching-plus"
HARD_GAME = rl.games.MatrixGame(-np.array([[3, 0, -3], [0, 3, -4], [0, 0, 1]]))


def normalize_points(point):
    return [z / z.sum() for z in point]


def compute_regrets(game, point):
    x, y = normalize_points(point)
    u, v = game.payoffs[0] @ y, x @ game.payoffs[1]
    return u - x @ u, v - y @ v


def apply_step(point, steps, regrets):
    moved = [z + eta * r for z, eta, r in zip(point, steps, regrets, strict=True)]
    return [
        np.maximum(y, 0) if np.maximum(y, 0).sum() >= 1 else project_onto_simplex(y) for y in moved
    ]


def iterate_smooth(game, w, steps):
    z = w
    while True:
        yield normalize_points(z)
        regrets = compute_regrets(game, z)
        w = apply_step(w, steps, regrets)
        z = apply_step(w, steps, regrets)


def iterate_extragradient(game, w, steps):
    while True:
        half = apply_step(w, steps, compute_regrets(game, w))
        yield from (normalize_points(w), normalize_points(half))
        w = apply_step(w, steps, compute_regrets(game, half))


def run_self_play(game, agent, rounds, **options):
    return rl.play(game, agent, agent, rounds=rounds, **{"runs": 1} | options)


@pytest.mark.parametrize("eta", [None, 0.05])
@pytest.mark.parametrize(
    "name, reference", [(SMOOTH, iterate_smooth), (EXTRAGRADIENT, iterate_extragradient)]
)
def test_strategies_match_published_iteration(name, reference, eta):
    game = rl.games.MatrixGame(np.random.default_rng(3).uniform(-2, 5, (4, 6)))
    agent = rl.agents.registry()[name](eta, feedback="strategy", start="random")
    match = run_self_play(game, agent, 300, runs=16, checkpoints="all")
    steps = [eta or 1 / (m * game.ranges[0]) for m in game.shape]
    for run in (0, 15):
        actual = np.hstack([path[run] for path in match.strategy_path])
        expected = reference(game, np.split(actual[0], [4]), steps)
        np.testing.assert_allclose(actual, [np.hstack(next(expected)) for _ in actual], atol=1e-9)


@pytest.mark.parametrize("name", [SMOOTH, EXTRAGRADIENT])
@pytest.mark.parametrize(
    "game", [HARD_GAME, "matching-pennies", np.kron(np.eye(2), np.ones((3, 20)))]
)
def test_current_strategies_converge_at_the_default_step(name, game):
    match = run_self_play(game, f"{name}:feedback=strategy,start=random", 20_000)
    assert match.nash_gap[0, -1] < 1e-10


@pytest.mark.parametrize("eta", [0.001, None, 100])
def test_smooth_bound_holds_for_any_step(eta):
    agent = rl.agents.SmoothRegretMatchingPlus(eta)
    late_switch = rl.agents.Cycle([0, 1] * 950 + [0] * 100)
    for game in ("matching-pennies", "random:rows=5"):
        for opponent in ("adversary", "uniform", late_switch, rl.agents.Cycle([0])):
            match = rl.play(game, agent, opponent, rounds=2000, runs=4)
            assert (match.expected_regret[0] <= match.bound[0]).all()


def test_smooth_bound_matches_worked_example():
    view = rl.agents.View(rl.games.MatrixGame(2 * np.eye(4)), 0, 3)
    assert rl.agents.as_agent(SMOOTH).bound(view, np.array([3])) == pytest.approx([208**0.5])


def test_extragradient_form_is_exploitable_in_odd_rounds():
    opponent = rl.agents.Cycle([0, 0, 0, 1])
    match = rl.play("matching-pennies", EXTRAGRADIENT, opponent, rounds=10_000, runs=1)
    assert np.isnan(match.bound[0]).all()
    assert match.expected_regret[0, 0, -1] > 1000
