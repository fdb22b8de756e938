"""A batched agent gives the same results as one unbatched copy for each run."""

import pickle

import gymnasium
import numpy as np
import pytest

import regretlab as rl
from regretlab.agents import Agent, AgentError, Player, Pool
from regretlab.envs import Policy

GAME = rl.games.load("random:rows=3,columns=4,seed=2")


class Hedge(Agent):
    """The same code runs batched and unbatched."""

    def __init__(self, batched=False, feedback="action", eta=0.3):
        self.batched, self.feedback, self.eta = batched, feedback, eta

    def reset(self, view):
        self.totals = np.zeros((view.runs, view.actions) if self.batched else view.actions)

    def strategy(self):
        weights = np.exp(self.eta * (self.totals - self.totals.max(axis=-1, keepdims=True)))
        return weights / weights.sum(axis=-1, keepdims=True)

    def observe(self, outcome):
        own = np.eye(self.totals.shape[-1])[outcome.action] * np.asarray(outcome.payoff)[..., None]
        self.totals += own if outcome.utilities is None else own + outcome.utilities


def assert_matches_equal(first, second):
    np.testing.assert_array_equal(first.actions, second.actions)
    np.testing.assert_allclose(first.expected_regret, second.expected_regret, atol=1e-9)


@pytest.mark.parametrize(
    ("opponent", "feedback", "options"),
    [
        ("giga", "action", {}),
        ("giga", "payoff", {"noise": 0.3, "tremble": 0.1}),
        ("giga", "action", {"noise": 0.3, "runs": 1}),
        ("giga", "strategy", {"alternate": True}),
        ("adversary", "action", {}),
        (Hedge(), "action", {"alternate": True}),
        (Pool(["giga", Hedge(), Hedge(True)]), "action", {"concurrency": 3}),
    ],
)
def test_a_batched_agent_plays_as_the_unbatched_one(opponent, feedback, options):
    options = {"rounds": 30, "runs": 19, "history": True} | options
    assert_matches_equal(
        *(rl.play(GAME, opponent, Hedge(b, feedback), **options) for b in (True, False))
    )


def test_a_batched_sweep_equals_the_unbatched_sweep():
    agents = (Hedge(batched, eta=rl.each([0.1, 1, 2, 3, 4])) for batched in (True, False))
    assert_matches_equal(
        *(rl.play(GAME, agent, "giga", rounds=20, history=True) for agent in agents)
    )


class RandomChooser:
    def __init__(self, batched):
        self.batched = batched

    def reset(self, view):
        self.view = view

    def strategy(self):
        if self.batched:
            return [rng.choice(["rock", "paper"]) for rng in self.view.rngs]
        return self.view.rng.choice(["rock", "paper"])


def test_each_run_of_a_batch_has_its_own_generator():
    options = {"rounds": 20, "runs": 5, "history": True}
    assert_matches_equal(
        *(
            rl.play("rps", RandomChooser(batched), "adversary", **options)
            for batched in (True, False)
        )
    )


class Tensor:
    """As a torch tensor with a gradient, it cannot be read until it is detached."""

    def __init__(self, values):
        self.values = values

    def detach(self):
        return self

    def cpu(self):
        return self.values


def to_jax(values):
    return pytest.importorskip("jax.numpy").asarray(values)


@pytest.mark.parametrize(
    ("wrap", "mixed"),
    [
        (np.asarray, True),
        (np.ndarray.tolist, False),
        (Tensor, True),
        (to_jax, False),
        (to_jax, True),
    ],
)
def test_a_batched_policy_is_called_once_a_round(wrap, mixed):
    shapes = rl.mark_shared([])

    def compute_strategy(observations):
        shapes.append(observations.shape)
        action = (observations[..., 0] + 2 * observations[..., -1]) % 3
        return wrap(np.float32(np.eye(3)[action] / 4 + 0.25) if mixed else np.asarray(action))

    options = {"rounds": 10, "runs": 6, "history": True}
    game = rl.games.load("random:players=3,rows=3")
    batched = rl.play(game, "giga", Policy(compute_strategy, 2, batched=True), "giga", **options)
    assert shapes == [(6, 6)] * 10
    assert_matches_equal(
        batched, rl.play(game, "giga", Policy(compute_strategy, 2), "giga", **options)
    )


def test_one_call_serves_all_copies_of_a_vector_environment():
    shapes = rl.mark_shared([])

    def compute_strategy(observations):
        shapes.append(observations.shape)
        return np.eye(3)[observations[..., 1] % 3] / 4 + 0.25

    def collect_rewards(batched):
        opponent = Policy(compute_strategy, batched=batched)
        env = gymnasium.make_vec("regretlab:RepeatedGame-v0", 20, opponent=opponent)
        env.reset(seed=1)
        return [env.step((np.arange(20) + t) % 3)[1].tolist() for t in range(5)]

    batched_rewards = collect_rewards(True)
    assert shapes == [(20, 2)] * 5
    assert batched_rewards == collect_rewards(False)


def test_a_batched_agent_can_be_copied_pickled_and_used_in_a_player():
    live = rl.LiveMatch(GAME, Hedge(True), "adversary", rounds=30, runs=5, history=True)
    branches = [live.advance(10).copy(), pickle.loads(pickle.dumps(live)), live]
    expected = rl.play(GAME, Hedge(), "adversary", rounds=30, runs=5, history=True)
    for branch in branches:
        assert_matches_equal(branch.advance().match(), expected)
    assert live.state(0)[4].totals.shape == (5, 3)
    player = Player(Hedge(True), GAME, rounds=30, seed=0)
    for own, other in expected.actions[0]:
        assert player.act() == own
        player.observe(other)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ([0.2, 0.3, 0.5], r"for each of 5 runs; got float64 of shape \(3,\)"),
        ([0, 1, 2, 3, 0], "from 0 to 2.* 3"),
        ([0, 1, 2, -1, 0], "from 0 to 2.* -1"),
        (["rock"] * 4 + ["papr"], "did you mean 'paper'"),
        ([[1, 0, 0]] * 4 + [[1, 1, 0]], r"sum to 1.*got \[1.0, 1.0, 0.0\]"),
    ],
)
def test_an_invalid_batched_strategy_is_reported(value, message):
    with pytest.raises(AgentError, match=f"policy failed in round 1 of rps: .*{message}"):
        rl.play("rps", Policy(lambda observations: value, batched=True), "giga", runs=5)
