import json

import numpy as np
import pytest
from click.testing import CliRunner

import regretlab as rl
from regretlab.cli.experiment import experiment
from regretlab.experiments import collusion

FAST_SETTINGS = {"prices": 4, "cooling": 2e-3, "stable": 500}


def test_default_profit_gain_and_punishment_match_the_paper():
    """The paper's gain is 0.849, and runs differ with a standard deviation of about 0.11."""
    measures = collusion(16).measures
    assert measures["profit_gain"] == pytest.approx(0.849, abs=3 * 0.11 / 4)
    assert 1.5e6 < measures["rounds"] < 2.2e6 and not measures["unsettled"]
    others = measures["response"]["others"]
    assert others[0] == pytest.approx(others[1], abs=0.02) and others[2] < others[0] - 0.1
    assert others[-1] == pytest.approx(others[0], abs=0.03)


@pytest.mark.parametrize(("firms", "recall"), [(2, 1), (3, 1), (2, 2), (2, 0)])
def test_stopping_round_and_profit_match_a_replay_with_frozen_policies(firms, recall):
    measures = collusion(12, firms=firms, recall=recall, **FAST_SETTINGS).measures["by_run"]
    game, market = f"bertrand:players={firms},prices=4", rl.games.LogitMarket(firms)
    agents = [rl.agents.QLearning(0.15, 1, 0.95, recall, 2e-3, "average")] * firms
    max_rounds = max(measures["rounds"])
    match = rl.play(
        game, agents, runs=12, rounds=max_rounds, checkpoints=range(50, max_rounds + 1, 50)
    )
    stable = np.min([notes["stable"] for notes in match.notes], axis=0) >= 500
    assert match.rounds[stable.argmax(axis=1)].tolist() == measures["rounds"]
    for run in range(0, 12, 3):
        live = rl.LiveMatch(game, agents, runs=12, rounds=measures["rounds"][run]).advance()
        frozen = [live.trained(firm, run, frozen=True) for firm in range(firms)]
        prices = rl.play(game, frozen, runs=1, rounds=1000, history=True).actions[0, -840:]
        profit = market.profits(market.grid(4)[0][prices]).mean()
        assert measures["profit_gain"][run] == pytest.approx(market.profit_gain(profit))
        period = next(n for n in range(1, 840) if (prices[n:] == prices[:-n]).all())
        cycle_types = {1: "length 1, unequal" if np.ptp(prices) else "length 1, equal prices"}
        assert measures["cycle"][run] == (cycle_types | {2: "length 2"}).get(period, "longer")


def test_command_writes_json_and_a_plot_and_reports_unconverged_runs(tmp_path):
    arguments = f"collusion --runs 1 --rounds 2000 --json --plot {tmp_path / 'a.png'}"
    output = json.loads(CliRunner().invoke(experiment, arguments, catch_exceptions=False).stdout)
    assert (output["rounds"], output["unsettled"]) == (2000, 1)
    assert output["profit_gain"] == output["results"][-1]["profit_gain"]
    assert "had not converged" in output["notes"][-1] and (tmp_path / "a.png").stat().st_size


def test_integer_parameters_accept_integral_floats():
    counts = {"runs": 4, "firms": 2, "rounds": 600}
    expected = collusion(**counts, **FAST_SETTINGS)
    actual = collusion(**{name: float(n) for name, n in counts.items()}, **FAST_SETTINGS)
    assert (actual.title, actual.notes) == (expected.title, expected.notes)
    assert actual.measures == expected.measures
