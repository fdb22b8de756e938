"""`LiveMatch`, sweeps and pools."""

import copy
import inspect
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import regretlab as rl
from regretlab.agents import GIGA, Agent, Hedge, Pool
from regretlab.engine.scheduling.workers import create_process_pool

GAME = rl.games.load("random:rows=3,columns=4,seed=5")
ARRAYS = ("rounds", "regret", "expected_regret", "payoff", "bound", "actions", "expected_counts")


class CountingAgent(Agent):
    """Draws from the global generators, and counts the opponent's actions."""

    def __init__(self, bias=1.0):
        self.bias = bias

    def reset(self, view):
        self.seen, self.size = np.zeros(view.others), view.actions

    def strategy(self):
        weights = np.random.rand(self.size) + random.random()  # noqa: NPY002
        weights[0] += self.bias
        return weights / weights.sum()

    def observe(self, outcome):
        self.seen[outcome.other] += 1


def assert_matches_equal(a, b):
    for name in ARRAYS:
        np.testing.assert_array_equal(getattr(a, name), getattr(b, name), err_msg=name)
    for name in ("strategy_path", "average_path", "action_shares"):
        for x, y in zip(getattr(a, name), getattr(b, name), strict=True):
            np.testing.assert_array_equal(x, y, err_msg=name)
    np.testing.assert_equal(a.notes, b.notes)


@given(
    st.lists(st.integers(0, 15), max_size=4),
    st.sampled_from(["docg", "adversary", "greedy-projection", CountingAgent]),
    st.sampled_from(["ftpl", CountingAgent, Pool(["docg", "giga", CountingAgent])]),
    st.sampled_from([{}, {"tremble": 0.1, "discount": 0.9}, {"alternate": True, "average": 2}]),
)
def test_advancing_reading_and_copying_do_not_change_the_results(advances, first, second, terms):
    options = {"rounds": 60, "runs": 5, "seed": 1, "joint": True, "history": True, **terms}
    live = rl.LiveMatch(GAME, first, second, **options)
    for i, round_count in enumerate(advances):
        live.advance(round_count).state(i % 2)
        live = [live.copy, lambda live=live: pickle.loads(pickle.dumps(live))][i % 2]()
    assert_matches_equal(live.advance().match(), rl.play(GAME, first, second, **options))


def test_the_match_so_far_ends_at_this_round():
    live = rl.LiveMatch(GAME, "docg", "giga", rounds=100, runs=5, history=True).advance(37)
    expected = rl.play(GAME, "docg", "giga", rounds=100, runs=5, checkpoints=[37], history=True)
    part = live.match()
    assert part.rounds[-2:].tolist() == [32, 37]
    np.testing.assert_array_equal(part.regret[..., -1], expected.regret[..., 0])
    np.testing.assert_array_equal(part.bound[:, -1], expected.bound[:, 0])
    np.testing.assert_array_equal(part.actions, expected.actions[:, :37])
    np.testing.assert_allclose(part.action_shares[0][:, 0], (part.actions[..., 0] == 0).mean(1))


def test_state_includes_the_update_from_the_last_round():
    live = rl.LiveMatch("rps", "giga:eta=0.5,decay=0", CountingAgent, rounds=9, runs=20)
    live.advance(1, force={1: "rock"})
    np.testing.assert_allclose(live.state(0)["x"], [[1 / 4, 3 / 4, 0]] * 20, atol=1e-15)
    live.advance(3, force={0: ["rock", "paper"] * 10})
    assert [agent.seen[1] >= 3 for agent in live.state(1)] == [False, True] * 10


def test_a_copy_is_independent_and_force_applies_to_one_advance():
    live = rl.LiveMatch("prisoners-dilemma", "tit-for-tat", "tit-for-tat", rounds=5, history=True)
    branch = copy.copy(live.advance(1)).advance(1, force={0: ["defect", None] * 32}).advance()
    assert branch.match().actions[0].tolist() == [[0, 0], [1, 0], [0, 1], [1, 0], [0, 1]]
    assert not branch.match().actions[1].any() and not live.advance().match().actions.any()


def test_a_forced_action_reaches_strategy_feedback_and_ends_a_bandits_bound():
    live = rl.LiveMatch("rps", "greedy-projection:eta=0.5,decay=0", "exp3-ix", runs=1)
    live.advance(1, force={1: "rock"})
    np.testing.assert_allclose(live.state(0)["x"], [[1 / 4, 3 / 4, 0]], atol=1e-15)
    assert np.isnan(live.match().bound[:, -1]).tolist() == [False, True]


def interrupt_finish(live):
    def raise_interrupt(fraction):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        live.finish(progress=raise_interrupt)
    return live


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda live: live.match(), "no round has been played"),
        (lambda live: live.advance(11), "rounds must be at most 10.*got 11"),
        (lambda live: live.advance(1, force={0: "rok"}), "did you mean 'rock'"),
        (lambda live: live.advance(1, force={2: 0}), "no player 2"),
        (lambda live: live.advance(1, force={0: [0, 1]}), "each of the 64 runs"),
        (lambda live: (live.finish(), live.state(0)), "has released"),
        (lambda live: interrupt_finish(live).match(), "was stopped"),
        (lambda live: live.advance(progress=lambda _: live.match()), "is running"),
    ],
)
def test_misuse_is_refused(misuse, message):
    with pytest.raises(ValueError, match=message):
        misuse(rl.LiveMatch("rps", "giga", "giga", rounds=10))


def test_an_executor_gives_equal_results_and_returns_the_agents():
    options = {"rounds": 30, "runs": 4, "history": True, "joint": True}
    for executor in (ThreadPoolExecutor(2), create_process_pool(1)):
        with executor:
            live = rl.LiveMatch(GAME, CountingAgent, "giga", executor=executor, **options).advance(
                10
            )
            assert [agent.seen.sum() for agent in live.state(0)] == [10] * 4
            assert_matches_equal(
                live.copy().finish(), rl.play(GAME, CountingAgent, "giga", **options)
            )
    with pytest.raises(ValueError, match=r"concurrent\.futures executor"):
        rl.play("rps", "giga", "giga", executor=4)


@pytest.mark.parametrize("checkpoints", ["all", 1000, 5000])
def test_every_round_can_be_a_checkpoint(checkpoints):
    match = rl.play("rps", "giga", "giga", rounds=1000, runs=1, checkpoints=checkpoints)
    assert match.rounds.tolist() == list(range(1, 1001))


@pytest.mark.parametrize(
    ("agent_class", "name", "values"),
    [
        (Hedge, "eta", np.geomspace(0.01, 10, 18)),
        (GIGA, "decay", [0, 0.25, 0.5, 0.5, 1]),
        (Hedge, "start", np.random.default_rng(0).dirichlet(np.ones(3), 5)),
        (GIGA, "start", [None, "random", [0.1, 0.2, 0.7], "random"]),
        (rl.agents.DOCG, "nodes", [2, 5, 2, 3]),
        (CountingAgent, "bias", [0, 5, 9]),
    ],
)
def test_each_run_of_a_sweep_is_the_run_of_its_own_agent(agent_class, name, values):
    swept = rl.play(GAME, agent_class(**{name: rl.each(values)}), "giga", rounds=50)
    assert swept.runs == len(values) and f"{name}=each" in swept.agents[0]
    for run, value in enumerate(values):
        single = rl.play(GAME, agent_class(**{name: value}), "giga", rounds=50, runs=run + 1)
        np.testing.assert_array_equal(swept.regret[:, run], single.regret[:, run])
        assert swept.run_agents[0][run] == single.agents[0]
        if agent_class is not rl.agents.DOCG:  # its bound depends on the other runs' errors
            np.testing.assert_array_equal(swept.run_bound[0, run], single.bound[0])
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(swept)).bound, swept.run_bound.max(1))


@pytest.mark.parametrize(
    ("create", "message"),
    [
        (lambda: Hedge(rl.each([1, -1])), "eta must be positive"),
        (lambda: Hedge(rl.each([1, 2]), rl.each([0])), "same number of values"),
        (lambda: rl.each([]), "at least 1"),
        (lambda: rl.each(0.5), "takes a list"),
        (lambda: rl.play("rps", Hedge(rl.each([1, 2])), "giga", runs=3), "each of 2 runs"),
        (lambda: rl.play("rps", GIGA(start=rl.each([[1, 0, 0], [1, 0]])), "giga"), "got 2"),
        (lambda: Pool(["giga"], [1, 2]), "weights must be 1 numbers"),
        (lambda: Pool("giga"), "list of agents"),
    ],
)
def test_a_bad_sweep_or_pool_is_refused(create, message):
    with pytest.raises(ValueError, match=message):
        create()


def test_a_pools_runs_are_its_members_runs_in_proportion():
    members = ["giga", "docg", "uniform", "hedge"]
    match = rl.play(GAME, "hedge", Pool(members, [2, 1, 1, 0]), rounds=20, runs=2000)
    drawn = np.array(match.run_agents[1])
    assert [(drawn == m).mean() for m in members] == pytest.approx([0.5, 0.25, 0.25, 0], abs=0.03)
    for member in members:
        single = rl.play(GAME, "hedge", member, rounds=20, runs=2000)
        np.testing.assert_array_equal(
            match.regret[:, drawn == member], single.regret[:, drawn == member]
        )
    assert (np.isnan(match.notes[1]["error"][:, -1]) == (drawn != "docg")).all()


def test_signatures_list_every_term():
    for function in (rl.play, rl.LiveMatch, rl.policy_regret):
        assert {"tremble", "average"} < inspect.signature(function).parameters.keys()
    with pytest.raises(ValueError, match="did you mean 'tremble'"):
        rl.play("rps", "giga", "giga", trembles=0.1)


def test_a_match_shows_its_table_in_a_notebook_with_names_as_text():
    agent = CountingAgent()
    agent.name = "<b>x</b>"
    match = rl.play("rps", agent, "giga", rounds=5, runs=2)
    page = match._repr_html_()
    assert "<td>&lt;b&gt;x&lt;/b&gt;</td>" in page
    assert f"<td>{match.regret[1, :, -1].mean():.4g}</td>" in page
