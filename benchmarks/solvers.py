"""Equilibria against HiGHS, cvxpy and Gambit. `run(quick=False)` takes ten minutes."""

import time
from functools import partial

import numpy as np
from timing import measure_cpu_seconds, use_one_core

from regretlab.games import MatrixGame, load
from regretlab.reports.terminal import print_table


def generate_win_rates(rng, size):
    """Players with a skill and a style, of whom only the most skilled are worth playing."""
    skill, style = rng.normal(size=size), rng.normal(size=(2, size, 4)) / 2
    cycles = style[0] @ style[1].T
    return 1 / (1 + np.exp(skill - skill[:, None] + cycles.T - cycles))


def build_blotto(soldiers, fields):
    return load(f"blotto:soldiers={soldiers},fields={fields}").payoffs[0]


GAMES = {
    "uniform 1,000": lambda rng: rng.uniform(-1, 1, (1000, 1000)),
    "Gaussian 1,000": lambda rng: rng.normal(size=(1000, 1000)),
    "sparse 1,000": lambda rng: rng.normal(size=(1000, 1000)) * (rng.random((1000, 1000)) < 0.05),
    "win rates 1,000": lambda rng: generate_win_rates(rng, 1000),
    "Blotto 1,001": lambda rng: build_blotto(10, 5),
    "Blotto 1,035": lambda rng: build_blotto(44, 3),
    "Gaussian 1,000×3,000": lambda rng: rng.normal(size=(1000, 3000)),
    "uniform 2,000": lambda rng: rng.uniform(-1, 1, (2000, 2000)),
    "sparse 2,000": lambda rng: rng.normal(size=(2000, 2000)) * (rng.random((2000, 2000)) < 0.01),
    "win rates 2,000": lambda rng: generate_win_rates(rng, 2000),
    "Blotto 2,080": lambda rng: build_blotto(63, 3),
    "Gaussian 3,000": lambda rng: rng.normal(size=(3000, 3000)),
}


def solve_with_highs(A):
    """The largest v with Aᵀx ≥ v, on a sparse matrix and without presolve."""
    from scipy.optimize import linprog
    from scipy.sparse import csc_array

    rows, columns = A.shape
    result = linprog(
        np.append(np.zeros(rows), -1),
        csc_array(np.column_stack([-A.T, np.ones(columns)])),
        np.zeros(columns),
        [np.append(np.ones(rows), 0)],
        [1],
        bounds=[(0, None)] * rows + [(None, None)],
        method="highs-ipm",
        options={"presolve": False},
    )
    return result.x[:-1], -result.ineqlin.marginals


def measure_solve_seconds(A, tol=None):
    """The time to solve and certify. A game caches its result, so each repeat uses a new one."""
    games = [MatrixGame(A) for _ in range(3)]
    return measure_cpu_seconds(lambda: games.pop().equilibria(tol=tol)[0], 2)


def measure_zero_sum_game(name):
    A = GAMES[name](np.random.default_rng(0))
    solve_with_highs(A[:5, :5])  # SciPy's imports are not timed
    start = time.process_time()
    profile = solve_with_highs(A)
    peer_seconds = time.process_time() - start
    assert MatrixGame(A).nash_gap(profile) < 1e-5
    exact_seconds, approximate_seconds = measure_solve_seconds(A), measure_solve_seconds(A, 1e-4)
    return [
        name,
        peer_seconds,
        exact_seconds,
        peer_seconds / exact_seconds,
        approximate_seconds,
        peer_seconds / approximate_seconds,
    ]


def compare_zero_sum(quick):
    rows = [measure_zero_sum_game(name) for name in list(GAMES)[: 6 if quick else None]]
    mean = np.exp(np.mean([np.log(row[3]) for row in rows]))
    print_table(
        f"Zero-sum games, CPU seconds: certified {mean:.1f}x faster in the geometric mean",
        ["game", "HiGHS", "certified", "ratio", "gap 1e-4", "ratio"],
        rows,
    )


def measure_largest_game():
    game, start = load("random-zero-sum:rows=5000"), time.process_time()
    gap = game.nash_gap(game.equilibria()[0])
    print(f"5,000×5,000: a gap of {gap:.0e} in {time.process_time() - start:.1f} CPU seconds\n")


def solve_with_cvxpy(game, objective):
    import cvxpy as cp

    (A, B), p = game.payoffs, cp.Variable(game.shape, nonneg=True)
    constraints = [cp.sum(p) == 1]
    for utilities in (p @ A.T, p.T @ B):  # [recommended, played]
        constraints.append(utilities <= cp.diag(utilities)[:, None])
    total = cp.sum(cp.multiply(A + B, p))
    expression = {"welfare": total, "-welfare": -total, "entropy": cp.sum(cp.entr(p))}[objective]
    return cp.Problem(cp.Maximize(expression), constraints).solve()


def compare_correlated():
    rows = []
    for size in (3, 10, 30):
        for objective in ("welfare", "-welfare", "entropy"):
            name = f"random:rows={size}"
            own_seconds = measure_cpu_seconds(
                lambda n=name, o=objective: load(n).correlated_equilibrium(o), 1
            )
            peer_seconds = measure_cpu_seconds(partial(solve_with_cvxpy, load(name), objective), 1)
            rows.append(
                [size, objective, own_seconds * 1e3, peer_seconds * 1e3, peer_seconds / own_seconds]
            )
    print_table(
        "Correlated equilibria, ms", ["actions", "objective", "regretlab", "cvxpy", "ratio"], rows
    )


def compare_quantal_response():
    import pygambit

    rows = []
    for name in ("random:rows=3", "random:rows=30", "random:rows=100", "random:rows=10,players=3"):
        game = load(name)
        gambit_game = pygambit.StrategicGame.from_arrays(*game.payoffs)
        own_seconds = measure_cpu_seconds(partial(game.quantal_response, 30))
        peer_seconds = measure_cpu_seconds(
            partial(pygambit.qre.logit_solve_lambda, gambit_game, 30), 1
        )
        rows.append([name, own_seconds * 1e3, peer_seconds * 1e3, peer_seconds / own_seconds])
    print_table(
        "Quantal response at precision 30, ms", ["game", "regretlab", "Gambit", "ratio"], rows
    )


def measure_nash_gaps():
    rows = []
    for players in (2, 4, 8, 12, 16):
        game = load(f"congestion:players={players}")
        batch = np.random.default_rng(0).dirichlet([1, 1], (players, 2000))
        rows.append([players, measure_cpu_seconds(partial(game.nash_gap, batch)) / 2000 * 1e6])
    print_table("Nash gaps with two actions each", ["players", "µs a profile"], rows)


def run(quick=True):
    use_one_core()
    compare_zero_sum(quick)
    if not quick:
        measure_largest_game()
    compare_correlated()
    compare_quantal_response()
    measure_nash_gaps()
