import functools
import shlex
import threading

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas import DataFrame

import regretlab as rl
from regretlab.agents import AgentError
from regretlab.arena import spec_builder
from regretlab.arena.matches import create_match_factory, draw_opening_actions
from regretlab.arena.specification import TournamentSettings
from regretlab.cli import main
from regretlab.engine.terms import Terms
from regretlab.games import MatrixGame

PLAY = {"rounds": 200, "runs": 8, "seed": 3, "workers": 1}
SMALL = PLAY | {"attack": False}
WIDE = MatrixGame([[3, 0, 1], [1, 2, 0]], [[0, 50, 10], [40, 0, 20]], name="wide")
GAMES, AGENTS = ["biased-rps", WIDE, "jordan"], ["giga", "hedge", "uniform"]


@pytest.fixture(scope="module")
def results():
    return rl.tournament(GAMES, AGENTS, ["adversary"], **SMALL)


def compute_expected_measures(game, agent, opponent):
    """Scaled [regret rate or payoff, run] from `play`, averaged over the agent's seats."""
    game, seats = rl.games.load(game), []
    for seat in range(game.players):
        players = [agent if s == seat else opponent for s in range(game.players)]
        match, payoffs = rl.play(game, *players, **PLAY), game.payoffs[seat]
        values = match.regret_rate[seat, :, -1], match.payoff[seat, :, -1] - payoffs.min()
        seats.append(np.array(values) / np.ptp(payoffs))
    return np.mean(seats, axis=0)


def test_the_leaderboard_equals_measures_from_play(results):
    leaderboard = results.leaderboard().set_index("agent")
    for agent in AGENTS:
        cells = np.array(
            [
                [compute_expected_measures(g, agent, o) for o in [*AGENTS, "adversary"]]
                for g in GAMES
            ]
        )
        rate, payoff = cells.mean(axis=(0, 1, 3))
        row = leaderboard.loc[agent]
        assert row.mean_regret_rate == pytest.approx(rate)
        assert row.mean_payoff == pytest.approx(payoff)
        reference = cells[:, :, 0].mean(axis=2).max(axis=1).mean()
        assert row.worst_regret_rate_low <= row.worst_regret_rate <= reference + 1e-12
        assert reference <= row.worst_regret_rate_high
        assert row.worst_regret_rate == pytest.approx(reference, abs=0.01)
        assert results.pairwise().loc[agent, "adversary"] == pytest.approx(cells[:, 3, 0].mean())
    assert leaderboard.index[-1] == "uniform" and leaderboard["rank"].iloc[-1] == 3


def test_self_play_gap_is_scaled_for_each_player(results):
    forced = draw_opening_actions(WIDE, TournamentSettings(Terms(200), runs=8, seed=3))
    assert set(forced[0]) == {0, 1} and set(forced[1]) == {0, 1, 2}
    match = rl.LiveMatch(WIDE, "giga", "giga", **PLAY).advance(3, force=forced).finish()
    gap = (WIDE.deviation_gains(match.average_strategy) / [3, 50]).sum(axis=1).mean()
    leaderboard = results.leaderboard(game="wide").set_index("agent")
    assert leaderboard.self_play_nash_gap["giga"] == pytest.approx(gap)


def test_table_and_curves_repeat_a_match_exactly(results):
    match = rl.play(WIDE, "hedge", "giga", **PLAY)
    cell = "game == 'wide' and agent == 'giga' and opponent == 'hedge' and seat == 1"
    assert results.table().query(cell).regret.tolist() == match.regret[1, :, -1].tolist()
    curve = results.curves("wide").query(cell)
    assert curve["round"].tolist() == match.rounds.tolist()
    np.testing.assert_allclose(curve.regret_rate, match.regret_rate[1].mean(axis=0))
    np.testing.assert_allclose(curve.average_nash_gap, match.average_nash_gap.mean(axis=0))
    np.testing.assert_array_equal(curve.bound, match.bound[1])
    np.testing.assert_array_equal(curve.strategy_2, match.strategy_path[1][0, :, 2])
    margin = 2.364624 * match.regret[1].std(axis=0, ddof=1) / 8**0.5
    np.testing.assert_allclose(curve.regret_high - curve.regret, margin, rtol=1e-5)
    assert not results.table().duplicated(["game", "agent", "opponent", "seat", "run"]).any()


def test_views_agree_with_each_other(results):
    leaderboard = results.leaderboard()
    games = results.by_game().groupby("agent")[list(results.measures)].mean().loc[leaderboard.agent]
    np.testing.assert_allclose(games, leaderboard[list(results.measures)], atol=1e-3)
    against = results.by_opponent().pivot(index="agent", columns="opponent", values="mean_payoff")
    table = results.pairwise("mean_payoff")
    assert list(table.columns) == [*leaderboard.agent, "adversary"]
    np.testing.assert_allclose(against.loc[table.index, table.columns], table)
    assert results.leaderboard("mean_payoff").mean_payoff.is_monotonic_decreasing
    assert results.rank_probabilities().loc["uniform", 3] == 1
    estimate, low, high = results.difference("uniform", "giga")
    worst = leaderboard.set_index("agent").worst_regret_rate
    assert 0 < low < estimate < high and estimate == pytest.approx(worst.uniform - worst.giga)
    with pytest.raises(ValueError, match="did you mean 'mean_payoff'"):
        results.leaderboard("mean_payof")


@settings(max_examples=5)
@given(st.integers(0, 99), st.sampled_from([2.0**-40, 1024.0]), st.permutations(AGENTS))
def test_units_and_order_do_not_matter(seed, scale, order):
    payoffs = np.random.default_rng(seed).integers(0, 9, (2, 3, 2))
    reference = rl.tournament([tuple(payoffs)], AGENTS, **SMALL).leaderboard()
    transformed = rl.tournament([tuple(scale * (payoffs + 7))], order, **SMALL).leaderboard()
    first, second = (
        leaderboard.set_index("agent").sort_index() for leaderboard in (reference, transformed)
    )
    pd.testing.assert_frame_equal(first, second, atol=1e-9)


def test_name_collisions_are_numbered_and_duplicates_dropped():
    games = [MatrixGame([[1, 0], [0, 1]]), MatrixGame([[2, 0], [0, 1]]), [[1, 0], [0, 1]]]
    agents = [lambda h: [1, 0], lambda h: [0, 1], "giga", rl.agents.GIGA(decay=0.5)]
    results = rl.tournament(games, agents, ["giga"], rounds=5, runs=2, attack=False)
    assert list(results.games) == ["game", "game #2"]
    assert results.agents == ("<lambda>", "<lambda> #2", "giga") and results.opponents == ()
    assert results.played == 2 * 3 * 3


def test_identical_agents_share_a_rank_and_labels_are_escaped():
    agents = {"<b>x</b>": "giga", "duplicate": "giga", "u": "uniform"}
    results = rl.tournament({"mine": "biased-rps"}, agents, **SMALL)
    assert results.leaderboard()["rank"].tolist() == [1, 1, 3]
    np.testing.assert_allclose(results.rank_probabilities().loc["duplicate"], [0.5, 0.5, 0])
    assert "<b>" not in results._repr_html_() and "&lt;b&gt;x" in results._repr_html_()
    assert results.games["mine"].name == "mine"
    exec(results.command, scope := {})
    pd.testing.assert_frame_equal(scope["results"].table(), results.table())


def test_the_shell_command_reproduces_the_results():
    agents = [rl.agents.GIGA(eta=0.25, start=[1, 0]), "hedge"]
    results = rl.tournament(
        "chicken",
        agents,
        "adversary",
        noise=0.5,
        alternate=True,
        last=7,
        policy_regret=True,
        **SMALL,
    )
    output = CliRunner().invoke(main, [*shlex.split(results.command)[1:], "--json"]).stdout
    assert all(repr(row["mean_payoff"]) in output for row in results.standings())


@pytest.mark.parametrize("ranked", [False, True])
def test_an_agent_is_skipped_in_a_game_that_it_does_not_fit(ranked):
    agents = ["giga", "hedge"] + ["tit-for-tat"] * ranked
    results = rl.tournament(["chicken", WIDE], agents, ["tit-for-tat"], **SMALL)
    assert results.agents == ("giga", "hedge") and results.opponents == ("tit-for-tat",)
    assert [problem[:2] for problem in results.skipped] == [("tit-for-tat", "wide")]
    assert not results.failures and "tit-for-tat" in results.notes[0]
    expected = rl.tournament([WIDE], ["giga", "hedge"], **SMALL)
    pd.testing.assert_frame_equal(results.leaderboard(game="wide"), expected.leaderboard())
    assert rl.tournament([WIDE], "giga", "tit-for-tat", **SMALL).opponents == ()
    against = results.leaderboard(opponent="tit-for-tat")
    pd.testing.assert_frame_equal(
        against, results.leaderboard(game="chicken", opponent="tit-for-tat")
    )


def test_a_failure_is_reported_and_does_not_affect_other_agents():
    def raise_in_round_8(history):
        return [1 / (len(history) < 7), 0]

    class FailsInSetup(rl.agents.Agent):
        def check_fit(self, view):
            raise KeyError("weights")

        def strategy(self):
            return 0

    results = rl.tournament(["chicken"], ["giga", raise_in_round_8, FailsInSetup, "hedge"], **SMALL)
    reasons = {problem.agent: problem.reason for problem in results.failures}
    assert (
        list(reasons) == ["FailsInSetup", "raise_in_round_8"]
        and "round 8 of chicken" in reasons["raise_in_round_8"]
    )
    without = rl.tournament(["chicken"], ["giga", "hedge"], **SMALL)
    pd.testing.assert_frame_equal(results.leaderboard(), without.leaderboard())
    with pytest.raises(AgentError, match="no agent is left"):
        rl.tournament(["chicken"], [raise_in_round_8], **SMALL)


def test_one_run_and_a_constant_game():
    results = rl.tournament(["biased-rps", [[5, 5]]], ["uniform", "giga"], rounds=500, runs=1)
    leaderboard = results.leaderboard()
    assert leaderboard.agent.tolist() == ["giga", "uniform"] and leaderboard["rank"].tolist() == [
        1,
        2,
    ]
    assert leaderboard.worst_regret_rate_low.isna().all() and "One run" in results.notes[-1]
    assert not results.leaderboard(game="game")[list(results.measures)].to_numpy().any()


def test_a_thousand_unnamed_games_are_each_compared_once(monkeypatch):
    digests = []
    monkeypatch.setattr(
        spec_builder,
        "compute_fingerprint",
        lambda game, describe_unpicklable: digests.append(1) or game.payoffs.tobytes(),
    )
    games = [np.array([[1, 0], [0, i % 999]]) for i in range(1000)]
    options = TournamentSettings(Terms(1), runs=1)
    spec, _, _ = spec_builder.build_tournament_spec(
        games, "uniform", (), options, create_match_factory(options), None
    )
    assert list(spec.games)[-1] == "game #999" and len(digests) == 1000


def test_agents_that_differ_only_in_an_unpicklable_object_are_distinct():
    def create_agent(lock):
        return lambda history: [lock.locked(), 1]

    first, second = threading.Lock(), threading.Lock()
    agents = [create_agent(first), create_agent(second), create_agent(first)]
    assert len(rl.tournament("chicken", agents, **SMALL | {"rounds": 2}).agents) == 2


def test_privacy_noise_is_fresh_without_a_seed():
    def compute_regrets(seed):
        team = "docg:nodes=3,epsilon=1,block=5"
        return (
            rl.tournament("biased-rps", team, rounds=300, runs=4, seed=seed, attack=False)
            .table()
            .expected_regret
        )

    assert compute_regrets(0).equals(compute_regrets(0)) and not compute_regrets(None).equals(
        compute_regrets(None)
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"agents": []}, "agents must not be empty"),
        ({"games": []}, "games must not be empty"),
        ({"agents": ["gigga"]}, "did you mean 'giga'"),
        ({"runs": 10**12}, "past the limit"),
        ({"runs": 10**6, "agents": [f"giga:eta={i + 1}" for i in range(30)]}, "GiB"),
        ({"agents": [f"giga:eta={i + 1}" for i in range(1001)]}, "number of matches"),
        ({"agents": [rl.agents.GIGA(eta=rl.each([1, 2]))]}, "not the sweep"),
        ({"trembel": 0.1}, "did you mean 'tremble'"),
        ({"last": 10_001}, "last is 10,001"),
        ({"seed": -1}, "seed must be at least 0"),
        ({"executor": "dask"}, "concurrent.futures"),
        ({"games": [WIDE], "agents": ["tit-for-tat"]}, "tit-for-tat cannot play wide"),
    ],
)
def test_invalid_arguments_are_rejected_before_out_is_created(change, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        rl.tournament(**{"games": ["rps"], "agents": ["giga"], "out": tmp_path / "out"} | change)
    assert not (tmp_path / "out").exists()


def test_bare_payoffs_are_one_game_or_refused():
    def load_games(given):
        return list(rl.tournament(given, "giga", rounds=5, runs=1, attack=False).games.values())

    A, B = [[3, 0], [5, 1]], [[3, 5], [0, 1]]
    for single in (A, tuple(A), DataFrame(A), [A]):
        assert [game.payoffs[0].tolist() for game in load_games(single)] == [A]
    assert [game.payoffs.tolist() for game in load_games([(A, B)])] == [[A, B]]
    assert len(load_games([np.array(A), np.array(B)])) == len(load_games({"a": A, "b": B})) == 2
    for ambiguous in ((np.array(A), np.array(B)), (A, B), [A, B]):
        with pytest.raises(ValueError, match="one game or several"):
            load_games(ambiguous)


def test_games_past_the_memory_limit_are_refused_at_the_first(monkeypatch):
    loads = []
    monkeypatch.setattr(
        spec_builder, "load", lambda name: loads.append(name) or rl.games.load(name)
    )
    with pytest.raises(ValueError, match="games would take"):
        rl.tournament([f"random:rows=1000,columns=1000,seed={s}" for s in range(999)], "giga")
    assert len(loads) == 1


def test_twelve_player_nash_gaps_equal_a_dense_computation():
    payoffs = np.random.default_rng(0).random((12,) + (2,) * 12)
    game, options = rl.games.MatrixGame(*payoffs), {"rounds": 30, "runs": 64}
    results = rl.tournament(game, "giga", attack=False, **options)
    strategies = [x[-1] for x in rl.play(game, *["giga"] * 12, **options).average_strategy]
    gap = 0.0
    for p, table in enumerate(payoffs):
        others = functools.reduce(np.multiply.outer, strategies[:p] + strategies[p + 1 :])
        utilities = np.tensordot(np.moveaxis(table, p, 0), others, 11)
        gap += (utilities.max() - utilities @ strategies[p]) / np.ptp(table)
    assert results.table().scaled_average_nash_gap.iloc[-1] == pytest.approx(gap)
