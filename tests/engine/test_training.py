"""A trained agent continues in a new match as it would have in the original one."""

import numpy as np
import pytest

import regretlab as rl
from regretlab.agents import Agent, DoesNotFit, Player, Pool
from regretlab.envs import Policy

GAME = rl.games.load("biased-rps")
CYCLE = "cycle:actions=0,0,1,2,0"
ROCK, PAPER = "fixed:strategy=rock", "fixed:strategy=paper"


class Counting(Agent):
    """Plays each action in proportion to the count of the action that it beats."""

    def __init__(self, batched=False):
        self.batched = batched

    def reset(self, view):
        self.counts = np.ones((view.runs, 3) if self.batched else 3)

    def strategy(self):
        return np.roll(self.counts, 1, axis=-1) / self.counts.sum(axis=-1, keepdims=True)

    def observe(self, outcome):
        self.counts += np.eye(3)[outcome.other]


def play_by_counts(history, counts=np.ones(3)):  # noqa: B008
    counts += np.eye(3)[history[-1][1]] if history else 0
    return np.roll(counts, 1) / counts.sum()


def compute_last_strategy(agent, opponent=CYCLE, rounds=15, runs=3):
    return rl.play(GAME, agent, opponent, rounds=rounds, runs=runs).last_strategy[0]


@pytest.mark.parametrize(
    "agent",
    ["giga", "hedge", "cycle:actions=0,1,1,2", Counting(), Counting(True), play_by_counts],
)
def test_training_over_three_matches_equals_one(agent):
    """Against a fixed sequence, these agents' strategies do not depend on any draw."""
    first = rl.LiveMatch(GAME, agent, CYCLE, rounds=40, runs=2).advance(15)
    second = rl.LiveMatch(GAME, first.trained(0), CYCLE, rounds=10, runs=5).advance()
    third = second.trained(0)
    expected = first.advance().match().last_strategy[0][[0] * 3]
    for _ in range(2):
        np.testing.assert_allclose(compute_last_strategy(third), expected, atol=1e-12)


@pytest.mark.parametrize("agent", ["hedge", Counting(), Counting(True)])
def test_frozen_runs_keep_their_own_strategies(agent):
    live = rl.LiveMatch(GAME, agent, "uniform", rounds=21, runs=4).advance(20)
    all_runs, single_run = live.trained(0, frozen=True), live.trained(0, 2, frozen=True)
    next_strategies = live.advance().match().last_strategy[0]
    assert len(np.unique(next_strategies, axis=0)) > 2
    np.testing.assert_allclose(
        compute_last_strategy(all_runs, runs=6), next_strategies[[0, 1, 2, 3, 0, 1]]
    )
    np.testing.assert_allclose(compute_last_strategy(single_run), next_strategies[[2, 2, 2]])


def test_each_run_of_a_trained_batch_learns_from_its_own_opponent():
    def train_again(agent):
        live = rl.LiveMatch(GAME, agent, "uniform", rounds=10, runs=4).advance()
        return [compute_last_strategy(live.trained(0, run), "uniform", runs=7) for run in (None, 1)]

    np.testing.assert_allclose(train_again(Counting(True)), train_again(Counting()))


class Copycat:
    def reset(self, view):
        self.last, self.update_count, self.learning = 0, 0, True

    def freeze(self):
        self.learning = False

    def strategy(self):
        return (self.last + self.update_count) % 3

    def observe(self, outcome):
        self.last, self.update_count = outcome.other, self.update_count + self.learning


@pytest.mark.parametrize(
    "agent", [Copycat, Policy(lambda observation: observation[1] % 3), "best-response"]
)
def test_frozen_reactive_agent_still_reacts(agent):
    frozen = rl.LiveMatch(GAME, agent, ROCK, rounds=3, runs=1).advance().trained(0, frozen=True)
    assert compute_last_strategy(frozen, PAPER).argmax() == (2 if agent == "best-response" else 1)


class Sampler(Agent):
    def reset(self, view):
        self.view = view

    def strategy(self):
        return self.view.rng.integers(3)


@pytest.mark.parametrize("played", [0, 5])
def test_copies_of_a_trained_agent_have_independent_draws(played):
    trained = rl.LiveMatch("rps", Sampler, ROCK, runs=1).advance(played).trained(0)
    actions = rl.play("rps", trained, trained, rounds=30, runs=2, history=True).actions
    assert len({tuple(actions[run, :, seat]) for run in (0, 1) for seat in (0, 1)}) == 4


def test_a_player_enters_a_tournament():
    player = Player("hedge:eta=1,decay=0", "rps", seed=0)
    for _ in range(30):
        player.observe("rock")
    participants = [player, player.trained(frozen=True), player.trained(name="again")]
    results = rl.tournament("rps", participants, ["fixed:strategy=scissors"], rounds=100, runs=2)
    assert len(results.leaderboard()) == 3
    payoffs = [
        rl.play("rps", a, "fixed:strategy=scissors", rounds=100).payoff for a in participants
    ]
    assert payoffs[1][0, :, -1].mean() == -1 < 0 < payoffs[0][0, :, -1].mean()
    assert player.strategy.argmax() == 1


def test_unsupported_continuations_are_rejected():
    live = rl.LiveMatch("rps", Pool(["giga", "hedge"]), "docg:epsilon=1", rounds=20).advance(10)
    with pytest.raises(ValueError, match=r"run must be a number.*several agents"):
        live.trained(0)
    with pytest.raises(ValueError, match="frozen must be True"):
        live.trained(1)
    assert live.trained(0, 5).label == f"{live.match().run_agents[0][5]} (trained)"
    with pytest.raises(DoesNotFit, match=r"trained shape \(3, 3\); got \(2, 2\)"):
        rl.play("matching-pennies", live.trained(1, frozen=True), "giga")


def test_torch_learner_continues_with_its_own_weights_and_optimiser():
    torch = pytest.importorskip("torch")

    class Gradient(Agent):
        def __init__(self):
            self.scores = torch.zeros(3, requires_grad=True)
            self.optimiser = torch.optim.Adam([self.scores], 0.1)

        def strategy(self):
            self.probabilities = self.scores.softmax(0)
            return self.probabilities

        def observe(self, outcome):
            self.optimiser.zero_grad()
            (-(self.probabilities * torch.tensor(outcome.utilities)).sum()).backward()
            self.optimiser.step()

    live = rl.LiveMatch(GAME, Gradient, CYCLE, rounds=30, runs=3).advance(15)
    np.testing.assert_allclose(
        compute_last_strategy(live.trained(0)), live.advance().match().last_strategy[0]
    )
