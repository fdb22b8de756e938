"""Every learner, unusual shapes, teams, options and users' agents, on one core.

No other library supports these, so the baseline is GIGA, or the same job at a tenth of the size.
"""

import math
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from engine import measure_nanoseconds
from timing import measure_cpu_seconds, use_one_core

import regretlab as rl
from regretlab.agents.parts import softmax, tally
from regretlab.reports.terminal import print_table


class CompiledHedge(rl.agents.Rule):
    def memory(self, view):
        return {"totals": np.zeros(view.actions)}

    def constants(self, view):
        return {"eta": 2 * math.sqrt(math.log(view.actions))}

    def update(s):
        tally(s.totals, s.u)
        softmax(s.x, s.totals, s.eta / math.sqrt(s.t + 1))


def make_random_game(*shape):
    return rl.games.MatrixGame(*np.random.default_rng(7).random((len(shape), *shape)))


def measure_learners():
    game, rows = make_random_game(4, 7), []
    for name, agent in rl.agents.registry().items():
        if agent.kind != "opponent":
            rounds = 200_000 if agent.lanes else 4000
            times = [
                measure_nanoseconds(game, name, name, rounds=rounds // n, runs=n)
                for n in (1, 7, 100)
            ]
            rows.append([name, *times])
    print_table("Self-play on 4×7, ns per round and run", ["agent", "1 run", "7", "100"], rows)


def measure_shapes():
    rows = []
    for shape, rounds, runs in [
        *[((3, 3), rounds, runs) for rounds in (100, 10**7) for runs in (1, 7)],
        ((3, 3), 100, 1024),
        *[(shape, 2000, 64) for shape in [(1, 50), (2, 1000), (1000, 1000), (3, 3, 3), (9, 4, 20)]],
    ]:
        time = measure_nanoseconds(
            make_random_game(*shape), *["giga"] * len(shape), rounds=rounds, runs=runs
        )
        rows.append(["×".join(map(str, shape)), rounds, runs, time, time * rounds * runs / 1e6])
    columns = ["game", "rounds", "runs", "ns per round and run", "ms in all"]
    print_table("GIGA in every seat", columns, rows)


def measure_teams():
    rows = []
    for nodes in (5, 100, 1000):
        team = rl.agents.DOCG(nodes=nodes)
        times = [
            measure_nanoseconds(
                make_random_game(4, 7), team, "giga", rounds=10**6 // (nodes * runs), runs=runs
            )
            for runs in (1, 16)
        ]
        rows.append([nodes, *(time / nodes for time in times)])
    print_table("docg on a ring, ns per node, round and run", ["nodes", "1 run", "16"], rows)


def measure_options():
    job = partial(
        measure_nanoseconds, make_random_game(3, 3), "giga", "giga", rounds=100_000, runs=64
    )
    baseline = job()
    rows = [[name, job(**{name: 1}) / baseline] for name in ("joint", "history", "noise")]
    print_table("Cost of an option over a default 3×3 match", ["option", "ratio"], rows)


def measure_user_agents():
    rows = []
    for actions, runs in [(3, 1), (3, 64), (30, 64)]:
        game = make_random_game(actions, actions)
        times = [
            measure_nanoseconds(game, agent, agent, rounds=10**6 // runs, runs=runs)
            for agent in (CompiledHedge(), "hedge")
        ]
        rows.append([actions, runs, *times, times[0] / times[1]])
    columns = ["actions", "runs", "a user's", "built in", "ratio"]
    print_table("Compiled Hedge, ns per round and run", columns, rows)
    uniform = np.ones(3) / 3
    time = measure_nanoseconds("rps", lambda history: uniform, "giga", rounds=100_000, runs=1)
    print(f"A whole round with a Python function that does nothing: {time / 1000:.2f} µs\n")


def measure_files_and_equilibria():
    rows = []
    with tempfile.TemporaryDirectory() as directory:
        for suffix in ("csv", "nfg", "npz"):
            times = []
            for size in (100, 316):
                path = Path(directory, f"game.{suffix}")
                make_random_game(size, size).save(path)
                times.append(measure_cpu_seconds(partial(rl.games.load, path)) * 1e3)
            rows.append([suffix, *times, times[1] / times[0]])
    print_table("Loading a game, ms", ["file", "100×100", "316×316", "ratio"], rows)

    def solve_with_nashpy(size):
        return list(make_random_game(size, size).to_nashpy().vertex_enumeration())

    rows = []
    for size in (3, 6, 8, 30, 100):
        seconds = measure_cpu_seconds(
            lambda size=size: len(make_random_game(size, size).equilibria()), 1
        )
        nashpy_ms = (
            measure_cpu_seconds(partial(solve_with_nashpy, size), 1) * 1e3 if size <= 8 else None
        )
        rows.append(
            [size, make_random_game(size, size).equilibria().complete, seconds * 1e3, nashpy_ms]
        )
    print_table(
        "Solving, ms", ["actions", "complete", "regretlab", "nashpy's vertex_enumeration"], rows
    )


def run() -> None:
    use_one_core()
    measure_learners()
    measure_shapes()
    measure_teams()
    measure_options()
    measure_user_agents()
    measure_files_and_equilibria()
