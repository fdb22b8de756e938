"""Repeated games beside the Axelrod library: speed, and `planner` in its field and elsewhere.

Run this file with a number, such as 20, to score the field on that many runs of each match.
"""

import sys
import time
from typing import Any

import axelrod as axl
import numpy as np
from timing import measure_cpu_seconds, use_one_core

import regretlab as rl
from regretlab.agents import Automaton, View
from regretlab.reports.terminal import print_table

GAME, ROUNDS, NOISE = "prisoners-dilemma", 200, 0.05
CLASSICS = {
    "fixed:strategy=cooperate": axl.Cooperator,
    "fixed:strategy=defect": axl.Defector,
    "uniform": axl.Random,
    "cycle": axl.Alternator,
    "tit-for-tat": axl.TitForTat,
    "tit-for-tat:first=defect": axl.SuspiciousTitForTat,
    "generous-tit-for-tat": axl.GTFT,
    "grim": axl.Grudger,
    "win-stay-lose-shift": axl.WinStayLoseShift,
    "zd-extortion": axl.ZDExtort2,
}
OTHER_GAMES = (
    *("chicken", "stag-hunt", "battle-of-the-sexes", "rps", "shapley", "matching-pennies"),
    *(f"random:rows={rows},seed={{}}" for rows in (2, 3, 4, 6)),
)


def benchmark_classic_tournament() -> None:
    def run_regretlab(runs: int, noise: float) -> None:
        terms: dict[str, Any] = {"rounds": ROUNDS, "runs": runs, "tremble": noise}
        rl.tournament([GAME], list(CLASSICS), attack=False, workers=1, **terms).leaderboard()

    def run_axelrod(runs: int, noise: float) -> None:
        players = [cls() for cls in CLASSICS.values()]
        terms = {"turns": ROUNDS, "repetitions": runs, "noise": noise}
        axl.Tournament(players, seed=0, **terms).play(progress_bar=False)

    rows = []
    run_axelrod(1, NOISE)
    for runs, noise in [(100, 0.0), (100, NOISE)]:
        start_time = time.process_time()
        run_axelrod(runs, noise)
        peer = time.process_time() - start_time
        own = measure_cpu_seconds(lambda runs=runs, noise=noise: run_regretlab(runs, noise))
        rows.append([f"{runs} runs, noise {noise:g}", own, peer, peer / own, "at least 100"])
    title = f"A tournament of {len(CLASSICS)} classic strategies over {ROUNDS} rounds (CPU s)"
    print_table(title, ["work", "regretlab", "Axelrod", "ratio", "target"], rows)


def benchmark_axelrod_players() -> None:
    rows = []
    for pair in [
        (axl.TitForTat, axl.Grudger),
        (axl.GTFT, axl.WinStayLoseShift),
        (axl.EvolvedFSM16, axl.FirstByJoss),
    ]:
        for noise in (0.0, NOISE):

            def run_regretlab(pair: Any = pair, noise: float = noise) -> None:
                rl.play(GAME, *pair, rounds=ROUNDS, runs=50, tremble=noise, workers=1)

            def run_axelrod(pair: Any = pair, noise: float = noise) -> None:
                players = [cls() for cls in pair]
                for seed in range(50):
                    axl.Match(players, ROUNDS, noise=noise, seed=seed).play()

            own, peer = (
                1e6 * measure_cpu_seconds(job) / (50 * ROUNDS)
                for job in (run_regretlab, run_axelrod)
            )
            names = " and ".join(cls.__name__ for cls in pair)
            rows.append([f"{names}, noise {noise:g}", own, peer, peer / own, "at least 1"])
    header = ["players", "regretlab", "Axelrod", "ratio", "target"]
    print_table("Axelrod's own players (µs a round, set-up included)", header, rows)


def benchmark_field(agent: Any = "planner", runs: int = 4) -> None:
    """The mean payoff against the 222 quick strategies. `planner` was tuned on every other one."""
    terms: dict[str, Any] = {"rounds": ROUNDS, "runs": runs, "workers": 1}
    payoffs = np.array(
        [
            [
                rl.play(GAME, agent, cls, tremble=noise, seed=seed, **terms).payoff[0, :, -1]
                for seed, cls in enumerate(axl.short_run_time_strategies)
            ]
            for noise in (0.0, NOISE)
        ]
    )

    def format_score(subset: Any) -> str:
        """The field is fixed, so only the differences between runs count as error."""
        error = np.sqrt(subset.var(axis=-1, ddof=1).mean() / subset.size)
        return f"{subset.mean():.3f} ± {error:.3f}"

    halves = {"tuning half": payoffs[:, ::2], "other half": payoffs[:, 1::2], "all": payoffs}
    rows = [[name, *map(format_score, (*subset, subset))] for name, subset in halves.items()]
    title = f"{agent} in Axelrod's field, {runs} runs each (target: 2.66 over both)"
    print_table(title, ["opponents", "quiet", "5% noise", "both"], rows)


def compute_best_mean_payoff(game: rl.games.MatrixGame, automaton: Automaton) -> float:
    """The most that seat 0 can earn a round against a drawn automaton, by value iteration."""
    plays, moves = automaton.machine(View(game, 1, 1))
    rewards, values = plays @ game.payoffs[0].T, np.zeros(len(plays))
    for _ in range(500):
        gains = (rewards + values[moves[:, 0].astype(int)]).max(axis=1) - values
        values += gains / 2
    return float(gains.mean())


def benchmark_automata() -> None:
    shares = []
    for seed in range(1000, 1400):
        game = rl.games.load(OTHER_GAMES[seed % 10].format(seed))
        automaton, worst = Automaton(states=2 + seed // 10 % 4, seed=seed), game.payoffs[0].min()
        match = rl.play(game, "planner", automaton, runs=1, checkpoints=[1000, 10_000])
        if (payoff_range := compute_best_mean_payoff(game, automaton) - worst) > 1e-9:
            shares.append((match.payoff[0, 0] - worst) / payoff_range)
    rows = [
        [rounds, share.mean(), (share >= 0.95).mean(), share.min()]
        for rounds, share in zip(("1,000", "10,000"), np.transpose(shares), strict=True)
    ]
    title = f"planner's share of the best payoff against {len(shares)} automata (target: 0.95)"
    print_table(title, ["rounds", "mean", "matches at 0.95", "minimum"], rows)


def benchmark_planning() -> None:
    def run_regretlab() -> None:
        rl.play(GAME, "planner", axl.TitForTat, rounds=ROUNDS, runs=1, tremble=NOISE)

    def run_axelrod() -> None:
        axl.Match([axl.DBS(), axl.TitForTat()], ROUNDS, noise=NOISE, seed=0).play()

    own, peer = (1e3 * measure_cpu_seconds(job, repeats=1) for job in (run_regretlab, run_axelrod))
    rows = [["one noisy match", own, peer, peer / own]]
    print_table("Planning (CPU ms)", ["work", "planner", "Axelrod's DBS", "ratio"], rows)


def run() -> None:
    use_one_core()
    benchmark_classic_tournament()
    benchmark_axelrod_players()
    benchmark_field()
    benchmark_automata()
    benchmark_planning()


if __name__ == "__main__":
    benchmark_field(runs=int(sys.argv[1]))
