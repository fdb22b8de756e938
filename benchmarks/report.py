"""The time to write the report of a stored tournament of 2 games and of 20 games."""

import tempfile
from pathlib import Path

import numpy as np
from timing import measure_wall_seconds, run_python

import regretlab as rl
from regretlab.reports.terminal import print_table

AGENTS = [
    f"{rule}:eta={eta:.3g}" for rule in ("giga", "hedge") for eta in np.geomspace(0.01, 1, 20)
]


def store_tournament(game_count: int, directory: Path) -> None:
    """The attack budget is small, since the report's time does not depend on the opponent."""
    names = [f"random:rows=3,seed={seed}" for seed in range(game_count)]
    rl.tournament(names, AGENTS, rounds=1000, attack_budget=8, out=directory)


def _measure_report(game_count: int, directory: Path) -> list[float]:
    store_tournament(game_count, directory)
    page = directory / "report.html"
    command_seconds = measure_wall_seconds(
        lambda: run_python("-m", "regretlab", "report", str(directory))
    )
    function_seconds = measure_wall_seconds(lambda: rl.reports.write_report(directory, page))
    return [game_count, command_seconds, function_seconds, page.stat().st_size / 1e6]


def run() -> None:
    with tempfile.TemporaryDirectory() as root:
        rows = [_measure_report(count, Path(root, str(count))) for count in (2, 20)]
    print_table(
        f"The report of {len(AGENTS)} agents from their directory; the target for 20 games is 10 s",
        ["games", "command, from\nprocess start (s)", "write_report (s)", "page (MB)"],
        rows,
    )
