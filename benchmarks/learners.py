"""One run of self-play for each learner, beside the same learner in another library.

The regretlab time includes sampling actions and tracking regret. noregret's learners receive
expected payoffs, so that comparison uses `strategy` feedback. Set NOREGRET_PYTHON to an interpreter
that has noregret if this one does not.
"""

import json
import os
import subprocess
import sys
from collections import deque
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
from timing import measure_cpu_seconds

import regretlab as rl
from regretlab.core.checks import Floats
from regretlab.reports.terminal import print_table

ROUNDS, PEER_ROUNDS = 300_000, 2000
TARGET_SPEEDUP = 100
NOREGRET_PYTHON = os.environ.get("NOREGRET_PYTHON", sys.executable)

type Timing = tuple[str, str, float]
"""The regretlab agent, the other library, and its seconds per round."""


def measure_regretlab(agent: str, payoffs: Floats) -> float:
    game = rl.games.MatrixGame(payoffs)
    job = partial(rl.play, game, agent, agent, rounds=ROUNDS, runs=1, workers=1)
    return measure_cpu_seconds(job) / ROUNDS


def measure_noregret(payoffs: Floats) -> Iterator[Timing]:
    program = [NOREGRET_PYTHON, str(Path(__file__).with_name("noregret_loop.py"))]
    output = subprocess.check_output(program, input=json.dumps(payoffs.tolist()), text=True)
    for name, seconds in json.loads(output).items():
        yield f"{name}:feedback=strategy", "noregret", seconds


def measure_nashpy_and_quantecon(payoffs: Floats) -> Iterator[Timing]:
    import nashpy
    from quantecon import game_theory as qe
    from scipy.stats import expon

    nash = nashpy.Game(payoffs)
    form = qe.NormalFormGame([qe.Player(payoffs), qe.Player(-payoffs.T)])
    plain, perturbed = qe.FictitiousPlay(form), qe.StochasticFictitiousPlay(form, expon(scale=0.1))
    for agent, library, job in [
        ("fictitious-play", "Nashpy", lambda: deque(nash.fictitious_play(PEER_ROUNDS), 0)),
        ("fictitious-play", "QuantEcon", lambda: plain.play(num_reps=PEER_ROUNDS)),
        ("ftpl", "QuantEcon", lambda: perturbed.play(num_reps=PEER_ROUNDS)),
        (
            "smooth-fictitious-play",
            "Nashpy",
            lambda: deque(nash.stochastic_fictitious_play(PEER_ROUNDS), 0),
        ),
    ]:
        yield agent, library, measure_cpu_seconds(job) / PEER_ROUNDS


def run() -> None:
    timers = [measure_noregret, measure_nashpy_and_quantecon]
    if subprocess.run([NOREGRET_PYTHON, "-c", "import noregret"], capture_output=True).returncode:
        print("Skipped noregret, which cannot be imported; set NOREGRET_PYTHON to compare with it.")
        timers.remove(measure_noregret)
    rows = []
    for actions in (3, 10):
        payoffs = np.random.default_rng(0).uniform(-1, 1, (actions, actions))
        for agent, library, peer_time in chain.from_iterable(timer(payoffs) for timer in timers):
            own_time = measure_regretlab(agent, payoffs)
            name = agent.partition(":")[0]
            rows.append(
                [name, actions, own_time * 1e9, library, peer_time * 1e9, peer_time / own_time]
            )
    print_table(
        f"One run of self-play, in CPU ns per round (target: {TARGET_SPEEDUP}x)",
        ["learner", "actions", "regretlab ns", "library", "library ns", "ratio"],
        rows,
    )
