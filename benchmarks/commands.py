"""Wall-clock seconds of commands on all cores, including process start-up."""

import json
import os
import tempfile
import time
from functools import partial
from pathlib import Path
from unittest import mock

from timing import measure_wall_seconds, run_python

from regretlab.reports.terminal import print_table

AGENTS, SIZES, ROUNDS, RUNS = ["giga", "hedge", "regret-matching"], [2, 3, 10, 30], 10_000, 64
PLAY = "play biased-rps giga hedge"


def run_command(text):
    return run_python("-m", "regretlab", *text.split())


def measure_with_empty_cache(text):
    with (
        tempfile.TemporaryDirectory() as cache,
        mock.patch.dict(os.environ, REGRETLAB_CACHE_DIR=cache),
    ):
        start = time.perf_counter()
        run_command(text)
        return time.perf_counter() - start


def run() -> None:
    texts = ["--help", "list", "solve biased-rps", PLAY]
    rows = [[text, measure_wall_seconds(partial(run_command, text))] for text in texts]
    rows.append([f"{PLAY}, the first time", measure_with_empty_cache(PLAY)])
    print_table("regretlab ...", ["command", "seconds"], rows)

    games = [f"--game random-zero-sum:rows={size},columns={size}" for size in SIZES]
    agents = [f"--agent {agent}" for agent in AGENTS]
    text = " ".join(["tournament", *games, *agents, f"--rounds {ROUNDS} --runs {RUNS} --no-attack"])
    script = str(Path(__file__).with_name("jax_loops.py"))
    jax_seconds = measure_wall_seconds(
        partial(run_python, script, json.dumps([AGENTS, SIZES, ROUNDS, RUNS])), 1
    )
    regretlab_seconds = measure_wall_seconds(partial(run_command, text))
    title = f"{', '.join(AGENTS)} on {SIZES} actions, {RUNS} runs of {ROUNDS:,} rounds"
    print_table(
        title,
        ["regretlab", "JAX", "ratio"],
        [[regretlab_seconds, jax_seconds, jax_seconds / regretlab_seconds]],
    )
