"""Stored matches are reused for the same agent, and never for one that has changed."""

import contextlib
import json
import os
import re
import secrets
import subprocess
import sys
import threading
from functools import partial

import numba
import numpy as np
import pytest
import scipy.io

import regretlab as rl
from regretlab.agents import Agent, AgentError
from regretlab.arena.store import identity
from regretlab.core import sources
from regretlab.core.jit import kernel
from regretlab.engine.scheduling.workers import create_process_pool

SMALL = {"rounds": 40, "runs": 2, "workers": 1, "attack": False}


@pytest.fixture
def run_tournament(tmp_path):
    def run_tournament(agents, games="prisoners-dilemma", **settings):
        return rl.tournament(games, agents, **SMALL | {"out": tmp_path / "out"} | settings)

    return run_tournament


class Server:
    """A mock of a remote server: copies of an agent share it, and its state is not hashed."""

    __slots__ = ("calls", "fails_at")

    def __init__(self, fails_at=None):
        self.calls, self.fails_at = 0, fails_at

    def __deepcopy__(self, memo):
        return self

    def handle_request(self):
        self.calls += 1
        if self.calls == self.fails_at:
            raise TimeoutError("no answer")


class Remote(Agent):
    def __init__(self, server, nondeterministic=False):
        self.server, self.nondeterministic = server, nondeterministic

    label = "remote"

    def strategy(self):
        self.server.handle_request()
        share = secrets.randbelow(10**6) / 10**6 if self.nondeterministic else 0.5
        return [share, 1 - share]


def test_probe_detects_changed_weights_that_reset_reads(run_tournament, tmp_path):
    class Reader(Agent):
        def reset(self, view):
            self.x = scipy.io.mmread(tmp_path / f"{view.game.name}.mtx")[0]

        def strategy(self):
            return self.x

    def write_weights(game, x):
        scipy.io.mmwrite(tmp_path / f"{game}.mtx", np.array([x], float))

    games = ["chicken", "prisoners-dilemma"]
    for game in games:
        write_weights(game, [1, 0])
    assert [run_tournament([Reader], games).played for _ in range(2)] == [2, 0]
    write_weights("prisoners-dilemma", [0, 1])
    retrained = run_tournament([Reader], games)
    assert retrained.played == 1 and retrained.table().payoff.iloc[-1] == 1
    write_weights("prisoners-dilemma", [1, 0])
    restored = run_tournament([Reader], games[::-1])
    assert restored.played == 0 and restored.table().payoff.iloc[0] == 3


@pytest.mark.parametrize(("rounds", "changed"), [(1000, range(100, 1000)), (2500, [2495])])
def test_probe_detects_a_change_in_late_rounds_only(run_tournament, tmp_path, rounds, changed):
    class Reader(Agent):
        def reset(self, view):
            self.actions, self.round = np.load(tmp_path / "policy.npy"), 0

        def strategy(self):
            return int(self.actions[self.round])

        def observe(self, outcome):
            self.round += 1

    def play_policy():
        np.save(tmp_path / "policy.npy", policy)
        settings = {"opponents": "uniform", "pairings": "opponents", "rounds": rounds, "runs": 1}
        results = run_tournament([Reader], [np.array([[1, 1], [0, 0]])], **settings)
        return results.played, results.table().query("agent == 'Reader' and seat == 0").payoff.sum()

    policy = np.zeros(rounds)
    assert [play_policy(), play_policy()] == [(2, 1), (0, 1)]
    policy[changed] = 1
    assert play_policy() == (2, pytest.approx(1 - len(changed) / rounds))


def test_weights_loaded_at_import_invalidate_stored_matches(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import numpy as np\nW = np.load('w.npy')\ndef mine(history): return W\n"
    )
    command = "tournament --game prisoners-dilemma --agent mine.py:mine --rounds 9 --runs 2 "
    command += "--no-attack --workers 1 --out out --json"
    observed = []
    for weights in ([1.0, 0], [0, 1.0], [0, 1.0]):
        np.save(tmp_path / "w.npy", weights)
        arguments = [sys.executable, "-m", "regretlab", *command.split()]
        output = json.loads(subprocess.check_output(arguments, cwd=tmp_path))
        observed.append((output["played"], output["leaderboard"][0]["mean_payoff"]))
    assert observed == [(1, 0.6), (1, 0.2), (0, 0.2)]


TRAINING_FILES = {
    "tables.py": "import numpy as np\nCOUNTS = np.ones(2)",
    "learners.py": """
import tables

def count_actions(history):
    tables.COUNTS[history[-1][1] if history else 0] += 1
    return tables.COUNTS / tables.COUNTS.sum()

class Counter:
    calls = [1]
    def strategy(self):
        self.calls[0] += 1
        return [1 / self.calls[0], 1 - 1 / self.calls[0]]
""",
    "train.py": """
import sys
import regretlab as rl
from learners import Counter, count_actions

for rounds in map(int, sys.argv[1:]):
    agents = [
        rl.LiveMatch("chicken", agent, "uniform", rounds=rounds, runs=2).advance().trained(0)
        for agent in (Counter, count_actions)
    ]
    settings = {"pairings": "self", "attack": False, "rounds": 9, "runs": 2, "workers": 1}
    print(rl.tournament("chicken", agents, out="out", **settings).played)
""",
}


def test_identically_trained_agents_are_reused_in_another_process(tmp_path):
    def count_played(hash_seed, *training_rounds):
        command = [sys.executable, "train.py", *training_rounds]
        env = os.environ | {"PYTHONHASHSEED": hash_seed}
        return subprocess.check_output(command, cwd=tmp_path, env=env, text=True).split()

    for name, text in TRAINING_FILES.items():
        (tmp_path / name).write_text(text)
    assert count_played("1", "10") == ["2"]
    assert count_played("2", "10", "11") == ["0", "2"]


def test_probe_detects_a_changed_environment_variable(run_tournament, monkeypatch):
    def read_action(history):
        return np.eye(2)[int(os.environ["MY_ACTION"])]

    observed = []
    for action in "001":
        monkeypatch.setenv("MY_ACTION", action)
        observed.append(run_tournament([read_action]).played)
    assert observed == [1, 0, 1]


def test_attribute_names_and_locks_do_not_prevent_reuse(run_tournament):
    lock = threading.Lock()

    class Shop(Agent):
        load, is_open = 0.25, True

        def strategy(self):
            with lock:
                return [self.load, self.is_open - self.load]

    assert [run_tournament([Shop]).played for _ in range(2)] == [1, 0]


@pytest.mark.parametrize("nondeterministic", [False, True])
@pytest.mark.parametrize("others", [[], ["giga"]])
def test_resuming_after_a_timeout_plays_only_the_remaining_matches(
    run_tournament, caplog, nondeterministic, others
):
    games, match = ["chicken", "prisoners-dilemma"], 2 * 40 * 2
    probes = 2 * 2 * 2 * 40
    server = Server(fails_at=probes + 2 * match + 5)
    agents = [Remote(server, nondeterministic), *others]
    if others:
        failed = run_tournament(agents, games)
        assert failed.agents == ("giga",) and "remote finished 7 of its" in failed.notes[1]
        assert len(failed.leftovers()) == 5 * 2 * 2
    else:
        with pytest.raises(AgentError, match="no answer"):
            run_tournament(agents, games)
    before = server.calls
    resumed = run_tournament(agents, games)
    assert sum(resumed.played_by_kind.values()) == 1 and not resumed.failures
    assert server.calls - before <= match + probes
    assert ("is nondeterministic" in caplog.text) == nondeterministic


def test_nondeterministic_agent_is_replayed_unless_listed_as_unchanged(run_tournament):
    def raise_interrupt(fraction):
        if server.calls > probes:
            raise KeyboardInterrupt

    agent = Remote(server := Server(), nondeterministic=True)
    assert [run_tournament([agent]).played for _ in range(2)] == [1, 1]
    kept, probes = run_tournament([agent], unchanged="remote"), server.calls
    with pytest.raises(KeyboardInterrupt):
        run_tournament([agent, "giga"], progress=raise_interrupt)
    before = server.calls
    again = run_tournament([Remote(server, nondeterministic=False)], unchanged=["remote"])
    assert server.calls == before and again.table().equals(kept.table())
    with pytest.raises(ValueError, match="did you mean 'remote'"):
        run_tournament([agent], unchanged=["remot"])


@pytest.mark.parametrize(
    "settings",
    [{}, {"out": None}, {"opponents": "adversary"}, {"policy_regret": True}, {"attack": True}],
)
def test_call_count_is_logged_before_the_first_call(run_tournament, caplog, settings):
    records = caplog.records  # `caplog` itself references the entire test session

    class LogCheckingServer(Server):
        def handle_request(self):
            assert any("calls" in record.getMessage() for record in records)
            super().handle_request()

    server = LogCheckingServer()
    assert not run_tournament([Remote(server), "giga"], **settings).failures
    (logged,) = re.findall(r"up to ([\d,]+) calls.* to remote", caplog.text)
    limit = int(logged.replace(",", ""))
    assert (0.5 if "attack" in settings else 1) * limit <= server.calls <= limit


def test_manifest_digests_of_a_private_agent_are_keyed(run_tournament, tmp_path, monkeypatch):
    def store_team(out, secret=1.0):
        table = rl.games.load("matching-pennies").payoffs[0]
        team = rl.agents.DOCG(
            epsilon=1, shares=[table + secret, table - secret], epsilon_scope="run"
        )
        game = rl.games.MatrixGame(table, table.T)
        results = run_tournament({"team": team}, [game], out=tmp_path / out)
        (entry,) = json.loads((tmp_path / out / "manifest.json").read_text())["agents"]
        return results.played, set(re.findall(r"[0-9a-f]{32}", json.dumps(entry)))

    _, digests = store_team("owner")
    assert store_team("owner") == (0, digests) and store_team("owner", secret=2.0)[0] == 1
    monkeypatch.setattr(identity, "get_user_key", lambda: b"someone else's")
    assert digests and not digests & store_team("guesser")[1]


RULE = """
class Mine(rl.agents.Rule):
    def update(s):
        s.x[0] = share()
        s.x[1] = 1 - share()
"""


@contextlib.contextmanager
def create_dask_executor():
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client.get_executor(pure=False)


@pytest.mark.parametrize(
    "workers", [contextlib.nullcontext, partial(create_process_pool, 1), create_dask_executor]
)
def test_redefined_helper_reaches_running_workers(run_tournament, workers):
    namespace, observed = {"__name__": "__main__", "rl": rl, "numba": numba, "kernel": kernel}, []
    exec(RULE, namespace)
    with workers() as executor:
        for decorator in ("numba.njit", "kernel"):
            for share in (1.0, 0.0, 0.0):
                exec(f"@{decorator}\ndef share(): return {share}", namespace)
                results = run_tournament([namespace["Mine"]], executor=executor)
                observed.append((results.played, round(results.table().late_payoff.mean())))
    assert observed == [(1, 3), (1, 1), (0, 1)] * 2


@pytest.mark.parametrize(
    ("module", "stale"),
    [
        ("regretlab.engine.kernels.round_loop", {"pairing", "opening", "attack"}),
        ("regretlab.arena.summary", {"pairing", "opening", "attack"}),
        ("regretlab.arena.attack.candidates", {"attack"}),
        ("regretlab.reports.terminal", set()),
    ],
)
def test_match_is_replayed_when_its_engine_code_changes(
    run_tournament, monkeypatch, request, module, stale
):
    def list_played_kinds():
        sources.compute_source_digest.cache_clear()
        return run_tournament(["uniform"], attack=True, attack_budget=8).played_by_kind.keys()

    request.addfinalizer(sources.compute_source_digest.cache_clear)
    list_played_kinds()
    monkeypatch.setitem(
        sources._SOURCES_AT_IMPORT, module, sources._SOURCES_AT_IMPORT[module] + "#"
    )
    assert list_played_kinds() == stale
