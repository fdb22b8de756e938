"""`play` on one core, beside JAX, NumPy and nashpy. Times are for the whole call.

Set JAX_BASELINE to a Python file with `best_seconds(payoffs, rounds, runs)` to time another
GIGA loop as well.
"""

import os
import runpy
from collections import deque
from functools import partial
from statistics import geometric_mean

import numpy as np
from timing import measure_cpu_seconds, measure_peak_megabytes, use_one_core

import regretlab as rl
from regretlab.reports.terminal import print_table

REPETITIONS = 3
"""The implementations are interleaved, since the speed of a shared machine drifts."""


def make_uniform_payoffs(actions):
    return np.random.default_rng(actions).uniform(-1, 1, (actions, actions))


def measure_nanoseconds(game, *agents, rounds, runs, **settings):
    """Return the CPU time per round and run."""
    job = partial(rl.play, game, *agents, rounds=rounds, runs=runs, workers=1, **settings)
    return measure_cpu_seconds(job) / (rounds * runs) * 1e9


def compare_with_jax(name, cells, baseline=None):
    import jax_loops

    peers = {"JAX": partial(jax_loops.measure_fastest_variant, name)}
    if baseline:
        peers["JAX_BASELINE"] = baseline
    rows = []
    for actions, runs in cells:
        payoffs, rounds = make_uniform_payoffs(actions), max(300, 3_000_000 // (actions * runs))
        game, samples = rl.games.MatrixGame(payoffs), []
        for _ in range(REPETITIONS):
            times = [peer(payoffs, rounds, runs) / (rounds * runs) * 1e9 for peer in peers.values()]
            samples.append(
                [measure_nanoseconds(game, name, name, rounds=rounds, runs=runs), *times]
            )
        own_time, *peer_times = np.min(samples, axis=0)
        rows.append(
            [actions, runs, rounds, own_time, *(v for t in peer_times for v in (t, t / own_time))]
        )
    columns = ["actions", "runs", "rounds", "regretlab"]
    for peer in peers:
        columns += [peer, "ratio"]
    print_table(f"{name} against itself, ns per round and run", columns, rows)
    for column in range(5, len(columns), 2):
        mean = geometric_mean(row[column] for row in rows if row[1] >= 64)
        print(f"Geometric mean over {columns[column - 1]}, 64 runs or more: {mean:.1f}\n")


def measure_batches():
    path = os.environ.get("JAX_BASELINE")
    cells = [(m, runs) for m in (2, 3, 10, 100) for runs in (1, 64, 1024)]
    cells += [(5, 7), (5, 100), (37, 100), (1000, 64)]
    compare_with_jax("giga", cells, path and runpy.run_path(path)["best_seconds"])
    for name in ("hedge", "regret-matching"):
        compare_with_jax(name, [(m, runs) for m in (2, 3, 10, 100) for runs in (64, 1024)])


def compare_with_nashpy():
    import nashpy

    rows = []
    for actions in (2, 3, 10):
        payoffs = make_uniform_payoffs(actions)
        peer = nashpy.Game(payoffs)
        peer_time = (
            measure_cpu_seconds(lambda peer=peer: deque(peer.fictitious_play(3000), 0)) / 3000 * 1e9
        )
        own_time = measure_nanoseconds(
            rl.games.MatrixGame(payoffs), "giga", "giga", rounds=10**6, runs=1
        )
        rows.append([actions, own_time, peer_time, peer_time / own_time])
    columns = ["actions", "giga", "nashpy's fictitious play", "ratio"]
    print_table("One run, ns per round", columns, rows)


def compare_with_numpy(rounds=100, runs=64):
    payoffs, agent = make_uniform_payoffs(1000), "hedge:feedback=strategy,start=random"
    start = np.random.default_rng(0).dirichlet(np.ones(1000), (2, runs))

    def multiply_matrices():
        for _ in range(rounds):
            start[1] @ payoffs.T, start[0] @ payoffs

    def play_hedge():
        """No draws and no statistics: only the products and the update."""
        x, totals = start, np.zeros_like(start)
        for t in range(1, rounds + 1):
            totals[0] += x[1] @ payoffs.T
            totals[1] -= x[0] @ payoffs
            x = np.exp((totals - totals.max(axis=-1, keepdims=True)) * t**-0.5)
            x /= x.sum(axis=-1, keepdims=True)

    rows = [["NumPy: the products alone", measure_cpu_seconds(multiply_matrices) / rounds * 1e3]]
    rows.append(["NumPy: Hedge's rounds", measure_cpu_seconds(play_hedge) / rounds * 1e3])
    for name in (agent, "greedy-projection:start=random"):
        time = measure_nanoseconds(
            rl.games.MatrixGame(payoffs), name, name, rounds=rounds, runs=runs
        )
        rows.append([name, time * runs / 1e6])
    print_table("Strategy feedback on 1,000×1,000 with 64 runs", ["", "ms per round"], rows)


def measure_setup():
    def start_match():
        rl.LiveMatch("rps", "giga", "hedge", workers=1).advance(1)

    def play_sweep(rounds):
        agent = rl.agents.GIGA(eta=rl.each(np.geomspace(0.01, 10, 1024)))
        rl.play("rps", agent, "giga", rounds=rounds, workers=1)

    def play_short_match(rounds, runs):
        rl.play("rps", "giga", "hedge", rounds=rounds, runs=runs, workers=1)

    rows = [
        ["A LiveMatch of 64 runs, to its first round", measure_cpu_seconds(start_match, 100) * 1e3]
    ]
    for rounds, runs in ((1000, 64), (10_000, 1)):
        seconds = measure_cpu_seconds(partial(play_short_match, rounds, runs), 100)
        rows.append([f"A match of {runs} × {rounds:,} rounds", seconds * 1e3])
    for rounds in (1000, 10_000):
        time = measure_nanoseconds("rps", "giga:eta=0.3", "giga", rounds=rounds, runs=1024)
        rows.append([f"1,024 runs of {rounds:,} rounds", time * 1024 * rounds / 1e6])
        rows.append(
            ["  with a step size for each", measure_cpu_seconds(partial(play_sweep, rounds)) * 1e3]
        )
    print_table("Setting up, and sweeps", ["", "ms"], rows)


def measure_memory():
    code = "import regretlab as rl; rl.play('rps', 'giga', 'giga', rounds={}, runs=16)"
    rows = [[rounds, measure_peak_megabytes(code.format(rounds))] for rounds in (10**6, 10**8)]
    print_table("Peak memory of a process, 16 runs", ["rounds", "MB"], rows)


def run() -> None:
    use_one_core()
    measure_batches()
    compare_with_nashpy()
    compare_with_numpy()
    measure_setup()
    measure_memory()
