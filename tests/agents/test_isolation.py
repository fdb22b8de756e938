"""Isolation as a user sees it: through matches, workers and environments."""

import logging
import sys
import textwrap

import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import regretlab as rl
from regretlab.engine.python_agents.isolation import changes
from regretlab.engine.scheduling.workers import create_process_pool, serialize_for_worker

# Each definition stores `state`, and `get_state(self)` returns it.
STORAGES = [
    "def get_state(self): return state",
    "def get_state(self, default=state): return default",
    "def get_state(self, *, default=state): return default",
    "get_state = (lambda cell: lambda self: cell)(state)",
    "def get_state(self): return get_state.stored\nget_state.stored = state",
    "def get_state(self): return self.attribute",
    "def get_state(self): return type(self).class_attribute",
    "def get_state(self): return super(Mine, self).class_attribute",
    "def get_state(self): return globals()['state']",
    "module = types.ModuleType('generated')\nmodule.stored = state\n"
    "def get_state(self): return module.stored",
    "pending = [state]\nload = functools.cache(lambda: pending.pop())\nload()\n"
    "def get_state(self): return load()",
    "get_state = functools.partial(lambda stored, self: stored, state)",
    "pairs = itertools.cycle([state])\ndef get_state(self): return next(pairs)",
]
# Each pair wraps `state` in a container, and unwraps `v` again.
CONTAINERS = [
    ("[state]", "v = v[0]"),
    ("(state,)", "v, = v"),
    ("{'key': state}", "for v in v.values(): pass"),
    ("{'key': state}", "match v:\n    case {'key': v}: pass"),
    ("[state]", "def iterate(items): yield from items\nv = next(iterate(v))"),
    ("[state, *range(1000)]", "v = [item for item in v][0]"),
    ("collections.deque([state])", "v = (w := v)[0]"),
    ("collections.defaultdict(list, key=state)", "v = v.get('key')"),
    ("collections.namedtuple('Box', 'item')(state)", "v = v.item"),
    ("types.SimpleNamespace(item=state)", "v = vars(v)['item']"),
    ("types.MappingProxyType({0: state})", "v = v[0]"),
    ("dataclasses.make_dataclass('Box', ['item'], slots=True)(state)", "v = v.item"),
    ("np.array([{0: state}])", "v = v[0][0]"),
    ("contextlib.nullcontext(state)", "with v as v: pass"),
    ("(lambda cell: lambda: cell)(state)", "v = v()"),
    ("[state].__getitem__", "v = v(0)"),
]
# Each pair creates a counter, and sets `count` to its next value.
COUNTERS = [
    ("[]", "v.append(1); count = len(v)"),
    ("[0]", "v[0] += 1; count = v[0]"),
    ("list(range(1, 1001))", "count = heapq.heappop(v)"),
    ("np.zeros(2**17)", "count = np.add(v, 1, out=v)[0]"),
    ("collections.Counter()", "v.update('a'); count = v['a']"),
    ("set()", "v |= {len(v)}; count = len(v)"),
    ("bytearray()", "v += b'x'; count = len(v)"),
    ("itertools.count(1)", "count = next(v)"),
    ("iter(range(1, 99))", "count = next(v)"),
]


def generate_agent(storage, containers, counter):
    """Return an agent whose action in round t is t, provided that no other run shares its state."""
    body = ["v = get_state(self)", *(unwrap for _, unwrap in reversed(containers)), counter[1]]
    lines = [
        "import collections, contextlib, dataclasses, functools, heapq, itertools, types",
        "import numpy as np",
        f"state = {counter[0]}",
        *(f"state = {wrap}" for wrap, _ in containers),
        storage,
        "class Base:\n  class_attribute, observe = state, None",
        "class Mine(Base):\n  def __init__(self): self.attribute = state\n  def strategy(self):",
        textwrap.indent("\n".join([*body, "return int(count)"]), "    "),
    ]
    namespace = {"__name__": "generated_agent"}
    exec("\n".join(lines), namespace)
    return namespace["Mine"]()


@settings(max_examples=300)
@given(
    st.sampled_from(STORAGES),
    st.lists(st.sampled_from(CONTAINERS), max_size=3),
    st.sampled_from(COUNTERS),
)
def test_every_run_seat_and_branch_of_a_generated_agent_is_isolated(storage, containers, counter):
    agent = generate_agent(storage, containers, counter)
    game = rl.games.MatrixGame(np.eye(5))
    live = rl.LiveMatch(game, agent, agent, rounds=4, runs=2, history=True, workers=1).advance(2)
    for branch in (live.copy(), live):
        assert (branch.advance().match().actions == np.arange(1, 5)[:, None]).all()
    assert agent.strategy() == 1


def create_function(source, **variables):
    namespace = {"__name__": "script", "rl": rl, **variables}
    exec(textwrap.dedent(source), namespace)
    return namespace["agent"]


LOGGING_AGENT = """
    def agent(history):
        log.append(len(history))
        return len(log) % 3
"""


@pytest.fixture
def warnings(caplog):
    changes.REPORTED_VARIABLES.clear()
    caplog.set_level(logging.WARNING, "regretlab")
    return lambda: [message for message in caplog.messages if "own copy" in message]


def test_a_changed_global_is_reported_once_and_the_original_is_unchanged(warnings):
    log = []
    rl.play("rps", create_function(LOGGING_AGENT, log=log), "giga", rounds=10, runs=3)
    (message,) = warnings()
    assert log == []
    assert "module-level log" in message and "mark_shared" in message


def test_a_change_in_the_last_round_is_reported(warnings):
    source = "def agent(history):\n global wins\n wins += len(history) == 9\n return 0"
    rl.play("rps", create_function(source, wins=0), "giga", rounds=10, runs=1)
    assert "module-level wins" in warnings()[0]


def test_globals_that_are_only_read_are_not_reported(warnings):
    variables = {"table": {"a": [np.nan, np.ones(3) / 3]}, "rng": np.random.default_rng()}
    source = "def agent(history): return rng.choice(3, p=table['a'][1])"
    rl.play("rps", create_function(source, **variables), "giga", rounds=10, runs=2)
    assert warnings() == []


def test_a_shared_log_receives_every_call_of_a_tournament(warnings):
    log = rl.mark_shared([])
    agent = create_function(LOGGING_AGENT, log=log)
    rl.tournament(["rps"], [agent], ["giga", "hedge"], rounds=10, runs=3, attack=False, workers=2)
    assert len(log) >= 2 * 10 * 3 and log.count(9) == log.count(0)
    assert warnings() == []


def test_state_survives_round_trips_to_worker_processes():
    source = """
        def create_agent(count=0):
            def increment():
                nonlocal count
                count += 1
            return lambda history: increment() or count + offset
        agent = create_agent()
    """
    agent = create_function(source, offset=0)
    game = rl.games.MatrixGame(np.eye(5))
    with create_process_pool(1) as executor:
        live = rl.LiveMatch(game, agent, "giga", rounds=4, runs=2, history=True, executor=executor)
        live.advance(2).advance(1).advance()
    assert live.match().actions[:, :, 0].tolist() == [[1, 2, 3, 4]] * 2


@pytest.mark.parametrize("slots", [False, True])
def test_a_class_keeps_its_live_globals_after_playing_in_a_worker(slots):
    source = """
        import dataclasses, typing
        if typing.TYPE_CHECKING:
            from models import Model
        class Pair(typing.NamedTuple):
            first: int
        @dataclasses.dataclass(slots=slots)
        class Mine:
            model: Model | None = None
            pair: Pair = Pair(1)
            def strategy(self) -> Model:
                return action
        agent = Mine()
    """
    agent = create_function(source, action=1, slots=slots)
    with create_process_pool(1) as executor:
        assert serialize_for_worker(agent, allow_shared=False)
        live = rl.LiveMatch("rps", agent, "giga", rounds=2, runs=1, executor=executor).advance()
    assert isinstance(live.state(0)[0].inner, type(agent))
    agent.strategy.__globals__["action"] = 2
    assert agent.strategy() == 2 and "Mine" in agent.strategy.__globals__


def test_an_agent_with_a_shared_object_is_not_sent_to_local_workers():
    shared, unshared = (
        rl.agents.as_agent(create_function(LOGGING_AGENT, log=log))
        for log in (rl.mark_shared([]), [])
    )
    assert serialize_for_worker(shared, allow_shared=False) is None
    assert serialize_for_worker(shared, allow_shared=True) and serialize_for_worker(
        unshared, allow_shared=False
    )


def test_a_runs_copy_can_enter_another_match_with_its_settings():
    class Fixed(rl.agents.Agent):
        def __init__(self, api_key, action=0):
            self.api_key, self.action = api_key, action

        def strategy(self):
            return self.action

    original = Fixed("secret", action=2)
    (agent,) = rl.LiveMatch("rps", original, "giga", rounds=2, runs=1).advance().state(0)
    match = rl.play("rps", agent, "giga", rounds=2, runs=1, history=True)
    assert match.agents[0] == original.label
    assert match.actions[0, :, 0].tolist() == [2, 2]


def test_each_episode_of_an_environment_has_a_new_opponent():
    opponent = create_function(LOGGING_AGENT, log=[])
    env = gymnasium.make("regretlab:RepeatedGame-v0", game="rps", opponent=opponent, rounds=4)
    for _ in range(2):
        env.reset()
        assert [env.step(0)[4]["opponent_action"] for _ in range(4)] == [1, 2, 0, 1]


@pytest.mark.parametrize("inner", ["uniform", lambda history: [1 / 3] * 3])
@pytest.mark.parametrize("played_rounds", [0, 2])
def test_a_player_made_in_init_draws_independently_in_each_run(inner, played_rounds):
    class Wrapper(rl.agents.Agent):
        def __init__(self):
            self.player = rl.agents.Player(inner, "rps")
            for _ in range(played_rounds):
                self.player.observe(0)

        def strategy(self):
            return self.player.act()

        def observe(self, outcome):
            self.player.observe(outcome.other)

    first, second = (
        rl.play("rps", Wrapper(), "giga", rounds=30, runs=4, history=True, seed=1).actions[..., 0]
        for _ in range(2)
    )
    assert len(np.unique(first, axis=0)) == 4
    assert (first == second).all()


@pytest.mark.skipif(sys.version_info < (3, 15), reason="lazy imports are new in Python 3.15")
def test_lazy_imports_work_and_are_isolated():
    source = """
        lazy import statistics
        lazy import no_such_module
        lazy from stateful import seen
        def agent(history):
            seen.append(1)
            return statistics.mode([len(seen)]) if seen else no_such_module.value
    """
    match = rl.play("rps", create_function(source), "giga", rounds=2, runs=2, history=True)
    assert match.actions[..., 0].tolist() == [[1, 2]] * 2
    assert serialize_for_worker(create_function(source), allow_shared=False)
