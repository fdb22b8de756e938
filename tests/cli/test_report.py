import pandas as pd
import pytest
from cli_runner import run_cli

import regretlab as rl

SETTINGS = {"rounds": 100, "runs": 4, "workers": 1}
ARGUMENTS = ["chicken"], ["uniform", "giga"]


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("results")
    rl.tournament(*ARGUMENTS, out=directory, **SETTINGS)
    return directory


def test_report_is_written_and_stored_matches_stay_valid(directory):
    result = run_cli("report", directory)
    assert (result.exit_code, result.stdout) == (0, f"{directory / 'report.html'}\n")
    assert "2 agents on 1 game" in (directory / "report.html").read_text(encoding="utf-8")
    assert rl.tournament(*ARGUMENTS, out=directory, **SETTINGS).played == 0


def test_tables_and_a_plot_are_saved(directory, tmp_path):
    table, latex, plot = (tmp_path / name for name in ("a.csv", "a.tex", "a.svg"))
    result = run_cli(
        "report --sort mean_payoff --show leaderboard --show gap --game chicken",
        *(directory, "--export", table, "--export", latex, "--plot", plot),
    )
    assert result.stdout.splitlines() == [
        *map(str, [table, latex, plot, directory / "report.html"])
    ]
    expected = rl.load_results(directory).leaderboard("mean_payoff")
    pd.testing.assert_frame_equal(pd.read_csv(table), expected)
    assert r"\begin{tabular}" in latex.read_text()
    svg = plot.read_text(encoding="utf-8")
    assert "Mean payoff" in svg and "chicken, in self-play" in svg and "each rank" not in svg


@pytest.mark.parametrize(
    "options, message",
    [
        ("--export a.doc", ".csv, .md, .tex"),
        ("--export a.csv --sort mean_payof", "did you mean 'mean_payoff'"),
        ("--export a.csv --game chiken", "did you mean 'chicken'"),
        ("--plot a.png --show pairwize", "did you mean 'pairwise'"),
        ("--plot a.txt", ".png"),
        ("--show ranks", "requires --plot"),
        ("--game chicken", "require --plot or --export"),
    ],
)
def test_invalid_option_is_named(directory, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    result = run_cli("report", directory, *options.split())
    assert result.exit_code != 0 and message in result.stderr
    assert not list(tmp_path.iterdir())


def test_stored_feedback_is_escaped_in_every_output(directory, tmp_path, monkeypatch):
    results = rl.load_results(directory)
    results.feedback["giga"] = text = "=\\input{x} <img src=x> \x1b[2J"
    monkeypatch.setattr("regretlab.arena.load_results", lambda path: results)
    run_cli(
        "report", tmp_path, *(f"--export={tmp_path}/table.{form}" for form in ("csv", "md", "tex"))
    )
    outputs = {path.suffix: path.read_text(encoding="utf-8") for path in tmp_path.iterdir()}
    assert r"=\textbackslash{}input\{x\} \textless{}img" in outputs[".tex"]
    assert r"=\\input{x} \<img src=x\>" in outputs[".md"]
    assert "\"'=\\input{x}" in outputs[".csv"]
    assert r"=\input{x} &lt;img src=x&gt; \x1b[2J" in outputs[".html"]
    assert not any(text[-4:] in output for output in outputs.values())


def test_directory_without_a_tournament_is_not_modified(tmp_path):
    result = run_cli("report", tmp_path)
    assert result.exit_code == 1 and "holds no tournament" in result.stderr
    assert not list(tmp_path.iterdir())


def test_stale_report_is_archived_and_rewritten(tmp_path, caplog):
    page, size = tmp_path / "report.html", {"attack": False, **SETTINGS}
    rl.tournament(["chicken"], ["giga"], out=tmp_path, **size)
    run_cli("report", tmp_path)
    first = page.read_bytes()
    rl.tournament(["chicken"], ["giga"], out=tmp_path, **size)
    assert page.read_bytes() == first

    for agents in (["giga", "uniform"], ["uniform"]):
        rl.tournament(["chicken"], agents, out=tmp_path, **size)
    assert "results have changed" in page.read_text() and "regretlab report" in caplog.text
    assert (tmp_path / "archive" / "report.html").read_bytes() == first

    command = "tournament --game chicken --agent giga --agent hedge --no-attack --rounds 100"
    run_cli(command, "--runs", 4, "--out", tmp_path)
    text = page.read_text(encoding="utf-8")
    assert "2 agents on 1 game" in text and "<bdi>hedge</bdi>" in text
