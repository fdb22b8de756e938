import re
from pathlib import Path

import numpy as np
import pytest
from cli_runner import run_cli, run_cli_json

import regretlab as rl

DATA = Path(__file__).parents[1] / "games" / "data"


def test_tol_prints_the_gap_reached():
    output = run_cli_json("solve random-zero-sum:rows=200 --tol 0.01")
    gap = rl.games.load("random-zero-sum:rows=200").nash_gap(output["equilibria"][0])
    assert 1e-3 < output["nash_gap"] == gap <= 0.01
    assert f"Nash gap of {gap:.4g}" in run_cli("solve random-zero-sum:rows=200 --tol 0.01").stdout


def test_correlated_equilibrium_and_welfare_range():
    output = run_cli_json("solve chicken --kind correlated --objective -welfare")
    assert np.ravel(output["joint"]) == pytest.approx([0, 0.4, 0.4, 0.2])
    assert output["payoffs"] == pytest.approx([3.6, 3.6])
    assert output["welfare_range"] == pytest.approx([7.2, 10.5])
    assert re.search(r"swerve +straight +1/4", run_cli("solve chicken --kind correlated").stdout)
    name = "random:rows=4,columns=5,seed=3"
    game, coarse = rl.games.load(name), run_cli_json(f"solve {name} --kind coarse-correlated")
    assert tuple(coarse["welfare_range"]) == game.welfare_range(True) != game.welfare_range()


def test_logit_equilibrium_equals_the_library():
    output = run_cli_json("solve chicken --kind logit --precision 2")
    assert np.array_equal(output["strategies"], rl.games.load("chicken").quantal_response(2))
    assert "swerve: 0.5712" in run_cli("solve chicken --kind logit --precision 1").stdout


def test_gambit_enumerates_all_equilibria(monkeypatch):
    pytest.importorskip("pygambit")
    monkeypatch.chdir(DATA)
    assert "9 equilibria" in run_cli("solve nine-equilibria.nfg --solver gambit").stdout


def test_a_huge_payoff_does_not_round_a_small_mean_to_zero(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("game.npz", np.diag([1, 1e15]), np.diag([1, 1e15]))
    assert run_cli_json("solve game.npz")["payoffs"][-1] == pytest.approx([1, 1])


@pytest.mark.parametrize("kind", ["nash", "correlated", "logit --precision 1"])
def test_no_negative_zero_is_printed(kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed in range(20):
        game = rl.games.MatrixGame(
            *-np.random.default_rng(seed).integers(0, 3, (2, 3, 3)).astype(float)
        )
        game.save("game.npz")
        texts = [run_cli(f"solve game.npz --kind {kind} {form}").stdout for form in ("", "--json")]
        for text in (*texts, str(game), repr(game.equilibria())):
            assert text and not re.search(r"-0(\.0*)?(?![\d.])", text)


@pytest.mark.parametrize(
    "text, message",
    [
        ("rps --precision 1", "--precision requires --kind logit"),
        ("rps --kind logit", "requires --precision"),
        ("rps --kind correlated --tol 1", "--tol requires --kind nash"),
    ],
)
def test_an_option_of_another_kind_is_refused(text, message):
    result = run_cli("solve " + text)
    assert result.exit_code == 2 and message in result.stderr


def test_a_wide_strategy_shows_its_likeliest_actions():
    x = np.array(run_cli_json("solve random-zero-sum:rows=60")["equilibria"][0][0])
    table = run_cli("solve random-zero-sum:rows=60").stdout
    assert f"{x.argmax()}: {x.max():.4g}" in table
    assert f"and {np.count_nonzero(x) - 12} more" in table


def test_revenue_is_reported_for_each_kind_of_equilibrium():
    name = "second-price-auction"
    output = run_cli_json(f"solve {name} --kind correlated")
    assert output["price_of_anarchy"] == pytest.approx(1.25)
    assert sum(output["payoffs"]) + output["revenue"] == pytest.approx(5) == output["welfare"]
    assert "Revenue: " in run_cli(f"solve {name} --kind correlated").stdout
    assert run_cli_json(f"solve {name} --kind logit --precision 0")["revenue"] == pytest.approx(
        55 / 36
    )
    name = "first-price-auction:values=5,4,bids=3"  # both bid 2
    assert run_cli_json("solve", name)["revenue"] == [2]
    assert re.search(r"revenue.*1\.5, 1 +2", run_cli("solve", name).stdout, re.DOTALL)
    assert "revenue" not in run_cli_json("solve chicken")
