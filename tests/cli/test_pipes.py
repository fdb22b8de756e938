"""A pipe that closes early, as with `head`, does not prevent any output file."""

from pathlib import Path

import click
import pytest
from click.testing import CliRunner

import regretlab as rl
from regretlab.cli import main


@pytest.mark.parametrize(
    "line",
    [
        "play rps giga giga --rounds 9 --json",
        "attack rps giga --rounds 9 --budget 8 --json",
        "tournament --game rps --agent giga --rounds 9 --no-attack --export x.csv --json",
        "score log.csv --game rps --action own --other other --export x.csv --json",
        "experiment tracking --rounds 9 --json",
        "evolve chicken --json",
        "report results --export x.csv",
    ],
)
def test_files_are_written_before_anything_is_printed(line, tmp_path, monkeypatch):
    def raise_broken_pipe(*_, err=False, **__):
        if not err:
            raise BrokenPipeError

    monkeypatch.chdir(tmp_path)
    Path("log.csv").write_text("own,other\nrock,paper\nrock,rock\n")
    rl.tournament(["rps"], ["giga"], rounds=9, runs=2, attack=False, out="results")
    monkeypatch.setattr(click, "echo", raise_broken_pipe)
    monkeypatch.setattr("builtins.print", raise_broken_pipe)
    result = CliRunner().invoke(main, [*line.split(), "--plot", "x.svg"])
    assert isinstance(result.exception, BrokenPipeError)
    assert Path("x.svg").is_file()
    assert Path("x.csv").is_file() == ("--export" in line)
