"""Steps and resets of each environment on rock-paper-scissors, beside their peers.

`python benchmarks/environments.py DIRECTORY` instead compares with the version of regretlab that
is checked out in DIRECTORY.
"""

import os
import subprocess
import sys
import time
from functools import cache, partial
from pathlib import Path

import gymnasium
import numpy as np
from timing import measure_cpu_seconds, use_one_core

import regretlab as rl

ID = "regretlab:RepeatedGame-v0"
ROUNDS = 1000
ACTIONS = np.random.default_rng(0).integers(3, size=(ROUNDS, 1024))
OWN_ACTIONS = ACTIONS[:, 0].tolist()
JOINT_ACTIONS = [{"player_0": a, "player_1": b} for a, b in ACTIONS[:, :2].tolist()]
POOL = ["giga", "hedge", "regret-matching", "fictitious-play"]
REPEATS = 40


def get_strategy(history):
    return [0.2, 0.3, 0.5]


CASES = {
    "Gymnasium, against giga": lambda: (gymnasium.make(ID), OWN_ACTIONS),
    "Gymnasium, against docg": lambda: (gymnasium.make(ID, opponent="docg"), OWN_ACTIONS),
    "Gymnasium, against a function": lambda: (
        gymnasium.make(ID, opponent=get_strategy),
        OWN_ACTIONS,
    ),
    "Gymnasium, memory 10": lambda: (gymnasium.make(ID, memory=10), OWN_ACTIONS),
    "Gymnasium, three players": lambda: (gymnasium.make(ID, game="random:players=3"), [1] * ROUNDS),
    "Gymnasium, mixed": lambda: (gymnasium.make(ID, mixed=True), np.eye(3)[OWN_ACTIONS]),
    "PettingZoo": lambda: (rl.envs.parallel_env(), JOINT_ACTIONS),
    "7 copies": lambda: (gymnasium.make_vec(ID, 7), ACTIONS[:, :7]),
    "1,024 copies": lambda: (gymnasium.make_vec(ID, 1024), ACTIONS[:200]),
}


def measure_step_time(env, actions, episodes=1):
    """CPU microseconds per step, including resets."""

    def play_episodes():
        for _ in range(episodes):
            env.reset()
            for action in actions:
                env.step(action)

    return measure_cpu_seconds(play_episodes) / (episodes * len(actions)) * 1e6


def make_open_spiel_env(rounds):
    from open_spiel.python import rl_environment

    game = f"repeated_game(stage_game=matrix_rps(),num_repetitions={rounds})"
    return rl_environment.Environment(game)


def measure_single(opponent, rounds=ROUNDS):
    env = gymnasium.make(ID, opponent=opponent, rounds=rounds)
    measure = partial(measure_step_time, episodes=5000 // rounds)
    peer_time = measure(make_open_spiel_env(rounds), ACTIONS[:rounds, :2].tolist())
    label = f"Gymnasium, against {opponent}, {rounds:,} rounds"
    return label, measure(env, OWN_ACTIONS[:rounds]), "OpenSpiel's rl_environment", peer_time


def measure_parallel():
    from pettingzoo.classic.rps import rps

    peer = measure_step_time(rps.parallel_env(max_cycles=ROUNDS), JOINT_ACTIONS, 2)
    return "PettingZoo", measure_step_time(rl.envs.parallel_env(), JOINT_ACTIONS, 5), "rps_v2", peer


def measure_vector(copies, opponent="giga", rounds=100):
    native, sync = (
        gymnasium.make_vec(ID, copies, mode, opponent=opponent, rounds=rounds)
        for mode in (None, "sync")
    )
    actions = ACTIONS[:rounds, :copies]
    label = f"{copies:,} copies, against {rl.agents.as_agent(opponent).label}"
    native_time = measure_step_time(native, actions, 10)
    return label, native_time, "SyncVectorEnv", measure_step_time(sync, actions)


def measure_reset(opponent):
    env = gymnasium.make(ID, opponent=opponent)
    times = [
        measure_cpu_seconds(lambda seeds=seeds: [env.reset(seed=s) for s in seeds], 25)
        / len(seeds)
        * 1e6
        for seeds in ([None] * 200, range(200))
    ]
    return rl.agents.as_agent(opponent).label, *times


def run() -> None:
    from regretlab.reports.terminal import print_table

    use_one_core()
    pool = rl.agents.Pool(POOL, name="a pool of four")
    rows = [measure_single("giga"), measure_single("docg"), measure_single("giga", 100)]
    rows += [measure_parallel(), measure_vector(7), measure_vector(1024), measure_vector(256, pool)]
    columns = ["environment", "regretlab", "peer", "peer time", "ratio"]
    print_table("µs per step", columns, [(*row, row[3] / row[1]) for row in rows])
    rows = list(map(measure_reset, ("giga", "tit-for-tat", "docg", pool, get_strategy)))
    print_table("µs per Gymnasium reset", ["opponent", "reset()", "reset(seed=...)"], rows)


def handle_requests() -> None:
    """For each name of a case on standard input, print the µs of a step, without the reset."""
    use_one_core()
    get_case = cache(lambda name: CASES[name]())
    for name in sys.stdin:
        env, actions = get_case(name.strip())
        env.reset()
        start = time.process_time()
        for action in actions:
            env.step(action)
        print((time.process_time() - start) / len(actions) * 1e6, flush=True)


def compare_with_checkout(directory: str) -> None:
    """Each version runs in its own process. They alternate, so that system load affects both."""
    from regretlab.reports.terminal import print_table

    def start_process(checkout):
        command = [sys.executable, "-c", "import environments; environments.handle_requests()"]
        paths = os.pathsep.join([str(checkout / "src"), str(root / "benchmarks")])
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, env=os.environ | {"PYTHONPATH": paths}, **pipes)

    def query_time(process, name):
        print(name, file=process.stdin, flush=True)
        return float(process.stdout.readline())

    root, rows = Path(__file__).resolve().parents[1], []
    if not Path(directory, "src", "regretlab").is_dir():
        sys.exit(f"{directory} is not a checkout of regretlab")
    with start_process(root) as current, start_process(Path(directory)) as baseline:
        for name in CASES:
            pairs = [[query_time(p, name) for p in (current, baseline)] for _ in range(REPEATS)]
            current_time, baseline_time = np.min(pairs, axis=0)
            rows.append([name, current_time, baseline_time, current_time / baseline_time])
    print_table("µs per step", ["environment", "current", "baseline", "ratio"], rows)


if __name__ == "__main__":
    if sys.argv[1:]:
        compare_with_checkout(sys.argv[1])
    else:
        run()
