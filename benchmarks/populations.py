"""α-rank and Nash averaging against OpenSpiel, and replicator dynamics against nashpy."""

import warnings
from functools import partial

import numpy as np
from cvxpy import SolverError
from solvers import generate_win_rates
from timing import measure_cpu_seconds, use_one_core

from regretlab import games
from regretlab.reports.terminal import print_table


def compare_calls(name, own_call, peer_call):
    """A table row: both calls' times, their ratio, and the maximum difference of their results."""
    own_seconds = measure_cpu_seconds(own_call)
    try:
        difference = abs(np.ravel(own_call()) - np.ravel(peer_call())).max()
    except SolverError:
        return [name, own_seconds * 1e3, "failed", None, None]
    peer_seconds = measure_cpu_seconds(peer_call, 1)
    return [name, own_seconds * 1e3, peer_seconds * 1e3, peer_seconds / own_seconds, difference]


def compare_alpha_rank(rng):
    from open_spiel.python.egt.alpharank import compute

    for shape in ((5,), (200,), (3, 3), (20, 20), (6, 6, 6)):
        tables = rng.random((len(shape), *shape * (2 if len(shape) == 1 else 1)))
        game = games.load(tables[0], payoffs="symmetric") if len(shape) == 1 else list(tables)
        yield compare_calls(
            f"α-rank, {'×'.join(map(str, shape))}",
            partial(games.alpha_rank, game),
            lambda tables=tables: compute(list(tables))[2],
        )


def compare_nash_average(rng):
    import pyspiel
    from open_spiel.python.algorithms.nash_averaging import nash_averaging

    tables = {f"{size} agents": generate_win_rates(rng, size) for size in (10, 200, 500)}
    for name, A in (
        tables | {"Blotto 126": games.load("blotto:soldiers=5,fields=5").view(0)}
    ).items():
        A = (A - A.T) / 2
        yield compare_calls(
            f"Nash average, {name}",
            lambda A=A: games.nash_average(A).scores,
            lambda peer_game=pyspiel.create_matrix_game(A, -A): nash_averaging(peer_game)[1],  # noqa: B008
        )


def compare_replicator(rng):
    times = np.linspace(0, 100, 200)
    for size, count in ((3, 1), (3, 100), (30, 1), (300, 1)):
        game = games.load(rng.random((size, size)), payoffs="symmetric")
        starts, peer_call = (
            rng.dirichlet(np.ones(size), count),
            game.to_nashpy().replicator_dynamics,
        )
        yield compare_calls(
            f"replicator, {size} actions from {count}",
            partial(games.replicator, game, starts, times),
            lambda starts=starts, peer_call=peer_call: [peer_call(x, times) for x in starts],
        )


def run():
    use_one_core()
    warnings.simplefilter("ignore")  # OpenSpiel's exponentials overflow at its own defaults
    rng = np.random.default_rng(0)
    print_table(
        "Populations, CPU ms",
        ["", "regretlab", "peer", "ratio", "difference"],
        [*compare_alpha_rank(rng), *compare_nash_average(rng), *compare_replicator(rng)],
    )
