"""The RoShamBo benchmark and its command."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

import regretlab as rl
from regretlab.agents import AgentError
from regretlab.agents.opponents.roshambo import PUBLISHED_SCORES
from regretlab.arena.roshambo import BOTS, Benchmark, benchmark
from regretlab.cli import main


@pytest.fixture
def open_spiel():
    pytest.importorskip("pyspiel")


needs_open_spiel = pytest.mark.usefixtures("open_spiel")


def create_benchmark(returns, bots=BOTS):
    returns = np.array(returns, float)
    return Benchmark("agent", 0, bots, returns, np.zeros_like(returns))


def run_command(*arguments):
    return CliRunner().invoke(main, ["roshambo", *arguments, "--workers", "1"])


@needs_open_spiel
def test_deterministic_cells_equal_the_published_cross_table():
    cells = {"freqbot2": -185, "pibot": 81, "debruijn81": -23, "copybot": -74, "rotatebot": -11}
    result = benchmark("roshambo:bot=textbot", 1, bots=list(cells), workers=1)
    assert result.returns.tolist() == [list(cells.values())]


@needs_open_spiel
def test_a_bots_published_return_is_reproduced():
    _, low, high = benchmark("roshambo:bot=iocainebot", 3, workers=1).population_return
    assert low < PUBLISHED_SCORES["iocainebot"][0] < high < low + 100


@needs_open_spiel
def test_context_hedge_earns_more_than_the_best_bot():
    assert benchmark("context-hedge", 2, workers=1).population_return.estimate > 305


def test_the_measures_on_a_worked_example():
    result = create_benchmark([[100, -10, 0], [110, -14, 6]], BOTS[:3])
    assert result.population_return == pytest.approx((32, 32 - 25.41, 32 + 25.41), abs=0.01)
    assert result.exploitability.estimate == 12
    assert result.aggregate.estimate == 20
    assert result.against([BOTS[2], BOTS[0]]).aggregate.estimate == 54 + 3
    assert result.place is None


@pytest.mark.parametrize(("aggregate", "place"), [(300, 1), (260, 2), (0, 17), (-2000, 44)])
def test_the_place_counts_the_bots_above(aggregate, place):
    assert create_benchmark(np.full((2, 43), aggregate / 2)).place == place


def test_intervals_cover_the_truth_despite_the_upward_bias():
    rng = np.random.default_rng(0)
    trials = [create_benchmark(rng.normal(0, 26, (8, 43))) for _ in range(60)]
    assert np.mean([trial.exploitability.estimate for trial in trials]) > 15
    for measure in ("population_return", "exploitability", "aggregate"):
        intervals = [getattr(trial, measure) for trial in trials]
        assert np.mean([low <= 0 <= high for _, low, high in intervals]) >= 0.9


@needs_open_spiel
def test_a_users_function_gets_the_same_episodes_in_processes_and_in_play():
    def play_best_response(history):
        return np.eye(3)[(history[-1][1] + 1) % 3] if history else np.ones(3) / 3

    bots, increments = ["rockbot", "randbot", "biopic"], []
    serial = benchmark(play_best_response, 2, bots=bots, seed=5, workers=1)
    parallel = benchmark(
        play_best_response, 2, bots=bots, seed=5, workers=2, progress=increments.append
    )
    match = rl.play("rps", play_best_response, "roshambo:bot=biopic", rounds=1000, runs=2, seed=5)
    assert np.array_equal(serial.returns, parallel.returns)
    assert serial.returns[:, 2] == pytest.approx(1000 * match.payoff[0, :, -1])
    assert np.array_equal(parallel.regrets[:, 2], match.regret[0, :, -1])
    assert sum(increments) == pytest.approx(1)


@needs_open_spiel
def test_a_failing_agent_is_named():
    with pytest.raises(AgentError, match="failed in round 1"):
        benchmark(lambda history: [1, 1], 1)


@needs_open_spiel
def test_an_async_agent_is_limited_over_all_bots():
    async def raise_if_called(history):
        raise AssertionError("called")

    with pytest.raises(rl.CallLimitError, match=r"(?s)860,000 calls.*episodes=2\n"):
        benchmark(raise_if_called)
    assert json.loads(run_command("giga", "--dry-run", "--json").stdout)["total"] == 0


@needs_open_spiel
def test_the_command_prints_json():
    printed = json.loads(run_command("fixed:strategy=[0,1,0]", "--episodes", "1", "--json").stdout)
    rock = printed["bots"][BOTS.index("rockbot")]
    assert (rock["return"], rock["regret"], rock["return_interval"]) == (1000, 0, [None, None])
    assert printed["aggregate"] == pytest.approx(
        printed["population_return"] - printed["exploitability"]
    )
    assert (printed["episodes"], printed["exploitability"] > 990) == (1, True)


@needs_open_spiel
def test_the_command_prints_the_episodes_the_place_and_the_bias():
    output = run_command("uniform", "--episodes", "2").stdout
    assert "uniform against 43 bots, 2 episodes each" in output
    assert "of 44, among the bots" in output
    assert "errs high with few episodes" in output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["contex-hedge"], "did you mean 'context-hedge'"),
        (["giga", "--bot", "iocaine"], "did you mean 'iocainebot'"),
        (["giga", "--episodes", "0"], "episodes must be at least 1"),
        (["giga", "--episodes", "1e9"], "past the limit"),
    ],
)
def test_invalid_arguments_exit_with_a_message(arguments, message):
    result = run_command(*arguments)
    assert result.exit_code == 1
    assert message in result.stderr
