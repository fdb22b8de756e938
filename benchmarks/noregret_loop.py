"""Time noregret's learners in self-play. It needs Python 3.12, so it runs as a program of its own.

It reads a zero-sum game as JSON, and prints the seconds per round for each learner.
"""

import json
import sys
from functools import partial
from typing import Any

import noregret as nr
import numpy as np
from timing import measure_cpu_seconds

ROUNDS = 1000
HEDGE = partial(nr.MultiplicativeWeightsUpdate, learning_rate=0.1)
LEARNERS = {
    "giga": partial(nr.OnlineGradientDescent, learning_rate=0.1),
    "lazy-projection": partial(nr.EuclideanRegularization, learning_rate=0.1),
    "hedge": HEDGE,
    "optimistic-hedge": HEDGE,
    "regret-matching": nr.RegretMatching,
    "regret-matching-plus": nr.RegretMatchingPlus,
    "predictive-regret-matching-plus": nr.RegretMatchingPlus,
    "discounted-regret-matching": nr.DiscountedRegretMatching,
    "swap": partial(nr.BlumMansour, regret_minimizer_type=HEDGE),
}


def run_self_play(name: str, payoffs: Any) -> None:
    row, column = (LEARNERS[name](nr.FloatingPointKernel(), m) for m in payoffs.shape)
    predicts = name.startswith(("optimistic", "predictive"))
    for _ in range(ROUNDS):
        x, y = row.output(predicts), column.output(predicts)
        row.observe(payoffs @ y)
        column.observe(-(x @ payoffs))


if __name__ == "__main__":
    game = np.array(json.load(sys.stdin))
    times = {
        name: measure_cpu_seconds(partial(run_self_play, name, game)) / ROUNDS for name in LEARNERS
    }
    print(json.dumps(times))
