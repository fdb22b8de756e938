"""Output in cp1252, as when it is redirected on Windows."""

import json
import os
import subprocess
import sys
from pathlib import Path

import click
import pytest
from cli_runner import run_cli

import regretlab as rl
from regretlab.cli import main


def run_in_cp1252(*arguments):
    result = run_cli("", *arguments, charset="cp1252")
    assert result.exit_code == 0, result.output
    return result.stdout_bytes.decode("cp1252")


def iter_command_paths(command=main, path=()):
    yield path
    for name, subcommand in command.commands.items() if isinstance(command, click.Group) else ():
        yield from iter_command_paths(subcommand, (*path, name))


@pytest.mark.parametrize("path", list(iter_command_paths()), ids=" ".join)
def test_every_command_prints_its_help(path):
    assert "\\u" not in run_in_cp1252(*path, "--help")


def test_subprocess_transliterates_greek_letters():
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    process = subprocess.run(
        [sys.executable, "-m", "regretlab", "list"], env=environment, capture_output=True
    )
    assert process.returncode == 0
    assert b"epsilon" in process.stdout
    assert b"\\u" not in process.stdout


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("play g.npz docg:epsilon=1 giga --rounds 9", "epsilon = "),
        ("solve g.npz", "\\u77f3"),
        ("evolve g.npz", "café"),
        ("score log.csv --game g.npz --action own --other other --by who", "Omega"),
        ("tournament --game g.npz --agent giga --agent hedge --rounds 9 --no-attack", "hedge"),
        ("attack g.npz giga --rounds 9 --budget 8", "café"),
        ("experiment sensors --rounds 9 --runs 2", "regret"),
    ],
)
def test_a_command_prints_any_label(line, expected, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rl.games.MatrixGame([[1, -1], [-1, 1]], actions=[["石", "café"]] * 2).save("g.npz")
    Path("log.csv").write_text("who,own,other\nΩ,石,café\nΩ,石,石\n", encoding="utf-8")
    assert expected in run_in_cp1252(*line.split())
    assert json.loads(run_in_cp1252(*line.split(), "--json"))


def test_report_prints_any_path(tmp_path):
    rl.tournament(["rps"], ["giga"], rounds=9, runs=2, attack=False, out=tmp_path / "Ω")
    assert "Omega" in run_in_cp1252("report", str(tmp_path / "Ω"))
