"""`results.command` and `results.replay` run without edits."""

import functools
import subprocess
import sys

import numpy as np
import pytest
from cli_runner import run_cli_json
from pandas.testing import assert_frame_equal

import regretlab as rl
from regretlab.arena.command import format_option

SMALL = {"rounds": 20, "runs": 2, "workers": 1, "attack": False}
HELPERS = """
import numpy as np
from regretlab.agents import Agent

BIAS = 0.7

def biased(history, bias=None):
    return [bias or BIAS, 1 - (bias or BIAS)]

class Constant(Agent):
    def __init__(self, share):
        self.share = share
    def strategy(self):
        return [self.share, 1 - self.share]
"""
SCRIPT = """
import functools
import numpy as np
import regretlab as rl
from helpers import Constant, biased

def copycat(history):
    return np.eye(2)[history[-1][1] if history else 0]

class Pure(rl.agents.Agent):
    def strategy(self):
        return [0, 1]

named_lambda = lambda h: [0.4, 0.6]
trained = Constant(0.5)
trained.share = 0.1

if __name__ == "__main__":
    agents = [copycat, biased, functools.partial(biased, bias=0.2), Constant(0.3), Pure, trained]
    agents += [named_lambda, rl.agents.Hedge(eta=0.5)]
    games = {"it's\\n": [[1, 0], [0, 2]], "file": "duel.csv"}
    results = rl.tournament(games, agents, rounds=9, runs=2, attack=False, tremble=0.1, last=3)
    open("repeat.py", "w").write(results.command + "\\nresults.table().to_csv('second.csv')")
    results.table().to_csv("first.csv")
"""


def execute_command(results):
    exec(results.command, scope := {})
    return scope["results"]


def test_command_restores_the_agents_of_a_script_in_a_new_process(tmp_path):
    for name, text in {"helpers.py": HELPERS, "study.py": SCRIPT, "duel.csv": "1,-1\n-1,1"}.items():
        (tmp_path / name).write_text(text)
    for script in ("study.py", "repeat.py"):
        subprocess.run([sys.executable, script], cwd=tmp_path, check=True)
    assert (tmp_path / "first.csv").read_text() == (tmp_path / "second.csv").read_text()
    text = (tmp_path / "repeat.py").read_text()
    assert all(
        f"# Needs the file '{name}'" in text for name in ("helpers.py", "study.py", "duel.csv")
    )


def test_large_game_is_loaded_from_the_output_directory(tmp_path):
    payoffs = np.random.default_rng(0).random((30, 30))
    results = rl.tournament([payoffs], "giga", out=tmp_path, **SMALL)
    assert_frame_equal(execute_command(results).table(), results.table())


def test_command_states_that_noise_is_unseeded():
    def get_command(seed):
        return rl.tournament("rps", {"team": "docg:epsilon=1"}, seed=seed, **SMALL).command

    assert "noise is fresh each time for 'team'" in get_command(None)
    assert "fresh" not in get_command(1)


def test_agent_without_an_import_path_becomes_a_placeholder():
    key = "sk-secret"
    agents = {"lambda": lambda h: [len("sk-secret") > 0, 0]}
    agents |= {"closure": lambda h: [len(key) > 0, 0], "bound": functools.partial(max, [1, 0])}
    results = rl.tournament("chicken", agents, "giga", **SMALL)
    assert key not in results.command and "own object in agents['closure']" in results.command
    with pytest.raises(NameError, match="agents"):
        execute_command(results)


@pytest.mark.parametrize("agent", ["hedge", lambda history: [0.3, 0.7]])
@pytest.mark.parametrize("kind", ["pairing", "attack"])
def test_replay_command_reproduces_a_stored_match(agent, kind, tmp_path):
    settings = SMALL | {"attack": True, "attack_budget": 8, "tremble": 0.1, "seed": 4}
    rl.tournament("chicken", {"mine": agent}, "giga", out=tmp_path, **settings)
    results = rl.load_results(tmp_path)
    text = results.replay("chicken", "mine", "giga", seat=1, kind=kind)
    if isinstance(agent, str):
        regret = run_cli_json(text.removeprefix("regretlab"))["players"][1]["regret"]
    else:
        exec(text, scope := {"agents": {"mine": agent}})
        regret = scope["match"].regret[1, :, -1].mean()
    rows = results.table(kind).query("agent == 'mine' and opponent != 'mine' and seat == 1")
    assert len(rows) == 2 and regret == pytest.approx(rows.regret.mean())


@pytest.mark.parametrize("value", ["plan='hold a'", "it's $HOME", "'`pwd`'", "'\\", 'it\'s "so"'])
def test_quoted_option_round_trips_through_a_shell(value):
    line = f"printf %s {format_option('agent', value)}"
    assert subprocess.check_output(["sh", "-c", line], text=True) == f"--agent{value}"
