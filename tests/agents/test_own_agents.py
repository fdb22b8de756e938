import functools
import math
import os
import random
import sys

import numpy as np
import pytest

import regretlab as rl
from regretlab.agents import Agent, AgentError, Player, Rule, check
from regretlab.agents.parts import pure, softmax
from regretlab.core.jit import kernel

GAME = rl.games.load("random:rows=3,columns=4,seed=2")


class PythonHedge(Agent):
    def reset(self, view):
        self.totals = np.zeros(view.actions)

    def strategy(self):
        weights = np.exp(0.1 * (self.totals - self.totals.max()))
        return weights / weights.sum()

    def observe(self, outcome):
        self.totals += outcome.utilities


class CompiledHedge(Rule):
    def memory(self, view):
        return {"totals": [0] * view.actions}

    def constants(self, view):
        return {"eta": 0.1 * view.span}

    def update(s):
        for a in range(len(s.x)):
            s.totals[a] += s.u[a]
        softmax(s.x, s.totals, s.eta)


class NumpyHedge(CompiledHedge):
    def update(s):
        s.totals += s.u
        weights = np.exp(s.eta * (s.totals - s.totals.max()))
        s.x = weights / weights.sum()


@pytest.mark.parametrize("feedback", ["action", "strategy"])
@pytest.mark.parametrize("cls", [PythonHedge, CompiledHedge, NumpyHedge])
def test_user_implementations_of_hedge_match_the_built_in(cls, feedback):
    agent = cls()
    agent.feedback = feedback
    built_in = rl.agents.Hedge(eta=0.1, decay=0, feedback=feedback)
    expected, actual = (rl.play(GAME, a, a, rounds=200, runs=5) for a in (built_in, agent))
    np.testing.assert_allclose(actual.regret, expected.regret, atol=1e-9)
    np.testing.assert_allclose(actual.expected_regret, expected.expected_regret, atol=1e-9)
    assert not hasattr(agent, "totals")


@pytest.mark.parametrize(("game", "seat"), [(GAME, 0), (GAME, 1), ("random:players=3", 1)])
def test_a_function_sees_its_own_action_first(game, seat):
    game, observed = rl.games.load(game), rl.mark_shared([])

    def record_history(history):
        observed[:] = history
        return np.ones(game.shape[seat]) / game.shape[seat]

    agents = [record_history if p == seat else "uniform" for p in range(game.players)]
    actions = rl.play(game, *agents, rounds=30, runs=1, history=True).actions[0].tolist()
    assert observed == [(row[seat], *row[:seat], *row[seat + 1 :]) for row in actions[:-1]]


def test_duck_typed_bandit_observes_only_its_action_and_payoff():
    class Bandit:
        feedback = "payoff"

        def strategy(self):
            return np.float32([0.1, 0.2, 0.7])

        def observe(self, outcome):
            assert outcome[1:] == (None, GAME.payoffs[0, outcome.action, 2], None)

    match = rl.play(GAME, Bandit, "fixed:strategy=2", rounds=20, runs=2)
    assert match.agents[0] == "Bandit"
    np.testing.assert_allclose(match.last_strategy[0].sum(axis=1), 1, atol=1e-15)


@pytest.mark.parametrize(
    "invalid",
    [[0.5, 0.6, 0], [1, 0], [1], [2, -1, 0], [math.nan, 0, 1], 1.0, True, None, [[1, 0, 0]] * 3],
)
def test_an_invalid_strategy_names_the_agent_game_and_round(invalid):
    def return_invalid(history):
        return invalid if len(history) == 6 else [1, 0, 0]

    message = "return_invalid failed in round 7 of rps: a strategy must be 3 prob"
    with pytest.raises(AgentError, match=message):
        rl.play("rps", "giga", return_invalid, rounds=20)


def test_an_exception_names_the_agent_game_round_and_line():
    def divide_by_zero(history):
        return [1, 0, 0 / (3 - len(history))]

    message = r"divide_by_zero failed in round 4 of rps: ZeroDivisionError.*own_agents.py, line \d+"
    with pytest.raises(AgentError, match=message):
        rl.play("rps", divide_by_zero, "giga")


GLOBAL_ACTION = 0


@kernel
def get_global_action():
    return GLOBAL_ACTION


class ReadsGlobal(Rule):
    def update(s):
        pure(s.x, get_global_action())


def test_a_compiled_rule_follows_a_changed_global(monkeypatch):
    for action in (0, 2):
        monkeypatch.setitem(globals(), "GLOBAL_ACTION", action)
        assert (
            rl.play("rps", ReadsGlobal, "uniform", rounds=2, runs=1).last_strategy[0][0, action]
            == 1
        )


class OutOfBounds(Rule):
    def update(s):
        if s.t == 4:
            s.x[3] = 0.0


class NotAStrategy(Rule):
    def update(s):
        s.x[0] += 1.0 * (s.t == 2)


class ReadsUtilities(Rule):
    feedback = "payoff"

    def update(s):
        softmax(s.x, s.u, 1.0)


class ReservedField(ReadsGlobal):
    def memory(self, view):
        return {"payoff": 0}


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (OutOfBounds, "OutOfBounds failed in round 5 of rps: IndexError"),
        (NotAStrategy, "NotAStrategy failed in round 3 of rps: a strategy must be 3"),
        (ReadsUtilities, "(?s)ReadsUtilities cannot play rps.*Unknown attribute 'u'"),
        (ReservedField, "names a field 'payoff'"),
    ],
)
def test_a_faulty_compiled_rule_is_reported(rule, message):
    with pytest.raises(AgentError, match=message):
        rl.play("rps", "giga", rule, runs=20)


def test_agent_loads_from_a_file(tmp_path):
    (tmp_path / "agent_sibling.py").write_text("ROCK = [1, 0, 0]")
    path = tmp_path / "my agents.py"
    path.write_text(
        "from agent_sibling import ROCK\n"
        "def rock(history): return ROCK\n"
        "class Mine:\n"
        "    def __init__(self, p=0): self.p = p\n"
        "    def strategy(self): return [self.p, 1 - self.p, 0]\n"
    )
    match = rl.play("rps", f"{path}:rock", f"{path}:Mine:p=0.25", rounds=3, runs=1)
    assert match.agents == ("rock", "Mine:p=0.25")
    assert [x[0].tolist() for x in match.last_strategy] == [[1, 0, 0], [0.25, 0.75, 0]]
    for name, message in [
        (":Mien", "did you mean 'Mine'"),
        ("", "followed by a class or function name"),
    ]:
        with pytest.raises(ValueError, match=message):
            rl.agents.as_agent(f"{path}{name}")
    path.write_text("def broken(:")
    with pytest.raises(AgentError, match="could not be loaded: SyntaxError"):
        rl.agents.as_agent(f"{path}:broken")


class Unseeded(PythonHedge):
    def strategy(self):
        return np.eye(len(self.totals))[os.urandom(1)[0] % len(self.totals)]


class IncompleteReset(PythonHedge):
    def reset(self, view):
        vars(self).setdefault("totals", np.zeros(view.actions))


class AssumesSquareGame(PythonHedge):
    def reset(self, view):
        self.totals = np.zeros(view.others)


class InvalidBound(PythonHedge):
    def bound(self, view, rounds):
        return 0.01 * np.sqrt(rounds)


@pytest.mark.parametrize(
    ("agent", "message"),
    [
        (Unseeded, "differently under the same seed"),
        (IncompleteReset, "differently after reset"),
        (AssumesSquareGame, "a strategy must be 3 probabilities"),
        (InvalidBound, "above its bound"),
        ("fixed:strategy=0,0,0,0,1", "no game fits"),
    ],
)
def test_check_detects_each_contract_violation(agent, message):
    with pytest.raises(AgentError, match=message):
        check(agent, rounds=50)


@pytest.mark.parametrize("agent", ["giga", "docg", "hedge:start=random", PythonHedge])
def test_player_reproduces_the_match(agent):
    opponent = rl.agents.Cycle([0, 2, 2, 1])
    match = rl.play(GAME, opponent, agent, rounds=50, runs=1, seed=3, history=True)
    player = Player(agent, GAME, seat=1, rounds=50, seed=3)
    for other, own in match.actions[0]:
        assert player.act() == player.act() == own
        player.observe(other)
    assert player.regret == match.regret[1, 0, -1]
    with pytest.raises(ValueError, match="exceeds rounds=50"):
        player.act()


def test_global_generators_are_seeded_and_restored():
    def sample_action(history):
        return np.eye(3)[(np.random.randint(3) + random.randrange(3)) % 3]  # noqa: NPY002

    def play_actions(seed):
        match = rl.play("rps", sample_action, "giga", rounds=20, runs=2, seed=seed, history=True)
        return match.actions

    before = random.getstate()
    np.testing.assert_array_equal(play_actions(1), play_actions(1))
    assert (play_actions(1)[0, :, 0] != play_actions(1)[1, :, 0]).any()
    assert (play_actions(1)[..., 0] != play_actions(2)[..., 0]).any()
    assert random.getstate() == before


def test_system_exit_becomes_an_agent_error():
    with pytest.raises(AgentError, match="round 1 of rps: SystemExit"):
        rl.play("rps", lambda history: sys.exit(0), "giga")


def test_subclass_inherits_the_bound_only_if_it_plays_the_same_update():
    class Rock(rl.agents.Hedge):
        def update(s):
            pure(s.x, 0)

    class Slower(rl.agents.Hedge):
        def default_eta(self, view):
            return 0.1

    class Ignored(rl.agents.Hedge):
        def strategy(self):
            return [1, 0, 0]

    match = rl.play("rps", Rock, Slower(decay=0.4), rounds=10, runs=1)
    assert match.agents == ("Rock", "Slower:decay=0.4")
    assert np.isnan(match.bound[:, -1]).tolist() == [True, False]
    with pytest.raises(ValueError, match="never strategy"):
        rl.play("rps", Ignored, "giga")


def test_labels_include_settings():
    class Tuned:
        def __init__(self, p, q=0):
            self.p, self.q = p, q

        def strategy(self):
            return [self.p, self.q]

    def mix_actions(history, p):
        return [p, 1 - p]

    variants = [
        Tuned(1),
        Tuned(0.5, 0.5),
        functools.partial(mix_actions, p=0.25),
        "fixed:strategy='3'",
    ]
    labels = ["Tuned:p=1", "Tuned:p=0.5,q=0.5", "mix_actions:p=0.25", "fixed:strategy='3'"]
    assert [rl.agents.as_agent(variant).label for variant in variants] == labels


def test_sibling_module_shadowed_by_another_directory_is_rejected(tmp_path):
    for action, student in enumerate(["alice", "bob"]):
        (tmp_path / student).mkdir()
        (tmp_path / student / "class_helpers.py").write_text(f"ACTION = {action}")
        (tmp_path / student / "agent.py").write_text(
            "def agent(history):\n    import class_helpers\n    return class_helpers.ACTION"
        )
    rl.agents.as_agent(f"{tmp_path}/alice/agent.py:agent")
    with pytest.raises(AgentError, match=r"importing class_helpers would give .*alice"):
        rl.agents.as_agent(f"{tmp_path}/bob/agent.py:agent")


def test_a_history_past_the_memory_limit_is_refused():
    with pytest.raises(ValueError, match="the history would take"):
        rl.play("rps", lambda history: [1, 0, 0], "giga", rounds=10**11, runs=1)


def test_update_with_a_self_parameter_is_rejected():
    class UpdateWithSelf(rl.agents.Rule):
        def update(self, s):
            s.x[0] = 1

    with pytest.raises(ValueError, match=r"no self, as in update\(s\); got \(self, s\)"):
        rl.play("rps", UpdateWithSelf(), "uniform")


def test_each_requires_a_subclass_of_agent():
    class Plain:
        def __init__(self, action=0):
            self.action = action

        def strategy(self):
            return self.action

    with pytest.raises(ValueError, match="Plain must subclass"):
        rl.play("rps", Plain(rl.each([0, 1])), "uniform")
