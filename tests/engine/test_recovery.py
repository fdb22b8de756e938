"""A `LiveMatch` resumes after a failed call or Ctrl-C, and no `observe` is applied twice."""

import pickle
import signal
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import regretlab as rl
from regretlab.agents import Agent, AgentError, Rule
from regretlab.engine.scheduling import segments
from regretlab.engine.scheduling.workers import create_process_pool

OPTIONS = {"rounds": 40, "runs": 3, "seed": 2, "history": True, "joint": True}
ARRAYS = ("regret", "expected_regret", "payoff", "actions", "counts", "action_shares")


class Service:
    """Counts each method's successful calls, and runs `fault` in the calls at `failing_indices`."""

    def __init__(self, method="", failing_indices=(), fault=lambda: 1 / 0):
        self.method, self.failing_indices, self.fault = method, failing_indices, fault
        self.lock, self.attempts, self.successes = threading.Lock(), Counter(), Counter()

    def __deepcopy__(self, memo):
        return self

    def call(self, method):
        with self.lock:
            self.attempts[method] += 1
            is_failing = method == self.method and self.attempts[method] in self.failing_indices
            if is_failing and (invalid := self.fault()):
                return invalid
            self.successes[method] += 1
        return None


class Client(Agent):
    """Its draws and totals reveal any repeated call. `observe` changes state before it can fail."""

    def __init__(self, service, batched=False):
        self.service, self.batched = service, batched

    def reset(self, view):
        self.view = view
        self.totals = np.zeros((view.runs, 3) if self.batched else 3)

    def strategy(self):
        if invalid := self.service.call("strategy"):
            return np.broadcast_to(invalid, self.totals.shape)
        weights = np.exp(0.3 * self.totals + self.view.rng.random(self.totals.shape))
        return weights / weights.sum(axis=-1, keepdims=True)

    def observe(self, outcome):
        self.totals += outcome.utilities + self.view.rng.random()
        self.service.call("observe")


def assert_matches_equal(actual, expected):
    for name in ARRAYS:
        np.testing.assert_equal(getattr(actual, name), getattr(expected, name), err_msg=name)


def raise_interrupt(*_):
    raise KeyboardInterrupt


def send_interrupt():
    signal.raise_signal(signal.SIGINT)


@pytest.fixture
def default_sigint_handler():
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, previous) is signal.default_int_handler


FAULTS = {
    "error": ("strategy", lambda: 1 / 0, 0),
    "invalid probabilities": ("strategy", lambda: [0.9, 0.9, 0], 0),
    "interrupt": ("strategy", raise_interrupt, 0),
    "observe": ("observe", lambda: 1 / 0, 1),
}


@pytest.mark.parametrize("fault_name", FAULTS)
@settings(max_examples=8)
@given(
    failing_index=st.integers(1, 39),
    seat=st.integers(0, 1),
    batched=st.booleans(),
    opponent=st.sampled_from(["giga", "adversary", "client", "batched client"]),
    terms=st.sampled_from([{}, {"alternate": True}, {"tremble": 0.1, "discount": 0.9}]),
    concurrency=st.sampled_from([1, 2]),
)
def test_a_resumed_match_equals_an_uninterrupted_one_with_the_same_calls(
    fault_name, failing_index, seat, batched, opponent, terms, concurrency
):
    method, fault, retries = FAULTS[fault_name]

    def start_match(service):
        other = Client(service, "batched" in opponent) if "client" in opponent else opponent
        agents = [Client(service, batched), other][:: 1 - 2 * seat]
        options = OPTIONS | terms | {"concurrency": concurrency, "retries": retries, "workers": 1}
        return rl.LiveMatch("biased-rps", *agents, **options)

    first_index = failing_index * (1 if batched else 3)
    failing_count = 1 + retries * 3  # enough for one of three concurrent runs to use up its retry
    service = Service(method, range(first_index, first_index + failing_count), fault)
    live, reference = start_match(service), start_match(reference_service := Service())
    with pytest.raises((AgentError, KeyboardInterrupt)):
        live.advance()
    service.failing_indices = ()
    if live.round:
        assert_matches_equal(live.match(), reference.advance(live.round).match())
    if opponent == "giga":
        np.testing.assert_equal(live.state(1 - seat), reference.state(1 - seat))
    live = live.copy().advance(1)
    assert_matches_equal(live.match(), reference.advance(1).match())
    assert_matches_equal(live.advance().match(), reference.advance().match())
    assert service.successes == reference_service.successes


@pytest.mark.parametrize(
    ("runs", "failing_round", "expected_round"), [(1, 35, 34), (3, 5, 4), (3, 35, 33)]
)
def test_the_match_stops_at_the_last_round_that_all_runs_completed(
    runs, failing_round, expected_round
):
    """Rounds 34 to 37 are one segment, which the later runs have not begun."""

    def choose_action(history):
        return 1 // (len(history) + 1 - failing_round) % 3

    live = rl.LiveMatch("rps", choose_action, "giga", rounds=50, runs=runs, workers=1)
    with pytest.raises(AgentError, match=f"failed in round {failing_round}"):
        live.advance()
    assert live.round == live.match().rounds[-1] == expected_round


@pytest.mark.parametrize("method", ["strategy", "observe"])
def test_ctrl_c_lets_the_call_in_progress_finish(method, default_sigint_handler):
    service, reference_service = Service(method, [70], send_interrupt), Service()
    live = rl.LiveMatch("rps", Client(service), "giga", workers=1, **OPTIONS)
    with pytest.raises(KeyboardInterrupt):
        live.advance()
    assert 0 < live.round < 40
    expected = rl.play("rps", Client(reference_service), "giga", workers=1, **OPTIONS)
    assert_matches_equal(live.advance().match(), expected)
    assert service.successes == reference_service.successes


def test_a_second_ctrl_c_ends_the_call(default_sigint_handler):
    service = Service("strategy", [4], lambda: send_interrupt() or send_interrupt())
    live = rl.LiveMatch("rps", Client(service), "giga", workers=1, **OPTIONS)
    with pytest.raises(KeyboardInterrupt):
        live.advance()
    assert (live.round, service.successes["strategy"]) == (1, 3)


@pytest.mark.parametrize("use_threads", [False, True])
def test_an_interrupted_compiled_match_resumes(monkeypatch, use_threads):
    monkeypatch.setattr(segments, "_SEGMENT_WORK_BYTES", 2**17)
    options, fractions = OPTIONS | {"runs": 40, "workers": 3, "tremble": 0.1}, []

    def interrupt_halfway(fraction):
        fractions.append(fraction)
        if sum(fractions) > 0.6:
            raise KeyboardInterrupt

    with ThreadPoolExecutor(2) as threads:
        executor = threads if use_threads else None
        live = rl.LiveMatch("rps", "hedge", "giga", executor=executor, **options)
        with pytest.raises(KeyboardInterrupt):
            live.advance(progress=interrupt_halfway)
        assert 0 < live.round < 40
        reference = rl.LiveMatch("rps", "hedge", "giga", **options)
        assert_matches_equal(live.match(), reference.advance(live.round).match())
        assert_matches_equal(live.advance().match(), reference.advance().match())


def test_a_rule_that_fails_partway_through_its_update_is_rolled_back():
    class Failing(Rule):
        compiled = False

        def memory(self, view):
            return {"count": 0.0}

        def update(s):
            s.count += 1
            if s.t == 7:
                raise RuntimeError("no update")

    live = rl.LiveMatch("rps", Failing, "giga", **OPTIONS)
    for _ in range(2):
        with pytest.raises(AgentError, match="round 8"):
            live.advance()
        assert live.match().rounds[-1] == 7
        assert live._chunks[0].batch.state[0].read("count") == 6


def test_another_process_returns_its_completed_calls_with_the_error(tmp_path):
    log_path, outage_path = tmp_path / "calls", tmp_path / "outage"

    def choose_action(history):
        if len(history) == 35 and outage_path.exists():
            raise ConnectionError("unreachable")
        with log_path.open("a") as log:
            log.write(".")
        return history[-1][1] if history else 0

    outage_path.touch()
    with create_process_pool(1) as executor:
        live = rl.LiveMatch("rps", choose_action, "giga", executor=executor, **OPTIONS)
        with pytest.raises(AgentError, match="unreachable"):
            live.advance()
        assert live.round == 35
        outage_path.unlink()
        match = live.advance().match()
    assert len(log_path.read_text()) == 40 * 3
    assert_matches_equal(match, rl.play("rps", choose_action, "giga", **OPTIONS))


def test_rounds_that_an_agent_has_observed_keep_their_forced_actions():
    service = Service("strategy", [5])
    live = rl.LiveMatch("rps", Client(service), "giga", workers=1, **OPTIONS)
    with pytest.raises(AgentError):
        live.advance(force={1: "rock"})
    with pytest.raises(ValueError, match=r"force must be that of .* up to round 2"):
        live.advance()
    reference = rl.LiveMatch("rps", Client(Service()), "giga", **OPTIONS)
    assert_matches_equal(
        live.advance(1, force={1: "rock"}).advance().match(),
        reference.advance(2, force={1: "rock"}).advance().match(),
    )


class FailingObserver(Agent):
    """Fails in its third `observe`, after counting it."""

    def reset(self, view):
        self.count = 0

    def strategy(self):
        return 0

    def observe(self, outcome):
        self.count += 1
        if self.count == 3:
            raise TimeoutError


def test_a_failed_observe_without_a_backup_is_not_repeated():
    live = rl.LiveMatch("rps", FailingObserver, "giga", **OPTIONS)
    with pytest.raises(AgentError):
        live.advance()
    live = pickle.loads(pickle.dumps(live))
    assert live.match().rounds[-1] == 2
    with pytest.raises(ValueError, match=r"cannot resume in run 0.*round 3.*got retries=0"):
        live.advance()


class AsyncClient(Client):
    async def observe(self, outcome):
        super().observe(outcome)


@pytest.mark.parametrize(
    ("agent_class", "batched"), [(Client, False), (Client, True), (AsyncClient, False)]
)
def test_a_retried_observe_is_applied_once(agent_class, batched):
    service = Service("observe", [5, 6, 20])
    actual = rl.play("rps", agent_class(service, batched), "giga", retries=2, **OPTIONS)
    assert_matches_equal(actual, rl.play("rps", Client(Service(), batched), "giga", **OPTIONS))
    assert service.attempts["observe"] == service.successes["observe"] + 3
