"""Every function that writes a user's file replaces it atomically."""

import resource
from contextlib import contextmanager

import pandas as pd
import pytest

import regretlab as rl
from regretlab import reports


def play_match():
    return rl.play("rps", "giga", "giga", rounds=3, runs=2, workers=1)


def score_log():
    log = pd.DataFrame({"own": ["rock", "paper"], "other": ["paper", "paper"]})
    return rl.score(log, "rps", action="own", other="other", curves=True)


WRITERS = {
    "report.html": reports.write_report,
    "board.tex": reports.export_leaderboard,
    "board.pdf": lambda results, path: reports.save_tournament_plot(results, path, ["ranks"]),
    "match.png": lambda _, path: reports.save_match_plot(play_match(), path, ["paths"]),
    "match.gif": lambda _, path: reports.save_animation(play_match(), path),
    "scores.svg": lambda _, path: reports.save_score_plot(score_log(), path),
    "scores.csv": lambda _, path: reports.export_scores(score_log(), path),
    "game.nfg": lambda _, path: rl.games.load("rps").save(path),
    "game.npz": lambda _, path: rl.games.load("rps").save(path),
}


@contextmanager
def limit_file_size(byte_count):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (byte_count, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("name", WRITERS)
def test_writer_preserves_symlink_target_and_previous_file_on_failure(
    minimal_results, tmp_path, name
):
    (target := tmp_path / "target").write_bytes(b"private")
    (path := tmp_path / name).symlink_to(target)
    WRITERS[name](minimal_results, path)
    assert target.read_bytes() == b"private"

    expected = path.read_bytes()
    with (
        pytest.raises(OSError, match=f"{name}: File too large"),
        limit_file_size(len(expected) // 2),
    ):
        WRITERS[name](minimal_results, path)
    assert path.read_bytes() == expected and {*tmp_path.iterdir()} == {target, path}
