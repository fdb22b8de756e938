"""A learner gets the same score whether it returns probabilities or a sampled action."""

import asyncio
import itertools

import gymnasium
import numpy as np
import pytest

import regretlab as rl
from regretlab.agents import Agent, Player
from regretlab.envs import Policy

ETA, ROUNDS = 0.3, 30


class Hedge(Agent):
    """With `draws`, it returns argmax(scores + Gumbel noise), a sample from softmax(scores)."""

    def __init__(self, draws=False, batched=False):
        self.draws, self.batched, self.rng = draws, batched, np.random.default_rng()

    def reset(self, view):
        self.scores = np.zeros((view.runs, view.actions) if self.batched else view.actions)

    def strategy(self):
        if self.draws:
            return (self.scores + self.rng.gumbel(size=self.scores.shape)).argmax(axis=-1)
        return np.exp(self.scores) / np.exp(self.scores).sum(axis=-1, keepdims=True)

    def observe(self, outcome):
        self.scores += ETA * outcome.utilities


class AsyncHedge(Hedge):
    async def strategy(self):
        await asyncio.sleep(0)
        return super().strategy()


def make_trained_player(agent):
    """The two rounds cancel, so its strategy is uniform again."""
    player = Player(agent, "matching-pennies")
    player.observe(0)
    player.observe(1)
    return player


FORMS = {
    "probabilities": Hedge(),
    "draw": Hedge(True),
    "batched probabilities": Hedge(False, True),
    "batched": Hedge(True, True),
    "async": AsyncHedge(True),
    "trained": make_trained_player(Hedge(True)),
    "trained batch": make_trained_player(Hedge(True, True)),
    "trained rule": make_trained_player(f"hedge:eta={ETA},decay=0"),
}


def compute_exact_worst_case():
    """Hedge's maximum expected regret, by dynamic programming over the lead of one action."""
    leads = np.arange(-ROUNDS, ROUNDS + 1)
    value, payoffs = abs(leads), np.tanh(ETA * leads)
    for _ in range(ROUNDS):
        value = np.maximum(np.roll(value, -1) - payoffs, np.roll(value, 1) + payoffs)
    return value[ROUNDS]


def compute_regrets(agent, **options):
    match = rl.play("matching-pennies", agent, "adversary", rounds=ROUNDS, workers=1, **options)
    return match.regret[0, :, -1]


@pytest.mark.parametrize("form", FORMS)
def test_regret_against_adversary_is_independent_of_the_form(form):
    """If it saw the draws, it would win every round, and regret would be at least 30."""
    regrets = compute_regrets(FORMS[form], runs=64, concurrency=4 if form == "async" else 1)
    reference = compute_regrets(f"hedge:eta={ETA},decay=0", runs=4096)
    assert regrets.mean() == pytest.approx(reference.mean(), abs=3.5 * reference.std() / 8)


@pytest.mark.parametrize("form", FORMS)
def test_worst_case_is_independent_of_the_form(form):
    attack = rl.worst_case("matching-pennies", FORMS[form], rounds=ROUNDS, budget=96, workers=1)
    error = attack.match.regret[0, :, -1].std() / 8
    reference = rl.play(
        "matching-pennies", f"hedge:eta={ETA},decay=0", attack.opponent, rounds=ROUNDS
    )
    expected = reference.expected_regret[0, :, -1].mean()
    assert attack.regret == pytest.approx(expected, abs=3.5 * error)
    assert expected > 0.6 * compute_exact_worst_case()  # a short search on noisy scores is inexact


def test_constructor_generator_is_reseeded_by_run_seat_and_seed():
    def play_actions(seed):
        agents = Hedge(True), Hedge(True)
        return rl.play("rps", *agents, rounds=30, runs=3, seed=seed, history=True).actions

    played = np.concatenate([play_actions(0), play_actions(1)])
    assert len({tuple(run[:, seat]) for run, seat in itertools.product(played, (0, 1))}) == 12
    np.testing.assert_array_equal(play_actions(0), played[:3])


def test_captured_generator_is_reseeded_by_episode():
    rng = np.random.default_rng()
    env = gymnasium.make("regretlab:RepeatedGame-v0", opponent=Policy(lambda _: rng.integers(3)))

    def play_episode(seed):
        env.reset(seed=seed)
        return [env.step(0)[0][1] for _ in range(30)]

    assert play_episode(0) != play_episode(None) != play_episode(0) == play_episode(0)


def make_grim_with_closure():
    is_triggered = False

    def play_grim(history):
        nonlocal is_triggered
        is_triggered |= bool(history and history[-1][1])
        return int(is_triggered)

    return play_grim


def play_grim_with_default(history, seen=set()):  # noqa: B006
    seen.update(other for _, other in history[-1:])
    return max(seen, default=0)


IS_TRIGGERED = 0


def play_grim_with_global(history):
    global IS_TRIGGERED
    IS_TRIGGERED |= history[-1][1] if history else 0
    return IS_TRIGGERED


@pytest.mark.parametrize("order", [1, -1])
def test_grim_trigger_payoff_is_independent_of_where_its_state_is_stored(order):
    agents = [
        "cycle",
        make_grim_with_closure(),
        play_grim_with_default,
        play_grim_with_global,
        "grim",
    ][::order]
    results = rl.tournament("prisoners-dilemma", agents, [], rounds=20, runs=2, attack=False)
    payoffs = results.leaderboard().set_index("agent").mean_payoff.drop("cycle")
    np.testing.assert_allclose(payoffs, [payoffs["grim"]] * 4)
