import asyncio
import copy
import dataclasses
import functools
import gc
import itertools
import pickle
import random
import socket
import sqlite3
import sys
import threading
import types
import weakref
from concurrent.futures import ThreadPoolExecutor

import gymnasium
import numpy as np
import pytest
import scipy.stats
from stateful import COUNTERS

import regretlab as rl
from regretlab.agents import Agent, AgentError, as_agent
from regretlab.agents.base import create_generator
from regretlab.engine.python_agents.isolation import (
    copy_exactly,
    copy_for_run,
    memory,
    serialization,
)
from regretlab.engine.python_agents.isolation.serialization import serialize_state


class Holder(Agent):
    def __init__(self, held):
        self.held = held

    def strategy(self):
        return 0


def call_agent(agent):
    return agent.function([]) if hasattr(agent, "function") else agent.strategy()


@pytest.mark.parametrize("name", COUNTERS)
def test_each_copy_counts_for_itself(name):
    agent = as_agent(COUNTERS[name])
    first, second = copy_for_run(agent, 0.1), copy_for_run(agent, 0.2)
    assert [call_agent(first), call_agent(first), call_agent(second)] == [1, 2, 1]
    branch = copy_exactly(first)
    assert [
        call_agent(branch),
        call_agent(branch),
        call_agent(first),
        call_agent(copy_for_run(agent, 0.3)),
    ] == [3, 4, 3, 1]


# These reach a lock, weak reference or ufunc, or count their own unpickling.
UNSERIALIZABLE = {"callable", "global_object", "own_reduce", "count_through_globals"}
UNSERIALIZABLE |= {"count_through_singledispatch", "count_through_vectorize"}
UNSERIALIZABLE |= {"count_in_a_thread_local", "LockInContainer"}


@pytest.mark.parametrize("name", [name for name in COUNTERS if name not in UNSERIALIZABLE])
def test_a_serialized_copy_continues_with_its_own_state(name):
    played = copy_for_run(as_agent(COUNTERS[name]), 0.1)
    call_agent(played)
    restored = pickle.loads(serialize_state(played))
    assert [call_agent(restored), call_agent(restored), call_agent(played)] == [2, 3, 2]


class Dice(random.Random):
    pass


def create_jax_key(typed):
    jax = pytest.importorskip("jax")
    return jax.random.key(0) if typed else jax.random.PRNGKey(0)


def draw_from_jax(key):
    return sys.modules["jax"].random.key_data(key).tolist()


def draw_from_torch(held):
    return sys.modules["torch"].rand(2, generator=held).tolist()


GENERATORS = {
    "Generator": (np.random.default_rng, lambda g: g.random()),
    "seeded": (lambda: np.random.default_rng(1), lambda g: g.random()),
    "spawned": (np.random.default_rng, lambda g: g.spawn(1)[0].random()),
    "BitGenerator": (np.random.Philox, lambda g: g.random_raw()),
    "SeedSequence": (np.random.SeedSequence, lambda g: g.generate_state(1)[0]),
    "RandomState": (np.random.RandomState, lambda g: g.randn()),
    "Random": (random.Random, lambda g: g.gauss()),
    "subclass": (Dice, lambda g: g.random()),
    "frozen": (lambda: scipy.stats.beta(2, 3), lambda g: g.rvs()),
    "multivariate": (lambda: scipy.stats.dirichlet([1, 1]), lambda g: g.rvs()[0, 0]),
    "space": (lambda: gymnasium.spaces.Discrete(10**15), lambda g: g.sample()),
    "spaces": (
        lambda: gymnasium.spaces.Dict(a=gymnasium.spaces.Box(0, 1, dtype=float)),
        lambda g: g.sample()["a"][0],
    ),
    "method": (lambda: np.random.default_rng().random, lambda g: g()),
    "builtin method": (lambda: random.Random().random, lambda g: g()),
    "global method": (lambda: random.uniform, lambda g: g(0, 1)),
    "nested": (
        lambda: {"a": [(types.SimpleNamespace(b=np.array([random.Random()])),)]},
        lambda g: g["a"][0][0].b[0].random(),
    ),
    "long list": (lambda: [*range(2000), np.random.default_rng()], lambda g: g[-1].random()),
    "jax": (lambda: create_jax_key(typed=True), draw_from_jax),
    "jax words": (lambda: create_jax_key(typed=False), draw_from_jax),
    "torch": (lambda: pytest.importorskip("torch").Generator(), draw_from_torch),
}


@pytest.mark.parametrize("name", GENERATORS)
@pytest.mark.parametrize("location", ["self", "closure"])
def test_a_generator_follows_the_key_alone(name, location):
    make, draw = GENERATORS[name]

    def create_copy(key):
        held = make()
        return copy_for_run(Holder(held if location == "self" else lambda: held), key)

    def draw_value(agent):
        return draw(agent.held if location == "self" else agent.held())

    assert (
        draw_value(create_copy(0.25))
        == draw_value(create_copy(0.25))
        != draw_value(create_copy(0.5))
    )
    played = create_copy(0.25)
    draw_value(played)
    branch = copy_exactly(played)
    assert draw_value(branch) == draw_value(played)


def test_generators_of_one_copy_differ_unless_they_were_one():
    rng = np.random.default_rng(0)
    held = [rng, rng.random, np.random.Generator(rng.bit_generator), np.random.default_rng(0)]
    one, method, same_bits, other = copy_for_run(Holder(held), 0.5).held
    alone = copy.deepcopy(one).random(3).tolist()
    assert [one.random(), method(), same_bits.random()] == alone
    assert len({alone[0], other.random(), create_generator(0.5).random()}) == 3
    assert rng.random() == np.random.default_rng(0).random()


def test_resources_are_shared_and_their_holders_are_not(tmp_path):
    with (
        (tmp_path / "log").open("w") as file,
        socket.socket() as plug,
        ThreadPoolExecutor() as pool,
    ):
        database = sqlite3.connect(":memory:")
        held = [threading.Lock(), threading.Event(), file, plug, pool, database, sys.stdout, np.r_]
        held += [asyncio.Lock(), asyncio.BoundedSemaphore(2), asyncio.Queue()]
        copies = copy_for_run(Holder(held), 0.5).held
        database.close()
    assert copies is not held
    assert [a is b for a, b in zip(copies, held, strict=True)] == [True] * len(held)


class Network:
    def __init__(self):
        self.weights = np.ones((2**9, 2**9))


def test_shared_and_read_only_objects_are_not_copied():
    network, constants = rl.mark_shared(Network()), np.ones(9)
    constants.flags.writeable = False
    held = [network, network.__init__, constants[2:], Network()]
    copies = copy_for_run(Holder(held), 0.5).held
    assert copies[0] is copies[1].__self__ is network
    assert copies[2] is held[2]
    assert not np.shares_memory(copies[3].weights, held[3].weights)


def test_a_serialized_object_stays_shared():
    restored = pickle.loads(serialize_state(Holder([rl.mark_shared([]), []])))
    copies = copy_for_run(restored, 0.5).held
    assert [a is b for a, b in zip(copies, restored.held, strict=True)] == [True, False]


@dataclasses.dataclass(frozen=True)
class Position:
    index: int = 0

    def get_next(self):
        return Position(self.index + 1)


def test_copies_are_recognised_by_their_original_classes():
    table, network = rl.mark_shared({Position(1): "found"}), rl.mark_shared(Network())

    def find_entry():
        return table[Position().get_next()], isinstance(network, Network)

    assert copy_for_run(find_entry, 0.5)() == ("found", True)
    agent = copy_for_run(Holder(Network()), 0.5)
    assert isinstance(agent, Holder) and isinstance(agent.held, Network)
    assert type(pickle.loads(pickle.dumps(agent)).held) is Network


def test_an_attribute_does_not_reach_the_global_of_the_same_name():
    namespace = {"moves": (n for n in range(9))}
    exec("def get_moves(player): return player.moves", namespace)
    assert copy_for_run(namespace["get_moves"], 0.5)(types.SimpleNamespace(moves=3)) == 3


def test_a_copied_cache_keeps_the_interface_of_functools():
    original = functools.lru_cache(2)(lambda x: [x])
    original(1)
    copied = copy_for_run(original, 0.5)
    for x in (2, 1, 3, 2, 1, 1):
        assert copied(x) == original(x)
        assert copied.cache_info() == original.cache_info()


@pytest.mark.parametrize("consumed_count", [0, 2, 3, 4, 7])
def test_itertools_iterators_are_copied_at_any_position(consumed_count):
    for iterator in (
        itertools.cycle("abc"),
        itertools.count(-2),
        itertools.count(0.5, 2),
        itertools.repeat("a", 5),
        itertools.chain("ab", "", "cde"),
    ):
        list(itertools.islice(iterator, consumed_count))
        copies = [copy_for_run(iterator, 0.5), pickle.loads(pickle.dumps(iterator))]
        expected = list(itertools.islice(iterator, 8))
        assert [list(itertools.islice(copied, 8)) for copied in copies] == [expected] * 2


def test_a_running_generator_is_refused_with_the_class_form():
    moves = (n for n in range(9))
    with pytest.raises(AgentError, match=r"(?s)moves is a running generator.*def reset\(self"):
        copy_for_run(as_agent(lambda history: next(moves)), 0.5)


def test_the_memory_limit_counts_live_copies_and_names_the_largest_object(monkeypatch):
    monkeypatch.setattr(memory, "MAX_MEMORY_BYTES", 2**24)
    model, table = Network(), [0] * 1000
    agent = as_agent(lambda history: (table, model))
    for _ in range(20):
        copy_for_run(agent, 0.5)
    with pytest.raises(AgentError, match=r"largest object is model, with 2 MiB.*mark_shared"):
        _ = [copy_for_run(agent, 0.5) for _ in range(20)]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("source", ["from_numpy", "numpy", "detach"])
def test_tensors_and_arrays_on_one_memory_block_stay_together(source, order):
    torch = pytest.importorskip("torch")
    array, parameter = np.zeros(4), torch.nn.Parameter(torch.zeros(4))
    writer, reader = {
        "from_numpy": (array, torch.from_numpy(array)),
        "numpy": (parameter.data.numpy()[1:], parameter),
        "detach": (parameter.detach()[1:], parameter),
    }[source]
    agent = Holder([writer, reader][::order])
    for copied in (copy_for_run(agent, 0.5), pickle.loads(serialize_state(agent))):
        copied_writer, copied_reader = copied.held[::order]
        copied_writer[-1] += 1
        assert copied_reader.tolist() == [0, 0, 0, 1]
        assert type(copied_reader) is type(reader)
    assert reader.tolist() == [0] * 4


def test_a_large_agent_is_not_serialized_for_local_workers(monkeypatch):
    monkeypatch.setattr(serialization, "MAX_LOCAL_JOB_BYTES", 2**20)
    assert serialize_state(Holder(Network()))
    with pytest.raises(pickle.PicklingError, match="exceeds"):
        serialize_state(Holder(Network()), allow_shared=False)


def test_copies_of_a_large_global_are_freed_without_the_automatic_collector(monkeypatch):
    monkeypatch.setattr(memory, "_COLLECTION_INTERVAL_BYTES", 2**20)
    namespace = {"weights": np.ones(2**18)}
    exec("def get_weights(): return weights", namespace)
    gc.disable()
    try:
        references = [weakref.ref(copy_for_run(namespace["get_weights"], 0.5)()) for _ in range(4)]
        assert [reference() is None for reference in references] == [True, True, True, False]
    finally:
        gc.enable()
