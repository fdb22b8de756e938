"""No player sees another's draw in advance, and users' subclasses and rules behave as written."""

import dataclasses
import inspect
import random

import numba
import numpy as np
import pytest

import regretlab as rl
from regretlab.agents import DOCG, Agent, AgentError, Hedge, Player, Rule, check
from regretlab.agents.parts import pure
from regretlab.core.jit import kernel
from regretlab.core.lanes import floor, uniform


class Sampler(Agent):
    def reset(self, view):
        self.rng = view.rng

    def strategy(self):
        return np.eye(3)[self.rng.integers(3)]


class CompiledSampler(Rule):
    def update(s):
        pure(s.x, floor(3 * uniform(s.key, s.t)))


def sample_from_global_generator(history):
    return np.eye(3)[random.randrange(3)]


@pytest.mark.parametrize(
    "agent", [Sampler, CompiledSampler, sample_from_global_generator, "uniform"]
)
def test_adversary_does_not_see_the_actual_draw(agent):
    """The adversary's best responses are independent of the actions, which are uniform."""
    game = rl.games.load("biased-rps")
    responses = game.get_regret_matrix(0).argmax(axis=1)
    match = rl.play(game, agent, "adversary", rounds=2000, runs=4)
    assert match.payoff[0, :, -1].mean() == pytest.approx(
        game.payoffs[0][:, responses].mean(), abs=0.05
    )


@pytest.mark.parametrize(
    "agent", ["cycle", "fictitious-play", lambda h: np.eye(3)[len(h) ** 2 % 3]]
)
@pytest.mark.parametrize("seat", [0, 1])
def test_adversary_predicts_a_deterministic_agent(agent, seat):
    agents = [agent, "adversary"][:: 1 - 2 * seat]
    match = rl.play("rps", *agents, rounds=100, runs=4, checkpoints=[1])
    np.testing.assert_allclose(match.payoff_since(1)[seat], -1)


class BestResponder(Agent):
    def __init__(self, feedback="action"):
        self.feedback, self.action = feedback, 0

    def strategy(self):
        return self.action

    def observe(self, outcome):
        self.action = int(outcome.utilities.argmax())


@pytest.mark.parametrize("agent", [Sampler, CompiledSampler, sample_from_global_generator])
@pytest.mark.parametrize("learner", ["giga:eta=9,decay=0", BestResponder("strategy")])
def test_alternation_hides_the_actual_draw(agent, learner):
    """Uniform play earns 0 against anything independent of it; the standard error is 0.013."""
    match = rl.play("rps", agent, learner, alternate=True, rounds=1000, runs=4)
    assert match.payoff[0, :, -1].mean() == pytest.approx(0, abs=0.05)


class OpponentSampler(Sampler):
    kind = "opponent"


@pytest.mark.parametrize("learner", ["giga:eta=9,decay=0", BestResponder("strategy")])
@pytest.mark.parametrize(("learner_seat", "target_seat"), [(1, 0), (1, 2), (2, 0), (2, 1)])
def test_alternation_hides_the_actual_draw_with_three_players(learner, learner_seat, target_seat):
    actions = np.indices((3, 3, 3))
    payoffs = np.zeros((3, 3, 3, 3))
    payoffs[learner_seat] = actions[learner_seat] == actions[target_seat]
    agents = [learner if seat == learner_seat else OpponentSampler for seat in range(3)]
    match = rl.play(rl.games.MatrixGame(*payoffs), *agents, alternate=True, rounds=800, runs=2)
    assert match.payoff[learner_seat, :, -1].mean() == pytest.approx(1 / 3, abs=0.05)


def test_alternation_hides_the_draw_of_a_built_in_learner():
    """With its draw visible, ftpl earns less than -0.9 against this learner."""
    match = rl.play(
        "rps", "ftpl:eta=0.001", BestResponder("strategy"), alternate=True, rounds=1000, runs=4
    )
    assert match.payoff[0, :, -1].mean() > -0.1


def test_alternation_exposes_a_deterministic_agent():
    def agent(history):
        return len(history) ** 2 % 3

    match = rl.play("rps", agent, BestResponder, alternate=True, rounds=20, runs=1, checkpoints=[1])
    assert match.payoff_since(1)[0, 0] == pytest.approx(-1)


def test_alternation_rejects_a_person_before_a_learner():
    with pytest.raises(ValueError, match="alternate must be False when a person"):
        rl.play("rps", "human", "giga", alternate=True)


class LargeStep(Hedge):
    eta = 5.0


@dataclasses.dataclass(frozen=True)
class DataclassSubclass(Hedge):
    eta = 5.0
    extra: int = 0


class ConstructorSubclass(LargeStep):
    def __init__(self):
        super().__init__(decay=0.5)


@pytest.mark.parametrize("subclass", [LargeStep, DataclassSubclass, ConstructorSubclass])
def test_subclass_attribute_overrides_a_setting(subclass):
    expected, actual = (
        rl.play("rps", a, "giga", rounds=50, runs=4) for a in (Hedge(5.0), subclass)
    )
    np.testing.assert_array_equal(actual.regret, expected.regret)
    np.testing.assert_array_equal(actual.bound, expected.bound)


def test_argument_overrides_a_subclass_attribute_and_parent_is_unchanged():
    assert (LargeStep().eta, LargeStep(2).eta, LargeStep(eta=None).eta, Hedge().eta) == (
        5,
        2,
        None,
        None,
    )
    assert "eta" in inspect.signature(LargeStep).parameters
    assert type("P", (DOCG,), {"epsilon": 1.0, "__module__": __name__})().private
    with pytest.raises(ValueError, match="eta must be positive"):
        type("Bad", (Hedge,), {"eta": -1, "__module__": __name__})()


def test_unseeded_players_have_different_draws():
    def play_actions():
        player = Player("uniform", "rps")
        return [(player.act(), player.observe(0))[0] for _ in range(40)]

    assert play_actions() != play_actions()


def test_a_player_learns_from_the_action_played():
    player = Player("win-stay-lose-shift", "prisoners-dilemma")
    player.observe("cooperate", action="defect")
    assert (player.act(), player.regret) == (1, 0)


def make_rule_class(**methods):
    return type("Mine", (Rule,), methods | {"__module__": __name__})


@pytest.mark.parametrize(
    "draw",
    [
        lambda self, view: view.rng.dirichlet(np.ones(3)),
        lambda self, view: np.random.dirichlet(np.ones(3)),  # noqa: NPY002
        lambda self, view: np.eye(3)[int(random.random() < 0.2)],
    ],
)
def test_random_first_strategy_depends_on_seed_and_run(draw):
    def draw_first_strategies(seed, runs):
        match = rl.play(
            "rps", make_rule_class(first_strategy=draw), "giga", rounds=1, runs=runs, seed=seed
        )
        return match.last_strategy[0]

    assert (
        np.ptp(draw_first_strategies(0, 40), axis=0).any()
        and (draw_first_strategies(0, 40) != draw_first_strategies(1, 40)).any()
    )
    np.testing.assert_array_equal(draw_first_strategies(0, 40)[:3], draw_first_strategies(0, 3))


def step(s):
    s.x[0] = 1.0


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ({"first_strategy": lambda s, v: np.random.default_rng().dirichlet([1] * 3)}, "view.rng"),
        (
            {"update": step, "constants": lambda s, v: {"c": v.rng.random()}},
            "must be equal in all runs",
        ),
        ({"memory": lambda self, view: {"totals": 0}}, r"must define update\(s\)"),
        ({"step": lambda s: pure(s.x, s.step)}, r"never calls step\(\)"),
        ({"step": numba.njit(step)}, r"never calls step\(\)"),
        ({"step": kernel(step)}, r"never calls step\(\)"),
        ({"step": step}, r"never calls step\(\)"),
        ({"step": staticmethod(step)}, r"never calls step\(\)"),
    ],
)
def test_invalid_rule_is_rejected(methods, message):
    with pytest.raises(AgentError, match=message):
        check(make_rule_class(**methods), "rps")


def test_misnamed_update_is_rejected_in_a_subclass():
    with pytest.raises(AgentError, match=r"never calls step\(\)"):
        rl.play("rps", type("Mine", (Hedge,), {"step": step, "__module__": __name__}), "giga")


def test_rule_may_define_helper_methods():
    class Mine(Hedge):
        x = 3

        def step(self):
            return self.x

    assert rl.play("rps", Mine, "giga", rounds=2, runs=1).agents[0] == "Mine"


def test_check_seeds_the_global_generators_as_play_does():
    assert check(sample_from_global_generator, "rps", rounds=50) == ["rps, seat 0", "rps, seat 1"]
