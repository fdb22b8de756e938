"""The collusion experiment against a single-purpose numba loop, as used in replications.

Run this file with a number, such as 1000, to compare that many runs with the paper's table.
"""

import math
import sys
import time

import numba
import numpy as np
from timing import use_one_core

import regretlab as rl
from regretlab.experiments import collusion
from regretlab.reports.terminal import print_table

PAPER = [(0.277, 0.866), (0.366, 0.855), (0.238, 0.846), (0.119, 0.793), (1.0, 0.849)]
"""The share of 1,000 runs and the profit gain, for each row of the experiment."""


@numba.njit
def run_reference_loop(profits: np.ndarray, seed: int) -> int:
    """The number of rounds until one pair of firms converges."""
    random, prices = np.random, len(profits)
    random.seed(seed)
    values = np.zeros((2, prices**2, prices)) + profits.sum(axis=1) / (0.05 * prices)
    best = np.full((2, prices**2), values[0, 0].argmax())
    actions, state, epsilon, t, last_change = np.zeros(2, np.int64), 0, 1.0, 0, 0
    while t - last_change < 100_000:
        t, epsilon = t + 1, epsilon * math.exp(-4e-6)
        for firm in range(2):
            actions[firm] = (
                random.randint(prices) if random.random() < epsilon else best[firm, state]
            )
        next_state = actions[0] * prices + actions[1]
        for firm in range(2):
            own, next_value = actions[firm], values[firm, next_state, best[firm, next_state]]
            target = profits[own, actions[1 - firm]] + 0.95 * next_value
            values[firm, state, own] += 0.15 * (target - values[firm, state, own])
            greedy_price = 0
            for price in range(1, prices):
                if values[firm, state, price] > values[firm, state, greedy_price]:
                    greedy_price = price
            if greedy_price != best[firm, state]:
                best[firm, state], last_change = greedy_price, t
        state = next_state
    return t


def run() -> None:
    use_one_core()
    profits, rows = np.array(rl.games.load("bertrand").payoffs[0]), []
    run_reference_loop(profits, 0)
    for runs in (1, 16):
        collusion(runs, rounds=10)
    for runs in (16, 100):
        start_time = time.process_time()
        collusion(runs, workers=1)
        middle_time = time.process_time()
        for seed in range(runs):
            run_reference_loop(profits, seed)
        own, reference = middle_time - start_time, time.process_time() - middle_time
        rows.append([f"{runs} runs", own, reference, reference / own, "at least 2"])
    print_table("Collusion (CPU s)", ["work", "regretlab", "loop", "ratio", "target"], rows)


def print_paper_comparison(runs: int) -> None:
    rows = []
    for row, (share, gain) in zip(collusion(runs).results, PAPER, strict=True):
        error = math.sqrt(share * (1 - share) * (1 / runs + 1 / 1000))
        rows.append([row["cycle"], row["share"], share, error, row["profit_gain"], gain])
    header = ["cycle", "share", "paper's", "error of\ndifference", "profit gain", "paper's"]
    print_table(f"{runs:,} runs", header, rows)


if __name__ == "__main__":
    print_paper_comparison(int(sys.argv[1]))
