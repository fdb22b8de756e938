"""The default tournament from process start: its time, and the cost of storing and of scale."""

import cProfile
import pstats
import tempfile
from pathlib import Path

import numpy as np
from timing import measure_peak_megabytes, measure_wall_seconds, run_python

import regretlab as rl
from regretlab.arena.tournaments import DEFAULT_GAMES
from regretlab.reports.terminal import print_table


def _run_command(*options: str) -> None:
    run_python("-m", "regretlab", "tournament", *options)


def _measure_memory(games: list[str]) -> float:
    return measure_peak_megabytes(
        f"import regretlab; regretlab.tournament({games}, workers=2, attack=False).standings()"
    )


def _measure_small_games(named: bool) -> float:
    games = np.random.default_rng(0).random((1000, 3, 3))
    argument = dict(enumerate(games)) if named else list(games)
    return measure_wall_seconds(
        lambda: rl.tournament(argument, "giga", rounds=10, runs=4, attack=False), 1
    )


def _measure_twelve_players() -> tuple[float, float]:
    """The seconds of a tournament without the attack, and of its Nash gaps."""
    game = rl.games.MatrixGame(*np.random.default_rng(0).random((12,) + (2,) * 12))
    with cProfile.Profile() as profile:
        rl.tournament(game, ["giga", "hedge"], attack=False, workers=1)
    profiles = pstats.Stats(profile).get_stats_profile().func_profiles
    return profiles["tournament"].cumtime, profiles["deviation_gains"].cumtime


def run() -> None:
    one_worker = measure_wall_seconds(lambda: _run_command("--workers", "1"))
    two_workers = measure_wall_seconds(lambda: _run_command("--workers", "2"))
    without_attack = measure_wall_seconds(lambda: _run_command("--workers", "2", "--no-attack"))
    with tempfile.TemporaryDirectory() as scratch:
        stored = measure_wall_seconds(
            lambda: _run_command("--workers", "2", "--out", tempfile.mkdtemp(dir=scratch))
        )
        output_directory = str(next(Path(scratch).iterdir()))
        resumed = measure_wall_seconds(lambda: _run_command("--out", output_directory))
        report = measure_wall_seconds(
            lambda: run_python("-m", "regretlab", "report", output_directory), repeats=1
        )
    games = list(DEFAULT_GAMES)
    small = _measure_memory(games)
    large = _measure_memory(games + [f"random:seed={seed}" for seed in range(9 * len(games))])
    named, unnamed = _measure_small_games(True), _measure_small_games(False)
    _measure_twelve_players()  # the first time may compile
    total_seconds, gap_seconds = _measure_twelve_players()
    print_table(
        "The default tournament, from process start",
        ["work", "measured", "against", "ratio", "target"],
        [
            ["two workers (s)", two_workers, None, None, "at most 12 s"],
            [
                "without the attack, against with (s)",
                without_attack,
                two_workers,
                without_attack / two_workers,
                "",
            ],
            [
                "one worker, against two (s)",
                one_worker,
                two_workers,
                one_worker / two_workers,
                "at least 1.7",
            ],
            ["stored, against not (s)", stored, two_workers, stored / two_workers, "at most 1.25"],
            ["run again, with nothing to play (s)", resumed, None, None, ""],
            ["its report (s)", report, None, None, "under 10 s"],
            ["ten times the games, peak memory (MB)", large, small, large / small, "at most 2"],
            [
                "1,000 games in a list, against named (s)",
                unnamed,
                named,
                unnamed / named,
                "about 1",
            ],
            [
                "12 players: Nash gaps, against the total (s)",
                gap_seconds,
                total_seconds,
                gap_seconds / total_seconds,
                "",
            ],
        ],
    )
