"""The measures beyond regret, and the choice of pairings."""

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import regretlab as rl
from regretlab.agents import Agent, AgentError

SMALL = {"rounds": 200, "runs": 8, "seed": 3, "workers": 1, "attack": False}


def switch_to_defection(history):
    return [1, 0] if len(history) < 150 else [0, 1]


@pytest.fixture(scope="module")
def dilemma():
    agents = ["tit-for-tat", "grim", "giga", switch_to_defection]
    return rl.tournament("prisoners-dilemma", agents, policy_regret=True, **SMALL)


def test_the_late_payoff_averages_only_the_last_rounds(dilemma):
    late = (
        dilemma.table().query("agent == 'switch_to_defection' and opponent == 'grim'").late_payoff
    )
    assert dilemma.last == 20 and late.tolist() == pytest.approx([1] * 16)
    assert "late_payoff" not in dilemma.leaderboard()
    assert dilemma.leaderboard("late_payoff").late_payoff.is_monotonic_decreasing
    for last, expected in [(51, (3 + 5 + 49) / 51), (200, (450 + 5 + 49) / 200)]:
        results = rl.tournament(
            "prisoners-dilemma",
            switch_to_defection,
            "grim",
            pairings="opponents",
            last=last,
            **SMALL,
        )
        assert results.leaderboard().late_payoff[0] == pytest.approx(expected / 5)


def test_action_shares_are_those_of_the_history(dilemma):
    shares = dilemma.action_shares("prisoners-dilemma", "switch_to_defection", "grim")
    assert shares.action.tolist() == ["cooperate", "defect"] * 2
    assert shares.share.tolist() == [0.75, 0.25] * 2
    results = rl.tournament("random:rows=2,columns=5", "exp3", **SMALL)
    options = {key: value for key, value in SMALL.items() if key != "attack"}
    actions = rl.play("random:rows=2,columns=5", "exp3", "exp3", history=True, **options).actions
    expected = [(actions[..., seat] == a).mean() for seat, m in enumerate((2, 5)) for a in range(m)]
    assert results.action_shares(next(iter(results.games))).share.tolist() == pytest.approx(
        expected
    )


def test_policy_regret_against_grim(dilemma):
    against = dilemma.pairwise("mean_policy_regret")["grim"]
    assert against["tit-for-tat"] == 0
    assert against["switch_to_defection"] == pytest.approx((600 - 504) / 200 / 5)
    leaderboard = dilemma.leaderboard("worst_policy_regret").set_index("agent")
    assert leaderboard.index[-1] == "giga" and leaderboard.worst_policy_regret["giga"] > 0.39
    assert (leaderboard.worst_policy_regret >= leaderboard.mean_policy_regret).all()


def test_policy_regret_is_that_of_a_match_under_any_terms():
    terms = {"rounds": 50, "runs": 4, "tremble": 0.1, "discount": 0.9}
    results = rl.tournament(
        "chicken", "hedge", "tit-for-tat", policy_regret=True, attack=False, **terms
    )
    seats = [
        rl.policy_regret("chicken", *agents, seat=seat, **terms)
        for seat, agents in enumerate([("hedge", "tit-for-tat"), ("tit-for-tat", "hedge")])
    ]
    scale = (1 - 0.9**50) / 0.1 * results.games["chicken"].ranges[0]
    actual = results.pairwise("mean_policy_regret")["tit-for-tat"]["hedge"]
    assert actual == pytest.approx(np.mean(seats) / scale)
    with pytest.raises(ValueError, match="policy_regret=True"):
        rl.tournament("chicken", "hedge", **SMALL).leaderboard("mean_policy_regret")


def test_a_note_reports_reversed_payoff_and_regret_orders(dilemma):
    assert ("giga", "tit-for-tat") in dilemma.reversals()
    assert "The order by payoff contradicts the order by regret" in dilemma.notes[0]
    zero_sum = rl.tournament("biased-rps", ["giga", "fixed:strategy=0"], **SMALL)
    assert zero_sum.reversals() == [] and "contradicts" not in " ".join(zero_sum.notes)


def test_the_meta_game_is_symmetric_in_the_agents_payoffs(dilemma):
    meta = dilemma.meta_game()
    assert meta.actions == (dilemma.agents,) * 2
    np.testing.assert_array_equal(meta.payoffs[1], meta.payoffs[0].T)
    assert meta.payoffs[:, 3, 1] == pytest.approx([504 / 1000, 499 / 1000])
    assert rl.tournament("biased-rps", ["giga", "exp3"], **SMALL).meta_game().constant_sum
    with pytest.raises(ValueError, match="two players"):
        rl.tournament("jordan", "giga", **SMALL).meta_game()


def test_starting_at_the_equilibrium_does_not_lower_the_self_play_gap():
    class Cycler(Agent):
        """Fictitious play that starts at the equilibrium, to which it does not converge."""

        feedback = "strategy"

        def reset(self, view):
            self.totals = np.zeros(view.actions)

        def strategy(self):
            best = self.totals >= self.totals.max() - 1e-9
            return best / best.sum()

        def observe(self, outcome):
            self.totals += outcome.utilities

    agents = ["greedy-projection", "greedy-projection:start=random", Cycler]
    results = rl.tournament("shapley", agents, pairings="self", **SMALL | {"rounds": 1000})
    unforced = results.table().groupby("agent").scaled_average_nash_gap.mean()
    gap = results.leaderboard().set_index("agent").self_play_nash_gap
    assert unforced["greedy-projection"] < 1e-9 and unforced["Cycler"] < 1e-9
    assert gap["Cycler"] > 0.05
    assert 0.5 < gap["greedy-projection"] / gap["greedy-projection:start=random"] < 2


def test_the_forced_opening_barely_affects_a_bandit_learner():
    results = rl.tournament("shapley", "exp3", **SMALL | {"rounds": 2000, "runs": 64})
    unforced = results.table().scaled_average_nash_gap.mean()
    assert results.leaderboard().self_play_nash_gap[0] < 1.5 * unforced


@pytest.mark.parametrize("game", ["chicken", "jordan"])
def test_fewer_pairings_give_the_same_matches(game):
    agents, opponents = ["giga", "hedge"], ["uniform", "adversary"]
    all_pairings = rl.tournament(game, agents, opponents, **SMALL)
    self_play = rl.tournament(game, agents, pairings="self", **SMALL)
    against = rl.tournament(game, agents, opponents, pairings="opponents", **SMALL)
    table = all_pairings.table()
    assert self_play.played == 2 and against.played == 4 * all_pairings.games[game].players
    assert_frame_equal(self_play.table(), table.query("agent == opponent").reset_index(drop=True))
    assert_frame_equal(
        against.by_opponent(),
        all_pairings.by_opponent()
        .query("opponent in @opponents")[against.by_opponent().columns]
        .reset_index(drop=True),
    )
    assert list(self_play.pairwise()) == ["itself"] and list(against.pairwise()) == opponents
    assert "self_play_nash_gap" not in against.measures
    with pytest.raises(ValueError, match='pairings="all"'):
        self_play.meta_game()


def test_inconsistent_pairings_are_rejected():
    for pairings, opponents, message in [
        ("self", ["uniform"], "opponents must be empty"),
        ("opponents", ["giga"], "opponents must hold an unranked agent"),
        ("selfplay", [], "did you mean 'self'"),
    ]:
        with pytest.raises(ValueError, match=message):
            rl.tournament("rps", "giga", opponents, pairings=pairings, **SMALL)
    with pytest.raises(AgentError, match="no opponent is left"):
        rl.tournament("rps", "giga", [lambda h: [2, 2]], pairings="opponents", **SMALL)


def test_a_sweep_too_large_for_all_pairings_runs_in_self_play(tmp_path):
    steps = np.linspace(0.01, 1, 32).round(3).tolist()
    (tmp_path / "t.toml").write_text(
        'games = "chicken"\nrounds = 4\nruns = 4\nattack = false\n'
        f'agents = [{{name = "giga", eta = {steps}, decay = {steps}}}]'
    )
    settings = rl.arena.read_tournament(tmp_path / "t.toml")
    with pytest.raises(ValueError, match=r'1,048,576, past the limit.*pairings="self"'):
        rl.tournament(**settings)
    assert rl.tournament(**settings, pairings="self", workers=1).played == 1024


def test_guarantees_count_every_run_that_is_returned():
    results = rl.tournament("chicken", ["docg:epsilon=1", "giga"], **SMALL | {"runs": 4})
    expected = rl.agents.as_agent("docg:epsilon=1").guarantee(200, runs=24, seeded=True)
    rows = (
        results.table(kind).query("agent == 'docg:epsilon=1'") for kind in ("pairing", "opening")
    )
    assert sum(map(len, rows)) == 24
    assert results.guarantees == {"docg:epsilon=1": str(expected)}
    assert str(expected) in " ".join(results.notes)
