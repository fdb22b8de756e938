"""A class attribute changes the default of an inherited setting, for that subclass alone."""

import copy
import dataclasses

import cloudpickle

from regretlab.agents import Agent, Hedge


def test_the_parents_constructor_is_not_replaced():
    class Big(Hedge):
        eta, feedback = 5.0, "strategy"

    assert Big().label == "Big:eta=5,feedback=strategy" and Big.eta == 5
    assert not hasattr(Hedge.__init__, "__wrapped__") and Hedge().eta is None
    assert Big(None, feedback="action").label == "Big"


def test_settings_from_a_mixin_and_through_an_explicit_parent_call():
    class Slow:
        decay = 0.25

    class Mine(Slow, Hedge):
        def __init__(self, step):
            Hedge.__init__(self, eta=step)

    agent = Mine(2.0)
    for clone in (agent, copy.deepcopy(agent), cloudpickle.loads(cloudpickle.dumps(agent))):
        assert (clone.eta, clone.decay) == (2, 0.25)


def test_a_mutable_agent_can_assign_the_parents_default_later():
    @dataclasses.dataclass
    class Parent(Agent):
        last: int | None = None

    class Child(Parent):
        last = 1

    agent = Child()
    assert agent.last == 1
    agent.last = None
    assert agent.last is None
