import numpy as np
import pytest
from cli_runner import run_cli, run_cli_json

import regretlab as rl


def test_defaults_equal_the_library_defaults():
    output = run_cli_json("evolve bertrand")
    assert output["alpha_rank"] == rl.games.alpha_rank("bertrand").tolist()
    assert output["fixation"] == rl.games.fixation("bertrand").tolist()


def test_settings_reach_each_method():
    output = run_cli_json("evolve chicken --alpha 0.2 --population 10 --no-local --time 1")
    assert output["alpha_rank"] == rl.games.alpha_rank("chicken", 0.2, 10, local=False).tolist()
    assert output["fixation"] == rl.games.fixation("chicken", 0.2, 10).tolist()
    assert output["replicator"] == pytest.approx(rl.games.replicator("chicken", times=1))


def test_an_orbit_averages_to_the_equilibrium():
    output = run_cli_json("evolve biased-rps")
    assert output["nash_shares"] == pytest.approx([0.25, 0.5, 0.25])
    assert output["replicator_mean"] == pytest.approx([0.25, 0.5, 0.25], abs=0.01)


def test_separate_populations_list_the_likeliest_mutant():
    lines = [
        line.split() for line in run_cli("evolve prisoners-dilemma --separate").stdout.splitlines()
    ]
    probability = f"{np.expm1(-2) / np.expm1(-100):.4g}"
    assert ["cooperate", "cooperate", "0", "player", "0:", "defect", probability] in lines
    assert ["defect", "defect", "1"] in [line[:3] for line in lines]


def test_stored_results_shadow_a_game_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "chicken").mkdir()
    assert run_cli_json("evolve chicken")["actions"][0] == ["swerve", "straight"]
    agents = ["fixed:strategy=0", "fixed:strategy=1"]
    rl.tournament(["rps"], agents, rounds=5, runs=2, attack=False, workers=1, out="rps")
    output = run_cli_json("evolve rps --game rps --plot out/agents.svg")
    assert output["actions"][0] == agents and output["nash_average"] == pytest.approx([-0.5, 0])
    assert agents[0] in (tmp_path / "out/agents.svg").read_text()


def test_size_limit_omits_only_that_method():
    result = run_cli("evolve random:rows=71 --time 1")
    assert "Omitted: α-rank" in result.stderr and "average" in result.stdout
    assert run_cli_json("evolve jordan")["nash_average"] is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rps --alpha -1", "alpha must be at least 0"),
        ("rps --time 0", "time must be positive"),
        ("rps --game rps", "requires a tournament directory; got 'rps'"),
        ("rps --learner giga", "require --plot"),
        ("rps --rounds 5", "requires --learner"),
    ],
)
def test_invalid_options_are_rejected(text, message):
    result = run_cli(f"evolve {text}")
    assert result.exit_code and message in result.stderr


def test_per_player_alpha_rank_is_the_marginal_distribution():
    name = "random:rows=2,columns=3"
    ranks = rl.games.alpha_rank(name, 0.05)
    lines = [
        line.split()[:2] for line in run_cli(f"evolve {name} --alpha 0.05").stdout.splitlines()
    ]
    for shares in (ranks.sum(axis=1), ranks.sum(axis=0)):
        assert all([str(a), f"{share:.4g}"] in lines for a, share in enumerate(shares))


def test_a_learners_portrait_is_saved(tmp_path):
    run_cli(f"evolve stag-hunt --learner hedge --rounds 20 --plot {tmp_path / 'a.svg'}")
    assert "20 rounds from 36 starts" in (tmp_path / "a.svg").read_text()
