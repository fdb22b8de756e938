"""Agents that wait on I/O: concurrent runs, and retries of failed calls."""

import asyncio
import threading

import numpy as np
import pytest

import regretlab as rl
from regretlab.agents import Agent, AgentError
from regretlab.engine.python_agents import call_policy
from regretlab.envs import Policy

OPTIONS = {"rounds": 6, "runs": 8, "history": True}


class Server:
    """Responds once `barrier_size` calls are waiting, and raises in the `failing_calls`."""

    def __init__(self, barrier_size=1, failing_calls=()):
        self.barrier, self.failing_calls = (
            threading.Barrier(barrier_size, timeout=20),
            failing_calls,
        )
        self.lock, self.calls, self.waiting, self.max_waiting = threading.Lock(), 0, 0, 0

    def __deepcopy__(self, memo):
        return self

    def request_action(self, history):
        with self.lock:
            self.calls, self.waiting = self.calls + 1, self.waiting + 1
            number, self.max_waiting = self.calls, max(self.max_waiting, self.waiting)
        self.barrier.wait()
        with self.lock:
            self.waiting -= 1
        if number in self.failing_calls:
            raise TimeoutError("no answer")
        return beat_last_action(history)


def beat_last_action(history):
    return ["paper", "scissors", "rock"][history[-1][1]] if history else 0


def make_sync_agent(server):
    return lambda history: server.request_action(history)


def make_async_agent(server):
    async def choose_action(history):
        return await asyncio.to_thread(server.request_action, history)

    return choose_action


class AsyncAgent(Agent):
    def __init__(self, server):
        self.server = server

    async def reset(self, view):
        self.history = []

    async def strategy(self):
        return await asyncio.to_thread(self.server.request_action, self.history)

    async def observe(self, outcome):
        await asyncio.sleep(0)
        self.history.append(outcome)


def get_uniform_strategies(observations):
    return np.full((len(observations), 3), 1 / 3)


@pytest.mark.parametrize(
    ("make_agent", "opponent"),
    [
        (make_sync_agent, "giga"),
        (make_sync_agent, Policy(get_uniform_strategies, batched=True)),
        (make_async_agent, "adversary"),
        (AsyncAgent, "giga"),
        (AsyncAgent, Policy(get_uniform_strategies, batched=True)),
    ],
)
def test_runs_are_concurrent_up_to_the_limit_with_equal_results(make_agent, opponent):
    server = Server(barrier_size=4)
    match = rl.play("rps", make_agent(server), opponent, concurrency=4, **OPTIONS | {"runs": 4})
    expected = rl.play("rps", beat_last_action, opponent, **OPTIONS)
    np.testing.assert_array_equal(match.actions, expected.actions[:4])
    rl.play(
        "rps", make_agent(limited := Server(barrier_size=1)), opponent, concurrency=2, **OPTIONS
    )
    assert server.max_waiting == 4 and limited.max_waiting <= 2


def test_a_semaphore_that_an_agent_holds_limits_all_of_its_runs():
    server, limit = Server(barrier_size=2), asyncio.Semaphore(2)

    async def choose_action(history):
        async with limit:
            used.append(limit)
            return await asyncio.to_thread(server.request_action, history)

    used = rl.mark_shared([])
    rl.play("rps", choose_action, "giga", concurrency=8, rounds=1, runs=8)
    assert server.max_waiting == 2 and set(used) == {limit}


def test_an_async_agent_plays_inside_a_running_loop():
    async def run_notebook_cell():
        return rl.play(
            "rps", make_async_agent(Server(barrier_size=8)), "giga", concurrency=8, **OPTIONS
        )

    expected = rl.play("rps", beat_last_action, "giga", **OPTIONS)
    np.testing.assert_array_equal(asyncio.run(run_notebook_cell()).actions, expected.actions)


@pytest.mark.parametrize(
    ("make_agent", "concurrency"),
    [(make_sync_agent, 1), (make_sync_agent, 3), (make_async_agent, 3)],
)
def test_only_the_failed_call_is_retried(make_agent, concurrency):
    server = Server(failing_calls={40, 41})
    match = rl.play(
        "rps", make_agent(server), "giga", retries=2, concurrency=concurrency, **OPTIONS
    )
    np.testing.assert_array_equal(
        match.actions, rl.play("rps", beat_last_action, "giga", **OPTIONS).actions
    )
    assert server.calls == 6 * 8 + 2


@pytest.mark.parametrize("opponent", ["giga", Policy(get_uniform_strategies, batched=True)])
def test_a_persistent_failure_stops_every_run(opponent):
    server = Server(failing_calls=range(9, 10**6))
    with pytest.raises(AgentError, match=r"failed in round \d+ of rps: TimeoutError: no answer"):
        rl.play(
            "rps", make_sync_agent(server), opponent, retries=2, concurrency=2, runs=200, rounds=100
        )
    assert server.calls < 100


@pytest.mark.parametrize("invalid", ["Rock, I think", [0.9, 0.9, 0], 7, None])
def test_an_invalid_strategy_is_retried(invalid):
    values = iter([invalid, "paper"])
    match = rl.play("rps", lambda history: next(values), "giga", retries=1, rounds=1, runs=2)
    assert match.last_strategy[0].tolist() == [[0, 1, 0]] * 2


def test_the_backoff_doubles_up_to_30_seconds(monkeypatch):
    monkeypatch.setattr(call_policy, "_wait_for_retry", (delays := []).append)
    with pytest.raises(AgentError, match="ZeroDivisionError"):
        rl.play("rps", lambda history: 1 / 0, "giga", retries=15, rounds=100)
    assert delays[:4] + delays[-3:] == [0, 0.01, 0.02, 0.04, 20.48, 30, 30]


def test_policy_regret_and_a_branch_keep_the_settings():
    options = {"rounds": 6, "runs": 4, "concurrency": 4, "retries": 1}
    regret = rl.policy_regret("rps", "giga", make_sync_agent(Server(4, range(1, 5))), **options)
    np.testing.assert_array_equal(
        regret, rl.policy_regret("rps", "giga", beat_last_action, **options)
    )
    live = rl.LiveMatch("rps", make_sync_agent(server := Server(4)), "giga", **options).advance(2)
    live.copy().advance()
    assert server.calls == 4 * 6


@pytest.mark.parametrize("options", [{"concurrency": 0}, {"concurrency": 1025}, {"retries": -1}])
def test_invalid_concurrency_and_retries_are_refused(options):
    with pytest.raises(ValueError, match=f"^{min(options)} (must be|is 1,025)"):
        rl.play("rps", "giga", "giga", **options)
