"""The worst-case search: its accuracy against exact answers, and its CPU time."""

import itertools
import sys
from functools import partial
from pathlib import Path

import numpy as np
from timing import measure_cpu_seconds, use_one_core

import regretlab as rl

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import worst_cases  # the exact answers and the flawed learners

LEARNERS = ("giga", "hedge", "regret-matching", "optimistic-hedge")


def generate_games(count, columns, seed):
    rng = np.random.default_rng(seed)
    for _ in range(count):
        shape = rng.integers(2, 7), columns
        yield rl.games.MatrixGame(rng.normal(size=shape)), rng


def search_regret(game, agent, rounds):
    return rl.worst_case(game, agent, rounds=rounds).expected_regret


def print_ratios(title, ratios):
    low, mean, high = min(ratios), np.mean(ratios), max(ratios)
    print(f"{title}: {len(ratios)} cases, minimum {low:.3f}, mean {mean:.3f}, maximum {high:.3f}")


def measure_accuracy():
    for agent in LEARNERS:
        print(rl.worst_case("matching-pennies", agent))
    ratios = []
    for columns, max_rounds in ((2, 5000), (3, 250), (4, 50)):
        for game, rng in generate_games(12, columns, 4027 + columns):
            rounds = int(rng.integers(10, max_rounds))
            exact = worst_cases.compute_hedge_optimum(game.payoffs[0], rounds)
            ratios.append(search_regret(game, "hedge", rounds) / exact)
    print_ratios("Over Hedge's exact worst case", ratios)
    games = [game for columns in (2, 3) for game, _ in generate_games(4, columns, 3027 + columns)]
    exhaustive_ratios, baseline_ratios = [], []
    for game, agent in itertools.product(games, LEARNERS):
        rounds = 14 if game.shape[1] == 2 else 9
        best = worst_cases.compute_exhaustive_optimum(game, agent, rounds)
        exhaustive_ratios.append(search_regret(game, agent, rounds) / best)
        sequences = worst_cases.build_baseline_sequences(game, agent, 1500)
        best = worst_cases.compute_sequence_regrets(game, agent, sequences).max()
        baseline_ratios.append(search_regret(game, agent, 1500) / best)
    print_ratios("Over the best of all sequences", exhaustive_ratios)
    print_ratios("Over the best of the baseline sequences", baseline_ratios)


def measure_flawed_learners():
    hedge = rl.worst_case("rps", "hedge").regret
    for learners in (worst_cases.KNOWN_FLAWS, worst_cases.HELD_OUT_FLAWS):
        ratios = {
            flawed.__name__: rl.worst_case("rps", flawed).regret / hedge for flawed in learners
        }
        print("Times Hedge's worst:", ", ".join(f"{name} {x:.1f}" for name, x in ratios.items()))


def measure_cpu_time():
    for actions, rounds in ((3, 10**3), (3, 10**4), (3, 10**5), (30, 10**4), (300, 10**4)):
        game = f"random:rows={actions},columns={actions}"
        seconds = measure_cpu_seconds(
            partial(rl.worst_case, game, "giga", rounds=rounds, workers=1), 1
        )
        print(f"giga, {actions} actions, {rounds:,} rounds: {seconds:.2f} s")


def run():
    use_one_core()
    measure_accuracy()
    measure_flawed_learners()
    measure_cpu_time()
