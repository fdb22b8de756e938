"""Tournaments with I/O-bound, failing, pooled, batched and trained agents."""

import asyncio
import re
import threading
import time
import weakref
from collections import Counter

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import regretlab as rl
from regretlab.agents import Agent, AgentError, Pool

GAME = "prisoners-dilemma"
SMALL = {"rounds": 20, "runs": 4, "seed": 1, "workers": 1, "attack": False}
ATTACKED = SMALL | {"attack": True, "attack_budget": 16}
LIVE_SERVERS = []


class Server:
    """A mock server. Agents hold a weak reference, so its state is not part of their identity."""

    def __init__(self, should_fail=lambda call: False):
        self.lock, self.should_fail = threading.Lock(), should_fail
        self.calls = self.active_calls = self.max_active_calls = 0
        LIVE_SERVERS.append(rl.mark_shared(self))

    def handle_request(self, delay=0.0):
        with self.lock:
            self.calls, self.active_calls = self.calls + 1, self.active_calls + 1
            self.max_active_calls, should_fail = (
                max(self.max_active_calls, self.active_calls),
                self.should_fail(self.calls),
            )
        time.sleep(delay)
        with self.lock:
            self.active_calls -= 1
        if should_fail:
            raise TimeoutError("no answer")


class Copycat(Agent):
    label = "copycat"

    def __init__(self, server, delay=0.0):
        self.server, self.delay, self.last = weakref.ref(server), delay, 0

    def strategy(self):
        self.server().handle_request(self.delay)
        return 0.1 + 0.8 * np.eye(2)[self.last]

    def observe(self, outcome):
        self.last = outcome.other


class AsyncCopycat(Copycat):
    async def strategy(self):
        return await asyncio.to_thread(super().strategy)


class BatchedCopycat(Copycat):
    batched = True

    def reset(self, view):
        self.last = np.zeros(view.runs, int)


def assert_same_tables(a, b):
    for kind in a.kinds:
        assert_frame_equal(a.table(kind), b.table(kind), check_exact=True)


@pytest.fixture(scope="module")
def reference():
    return rl.tournament(GAME, Copycat(Server()), "grim", **ATTACKED)


@pytest.mark.parametrize(
    ("agent_class", "concurrency"), [(Copycat, 3), (Copycat, 8), (AsyncCopycat, 8)]
)
def test_runs_overlap_across_matches_up_to_the_limit(reference, agent_class, concurrency):
    server = Server()
    results = rl.tournament(
        GAME, agent_class(server, 0.002), "grim", concurrency=concurrency, **ATTACKED
    )
    assert_same_tables(results, reference)
    assert concurrency // 2 < server.max_active_calls <= concurrency


def test_retries_reach_every_match_attack_and_probe(reference, tmp_path):
    def run_flaky_agent(**settings):
        agent = Copycat(Server(should_fail=lambda call: call % 7 == 0))
        return rl.tournament(GAME, agent, "grim", **ATTACKED, **settings)

    assert_same_tables(run_flaky_agent(retries=1, out=tmp_path), reference)
    assert rl.load_results(tmp_path).command.count("retries=1") == 1
    with pytest.raises(AgentError, match="no answer"):
        run_flaky_agent()


def test_a_failed_probe_keeps_the_stored_matches(tmp_path):
    def run_tournament():
        return rl.tournament(GAME, [agent, "giga"], out=tmp_path, **SMALL)

    agent = Copycat(server := Server())
    run_tournament()
    server.should_fail = lambda call: True
    assert [problem.agent for problem in run_tournament().failures] == ["copycat"]
    server.should_fail = lambda call: False
    assert not run_tournament().played_by_kind


def test_a_batched_agent_equals_the_unbatched_one_with_fewer_calls(reference, caplog):
    server = Server()
    assert_same_tables(rl.tournament(GAME, BatchedCopycat(server), "grim", **ATTACKED), reference)
    server.calls = 0
    caplog.clear()
    rl.tournament(GAME, BatchedCopycat(server), "grim", **SMALL)
    assert re.findall(r"up to (\d+) calls", caplog.text) == [str(server.calls)] == ["120"]


def test_a_pool_is_ranked_and_stored(tmp_path):
    def run_tournament(weights, **settings):
        pool = Pool(["grim", "fixed:strategy=defect", Copycat(Server())], weights, name="pool")
        return rl.tournament(GAME, [pool, "giga"], out=tmp_path, **ATTACKED | settings), pool

    results, pool = run_tournament([1, 1, 1], runs=16)
    match = rl.play(GAME, pool, "giga", rounds=20, runs=16, seed=1)
    rows = results.table().query("agent == 'pool' and opponent == 'giga' and seat == 0")
    assert rows.payoff.tolist() == match.payoff[0, :, -1].tolist()
    assert len(Counter(match.run_agents[0])) == 3
    assert results.worst_case(GAME, "pool")["regret"] > 0 and not results.failures
    assert [run_tournament(weights, runs=16)[0].played for weights in ([1, 1, 1], [1, 1, 2])] == [
        0,
        3,
    ]


@pytest.mark.parametrize("frozen", [False, True])
def test_a_trained_agent_is_identified_by_its_state(frozen, tmp_path):
    def run_tournament(opponent_action):
        live = rl.LiveMatch("rps", "hedge", f"fixed:strategy={opponent_action}", rounds=300, runs=4)
        agents = {"trained": live.advance().trained(0, frozen=frozen)}
        options = ATTACKED | {"pairings": "opponents", "out": tmp_path}
        results = rl.tournament("rps", agents, "fixed:strategy=rock", **options)
        return results.played, round(results.leaderboard().mean_payoff[0], 1)

    assert [run_tournament(opponent_action) for opponent_action in ("rock", "rock", "paper")] == [
        (2, 1),
        (0, 1),
        (2, 0),
    ]
