"""A setting of a user's agent that is not declared public is in no output."""

import dataclasses
import enum
import functools
import inspect
import json
import logging
import re
import subprocess
import sys
from typing import Annotated, Literal

import numpy as np
import pandas as pd
import pytest
from cli_runner import run_cli

import regretlab as rl
from regretlab.agents import Agent, Hedge, Pool, Swap, as_agent, redaction
from regretlab.agents.groups import each
from regretlab.arena.store import fingerprint

KEY = "sk-live-7f3a9c"
SMALL = {"rounds": 6, "runs": 2, "workers": 1, "attack": False}
AGENT_FILE = """
from typing import TYPE_CHECKING
import regretlab as rl
if TYPE_CHECKING:
    from typing import Literal
    from somewhere import Client

class Remote(rl.agents.Agent):
    def __init__(self, api_key: str = "", mode: Literal["a", "b"] = "a", client: Client = None):
        self.api_key, self.mode, self.client = api_key, mode, client
    def strategy(self):
        return 0

class Renaming:
    def __init__(self, api_key: str, client: Client | None = None):
        self._key = api_key
    def strategy(self):
        return 0

def query_model(history: Client, api_key, mode: Literal["a", "b"] | Client = "a"):
    return 0

class Keyed(rl.agents.Hedge):
    def __init__(self, api_key):
        super().__init__()
        vars(self)["api_key"] = api_key
"""


class Remote(Agent):
    def __init__(self, api_key, share=0.5):
        self.api_key, self.share = api_key, share

    def strategy(self):
        return [self.share, 1 - self.share]


class Rejected(Remote):
    def strategy(self):
        raise PermissionError(f"401 for /v1/chat?key={self.api_key}")


class PlainRemote:
    __init__, strategy = Remote.__init__, Remote.strategy


class CallableRemote:
    __init__ = Remote.__init__

    def __call__(self, history):
        return 0


@dataclasses.dataclass(frozen=True)
class KeyedHedge(Hedge):
    api_key: str = ""


def query_model(history, api_key):
    return 0


def train_agent(agent):
    return rl.LiveMatch("chicken", agent, "uniform", rounds=3, runs=1).advance().trained(0)


FACTORIES = {
    "agent": Remote,
    "plain": PlainRemote,
    "callable": CallableRemote,
    "partial": lambda key: functools.partial(query_model, api_key=key),
    "headers": lambda key: Remote({"Authorization": key}),
    "list": lambda key: Remote([key]),
    "bytes": lambda key: Remote(key.encode()),
    "pool": lambda key: Pool([Remote(key)]),
    "trained": lambda key: train_agent(Remote(key)),
    "swap": lambda key: Swap(base=KeyedHedge(api_key=key)),
    "each": lambda key: Remote(each([key, "other"])),
    "each of another setting": lambda key: Remote(key, each([0, 1])),
}


@pytest.fixture
def agent_file(tmp_path, monkeypatch):
    (tmp_path / "remote.py").write_text(AGENT_FILE)
    monkeypatch.chdir(tmp_path)


def read_outputs(directory):
    paths = [path for path in directory.rglob("*") if path.is_file()]
    tables = [pd.read_parquet(path).to_csv() for path in paths if path.suffix == ".parquet"]
    return "".join([*tables, *(path.read_text(errors="replace") for path in paths)])


@pytest.mark.parametrize("create_agent", FACTORIES.values(), ids=FACTORIES)
def test_labels_differ_with_the_secret_and_omit_it(create_agent):
    first, same, other = (as_agent(create_agent(key)) for key in (KEY, KEY, KEY + "0"))
    assert first.label == same.label != other.label
    live = rl.LiveMatch("chicken", first, "uniform", rounds=3, runs=2).advance()
    match = live.match()
    assert KEY not in repr([first, first.label, live, match, match.run_agents, each([KEY])])


def test_no_output_of_a_tournament_holds_the_secret(tmp_path, caplog):
    caplog.set_level(logging.DEBUG, "regretlab")
    agents = [create(KEY) for name, create in FACTORIES.items() if "each" not in name]
    failing = [Rejected(KEY), Pool([Rejected(KEY)], name="failing pool")]
    settings = SMALL | {"pairings": "opponents", "out": tmp_path}
    results = rl.tournament("chicken", agents + failing, "uniform", **settings)
    assert len(results.agents) == len(agents)
    assert [p.reason.count("401 for /v1/chat?key=#") for p in results.failures] == [1, 1]
    rl.reports.export_leaderboard(results, tmp_path / "leaderboard.tex")
    rl.reports.write_report(results, tmp_path / "report.html")
    replays = [results.replay("chicken", label, "uniform") for label in results.agents]
    assert KEY not in "".join([read_outputs(tmp_path), caplog.text, *replays, *results.notes])


@pytest.mark.parametrize(
    "name",
    [
        f"remote.py:Remote:api_key={KEY}",
        f"remote.py:Renaming:api_key={KEY}",
        f"remote.py:query_model:api_key={KEY}",
        f"swap:base=remote.py:Keyed:api_key={KEY}",
    ],
)
def test_secret_in_an_agent_name_is_redacted(agent_file, name):
    results = rl.tournament("chicken", name, **SMALL)
    assert "api_key=#" in results.agents[0]
    assert KEY not in repr([results.agents, results.command, as_agent(name), results._spec])


@pytest.mark.parametrize(
    ("command", "exit_code"),
    [
        ("play chicken {} uniform --rounds 5 --json", 0),
        ("attack chicken {} --rounds 5 --runs 2 --budget 8", 0),
        ("play chicken {},api_key=twice uniform", 1),
        ("tournament sweep.toml --out results", 0),
        ("tournament invalid.toml", 1),
    ],
)
def test_no_command_prints_or_stores_the_secret(agent_file, tmp_path, command, exit_code):
    head = "rounds = 5\nruns = 2\nworkers = 1\nattack = false\ngames = 'chicken'\n[[agents]]\n"
    head += "name = 'remote.py:Remote'\n"
    (tmp_path / "sweep.toml").write_text(head + f"api_key = ['{KEY}', '{KEY}0']")
    (tmp_path / "invalid.toml").write_text(head + f"api_key = {{value = '{KEY}'}}")
    result = run_cli(command.format(f"remote.py:Remote:api_key={KEY}"))
    assert result.exit_code == exit_code, result.output
    assert KEY not in result.output + read_outputs(tmp_path / "results")


class Mood(enum.Enum):
    CALM = 1


type Speed = Literal["fast", "slow"]


@dataclasses.dataclass
class Declared(Agent):
    public_settings = ("model",)
    model: str = ""
    mood: Mood | None = None
    speed: Annotated[Speed | None, "how fast"] = None
    mode: Literal["a"] | str = ""
    rate: float = 0.0
    bold: bool = False

    def strategy(self):
        return 0


def test_public_settings_are_shown_and_stored(tmp_path):
    agent = Declared("gpt", Mood.CALM, "fast", "a", np.float32(0.5), True)
    label = "Declared:model=gpt,mood=Mood.CALM,speed=fast,mode=a,rate=0.5,bold=True"
    assert rl.tournament("chicken", agent, out=tmp_path, **SMALL).agents == (label,)
    (entry,) = json.loads((tmp_path / "manifest.json").read_text())["agents"]
    assert list(entry["settings"].values()) == ["gpt", "Mood.CALM", "fast", "a", 0.5, True]
    assert re.fullmatch("Declared:mode=#[0-9a-f]{8}", Declared(mode=KEY).label)
    inherited = KeyedHedge(feedback="strategy", start=[1, 0])
    assert inherited.label == "KeyedHedge:feedback=strategy,start=[1,0]"


@pytest.mark.parametrize("header", ["", "from __future__ import annotations"])
def test_annotations_imported_for_type_checks_only(agent_file, tmp_path, header):
    (tmp_path / "remote.py").write_text(header + AGENT_FILE)
    assert (
        as_agent("remote.py:query_model:api_key=1,mode=b").label == "query_model:api_key=1,mode=b"
    )
    results = rl.tournament("chicken", "remote.py:Remote:mode=b", **SMALL)
    assert results.agents == ("Remote:mode=b",) and "remote.py:Remote:mode=b" in results.command
    assert "client" in inspect.signature(type(as_agent("remote.py:Remote"))).parameters


def test_digests_depend_on_the_users_key(monkeypatch):
    def compute_digests():
        return {
            Remote(KEY).label,
            fingerprint.compute_fingerprint(Pool([Remote(KEY)], name="pool")),
        }

    own, public = compute_digests(), fingerprint.compute_fingerprint(Declared("gpt"))
    for module in (redaction, fingerprint):
        monkeypatch.setattr(module, "get_user_key", lambda: b"someone else's")
    assert own.isdisjoint(compute_digests())
    assert public == fingerprint.compute_fingerprint(Declared("gpt"))


def test_another_process_gives_the_same_label(agent_file):
    name = f"remote.py:Remote:api_key={KEY}"
    code = f"import regretlab as rl; print(rl.agents.as_agent({name!r}).label, end='')"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == as_agent(name).label


def test_an_error_message_does_not_leak_a_key_that_is_not_a_setting(tmp_path, caplog):
    key = "sk-0123456789abcdefghij"

    class Client:
        def __init__(self):
            self.headers = {"Authorization": f"Bearer {key}"}

    class RemoteLanguageModel(Agent):
        def __init__(self):
            self._client = Client()

        def strategy(self):
            raise PermissionError(f"invalid key {self._client.headers['Authorization'][7:]}")

    results = rl.tournament(["rps"], [RemoteLanguageModel(), "uniform"], out=tmp_path, **SMALL)
    stored = (tmp_path / "manifest.json").read_text()
    assert "RemoteLanguageModel failed" in stored and "invalid key #" in stored
    assert key not in stored + caplog.text + repr(results.failures)
