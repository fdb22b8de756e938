"""An agent that cannot learn is refused, in every form in which a user can write one."""

import functools
import itertools
import textwrap
import tracemalloc

import numpy as np
import pytest
from scipy.optimize import minimize

import regretlab as rl
from regretlab.agents import Agent, AgentError, Pool, Rule, check
from regretlab.agents.parts import pure

PAPER = [0, 1, 0]


def create_class(base=object, /, **members):
    return type("Mine", (base,), members | {"__module__": __name__})


def choose_paper(self, history=None):
    return [PAPER] * 2 if getattr(self, "batched", False) else PAPER


def discard_arguments(*arguments):
    pass


def store_rate(self, rate=0):
    self.rate = rate


def get_last_strategy(agent):
    match = rl.play("rps", agent, "fixed:strategy=rock", rounds=3, runs=2, workers=1)
    return match.last_strategy[0][0].tolist()


FORMS = {
    "subclass": lambda m: create_class(Agent, strategy=choose_paper, **m),
    "plain class": lambda m: create_class(strategy=choose_paper, **m),
    "inherited": lambda m: create_class(create_class(Agent, **m), strategy=choose_paper)(),
    "callable object": lambda m: create_class(__call__=choose_paper, **m)(),
    "partial": lambda m: functools.partial(create_class(__call__=choose_paper, **m)()),
    "bound method": lambda m: create_class(choose_paper=choose_paper, **m)().choose_paper,
    "renamed bound method": lambda m: create_class(act=choose_paper, **m)().act,
    "batched": lambda m: create_class(Agent, strategy=choose_paper, batched=True, **m),
    "pool": lambda m: Pool([create_class(strategy=choose_paper, **m)]),
    "each": lambda m: create_class(Agent, strategy=choose_paper, __init__=store_rate, **m)(
        rl.each([1, 2])
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_extra_method_is_refused_unless_observe_is_declared(form):
    with pytest.raises(AgentError, match=r"Mine has no observe.*calls obsreve\(\)\..*= None"):
        get_last_strategy(FORMS[form]({"obsreve": discard_arguments}))
    for members in (
        {"learn": discard_arguments, "observe": None},
        {"learn": discard_arguments, "observe": discard_arguments},
        {"_learn": discard_arguments, "reset": discard_arguments},
    ):
        assert get_last_strategy(FORMS[form](members)) == PAPER


@pytest.mark.parametrize(
    "decorate", [staticmethod, classmethod, functools.cache, functools.partialmethod]
)
def test_check_refuses_a_decorated_method(decorate):
    with pytest.raises(AgentError, match=r"never calls update\(\)"):
        check(create_class(strategy=choose_paper, update=decorate(discard_arguments)))


def test_properties_and_callable_data_are_not_methods():
    agent = create_class(
        strategy=choose_paper,
        size=property(discard_arguments),
        table=functools.cached_property(discard_arguments),
        Config=dict,
        network=create_class(__call__=discard_arguments)(),
    )
    assert get_last_strategy(agent) == PAPER


@pytest.mark.parametrize("base", [Agent, object])
def test_observe_may_be_none_on_the_instance(base):
    agent = create_class(base, strategy=choose_paper, learn=discard_arguments)()
    agent.observe = None
    assert get_last_strategy(agent) == PAPER


@pytest.mark.parametrize("base", [Agent, object])
def test_act_and_update_are_shown_both_protocol_names(base):
    with pytest.raises(AgentError, match=r"strategy\(self\).*observe\(self.*act\(\), update\(\)"):
        get_last_strategy(create_class(base, act=choose_paper, update=discard_arguments))


class CallableLeader:
    def reset(self, view):
        self.totals, self.round_count = np.zeros(view.actions), 0

    def __call__(self, history):
        return self.act(history)

    def act(self, history):
        assert len(history) == self.round_count
        return int(self.totals.argmax())

    def observe(self, outcome):
        self.totals += outcome.utilities
        self.round_count += 1


class AsyncLeader(CallableLeader):
    async def observe(self, outcome):
        super().observe(outcome)


@pytest.mark.parametrize("agent", [CallableLeader(), CallableLeader().act, AsyncLeader()])
def test_callable_object_observes_each_round(agent):
    live = rl.LiveMatch("rps", agent, "fixed:strategy=rock", rounds=4, runs=2, history=True)
    assert live.advance(2).copy().finish().actions[:, :, 0].tolist() == [[0, 1, 1, 1]] * 2
    assert rl.agents.as_agent(agent).reads_payoffs


def test_methods_of_a_torch_module_are_not_the_users():
    torch = pytest.importorskip("torch")
    assert get_last_strategy(create_class(torch.nn.Module, forward=choose_paper)) == PAPER
    assert get_last_strategy(create_class(torch.nn.Module, strategy=choose_paper)) == PAPER
    with pytest.raises(AgentError, match=r"never calls learn\(\)\."):
        get_last_strategy(create_class(torch.nn.Module, forward=choose_paper, learn=store_rate))


def test_rule_may_have_a_helper_that_reads_x():
    class Fitted(Rule):
        def solve_problem(self):
            return minimize(lambda p: (p[0] - 1) ** 2, [0.0]).x

        def update(s):
            pure(s.x, 1)

    assert get_last_strategy(Fitted) == PAPER


def test_rule_without_update_must_declare_it_to_have_helpers():
    members = {"first_strategy": lambda self, view: self.solve(), "solve": choose_paper}
    with pytest.raises(AgentError, match=r"never calls solve\(\).*update = None"):
        get_last_strategy(create_class(Rule, **members))
    assert get_last_strategy(create_class(Rule, update=None, **members)) == PAPER


@pytest.mark.parametrize("collect", [rl.each, Pool])
@pytest.mark.parametrize(
    ("values", "max_bytes"),
    [
        (range(5 * 10**7), 10**5),
        (range(10**30), 10**5),
        (np.broadcast_to(0.0, 5 * 10**7), 10**5),
        (np.broadcast_to(0.0, (10**3, 10**7)), 10**5),
        (itertools.cycle([0]), 2 * 10**7),
    ],
    ids=["range", "overflow", "array", "rows", "endless"],
)
def test_too_many_values_are_refused_before_allocation(collect, values, max_bytes):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=r"limit|at most"):
            collect(values)
        assert tracemalloc.get_traced_memory()[1] < max_bytes
    finally:
        tracemalloc.stop()


def test_each_accepts_a_generator():
    assert rl.each(2**i for i in range(3)).values == [1, 2, 4]


ANNOTATED_SOURCE = """
    import dataclasses
    from typing import TYPE_CHECKING

    import regretlab as rl

    if TYPE_CHECKING:
        from missing import Action, History, State

    def function(history: History, action: Action = 0) -> Action:
        return action

    class Plain:
        def __init__(self, action: Action = 0) -> None:
            self.action = action
        def strategy(self) -> Action:
            return self.action

    class Subclass(Plain, rl.agents.Agent):
        pass

    @dataclasses.dataclass
    class Data(rl.agents.Agent):
        action: Action = 0
        def strategy(self) -> Action:
            return self.action

    @dataclasses.dataclass
    class Callable:
        action: Action = 0
        def __call__(self, history: History) -> Action:
            return self.action

    @dataclasses.dataclass
    class Compiled(rl.agents.Rule):
        action: Action = 0
        compiled = False
        def constants(self, view):
            return {"chosen": self.action}
        def update(s: State) -> None:
            s.x[:] = 0
            s.x[int(s.chosen)] = 1
"""


@pytest.mark.parametrize("name", ["function", "Plain", "Subclass", "Data", "Callable", "Compiled"])
def test_annotations_may_be_imported_for_type_checking_only(name, tmp_path):
    (path := tmp_path / "annotated.py").write_text(textwrap.dedent(ANNOTATED_SOURCE))
    agent = rl.agents.as_agent(f"{path}:{name}:action=1")
    assert agent.label == f"{name}:action=1"
    assert get_last_strategy(agent) == PAPER
    if name in ("Subclass", "Data", "Compiled"):
        assert get_last_strategy(type(agent)(rl.each([1, 2]))) == PAPER
