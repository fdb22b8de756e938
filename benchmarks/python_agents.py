"""Agents in Python on rock-paper-scissors against `giga`, beside loops written by hand.

Set OTHER_VERSION to the `src` directory of another checkout to time plain agents there as well.
"""

import asyncio
import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from unittest import mock

import gymnasium
import numpy as np
from timing import measure_cpu_seconds, measure_wall_seconds, run_python, use_one_core

import regretlab as rl
from regretlab.reports.terminal import print_table

ID = "regretlab:RepeatedGame-v0"
MEMORY, LATENCY_SECONDS = 2, 0.05
SIZES = [(8 * MEMORY, 64), (64, 64), (64, 3)]
LAYERS = [np.random.default_rng(0).normal(0, 0.2, size) for size in SIZES]
ONE_HOT, UNIFORM = np.eye(4), np.ones(3) / 3


def evaluate_network(observations):
    x = ONE_HOT[observations].reshape(len(observations), -1)
    for layer in LAYERS[:-1]:
        x = np.tanh(x @ layer)
    x = np.exp(x @ LAYERS[-1])
    return x / x.sum(axis=1, keepdims=True)


def run_vector_loop(runs, rounds):
    env = gymnasium.make_vec(ID, runs, rounds=rounds, memory=MEMORY)
    observations, rng = env.reset(seed=0)[0], np.random.default_rng(0)
    for _ in range(rounds):
        below = evaluate_network(observations).cumsum(axis=1)[:, :-1] < rng.random((runs, 1))
        observations = env.step(below.sum(axis=1))[0]


def benchmark_batched():
    rows, agent = [], rl.envs.Policy(evaluate_network, MEMORY, batched=True)
    for runs, rounds in [(64, 2000), (1024, 300)]:
        current = partial(rl.play, "rps", agent, "giga", rounds=rounds, runs=runs, workers=1)
        jobs = current, partial(run_vector_loop, runs, rounds)
        times = [measure_cpu_seconds(job) / rounds * 1e6 for job in jobs]
        rows.append([runs, *times, times[0] / times[1]])
    print_table("A batched network, µs per round", ["runs", "play", "vector loop", "ratio"], rows)


def play_after_sleep(history):
    time.sleep(LATENCY_SECONDS)
    return "rock"


async def play_after_await(history):
    await asyncio.sleep(LATENCY_SECONDS)
    return "rock"


def run_thread_loop(runs, rounds):
    def play_run(seed):
        opponent = rl.agents.Player("giga", "rps", 1, rounds=rounds, seed=seed)
        for _ in range(rounds):
            opponent.observe(play_after_sleep([]))

    with ThreadPoolExecutor(runs) as threads:
        list(threads.map(play_run, range(runs)))


def benchmark_concurrent(rounds=10):
    def play_match(agent, runs, rounds):
        rl.play("rps", agent, "giga", rounds=rounds, runs=runs, concurrency=runs)

    jobs = {
        "plain": partial(play_match, play_after_sleep),
        "async": partial(play_match, play_after_await),
    }
    rows = []
    for name, job in (jobs | {"threads, by hand": run_thread_loop}).items():
        one, many = (measure_wall_seconds(partial(job, runs, rounds), 1) for runs in (1, 64))
        rows.append([name, one, many, many / one])
    title = f"An agent that waits {LATENCY_SECONDS * 1000:.0f} ms, seconds for {rounds} rounds"
    print_table(title, ["agent", "1 run", "64 runs", "ratio"], rows)


def beat_last(history):
    return ONE_HOT[(history[-1][1] + 1) % 3, :3] if history else UNIFORM


class Hedge(rl.agents.Agent):
    def reset(self, view):
        self.totals = np.zeros(view.actions)

    def strategy(self):
        weights = np.exp(0.1 * (self.totals - self.totals.max()))
        return weights / weights.sum()

    def observe(self, outcome):
        self.totals += outcome.utilities


def measure_plain_times():
    times = {}
    for agent in (beat_last, Hedge):
        for runs, rounds in [(1, 20_000), (64, 1000), (256, 50)]:
            job = partial(rl.play, "rps", agent, "giga", rounds=rounds, runs=runs, workers=1)
            times[f"{agent.__name__}, {runs} × {rounds:,}"] = (
                measure_cpu_seconds(job) / runs / rounds * 1e6
            )
    return times


def benchmark_plain():
    columns, rows = (
        ["agent, runs × rounds", "current"],
        list(map(list, measure_plain_times().items())),
    )
    if other := os.environ.get("OTHER_VERSION"):
        code = "import json, python_agents as p; print(json.dumps(p.measure_plain_times()))"
        with mock.patch.dict(os.environ, PYTHONPATH=other):
            other_times = json.loads(run_python("-c", code))
        columns += ["other version", "ratio"]
        rows = [
            [name, current, other_times[name], current / other_times[name]]
            for name, current in rows
        ]
    print_table("A plain agent, µs per round and run", columns, rows)


def run() -> None:
    use_one_core()
    benchmark_batched()
    benchmark_concurrent()
    benchmark_plain()
