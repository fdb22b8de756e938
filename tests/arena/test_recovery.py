"""Finished matches and searches survive a failed call or Ctrl-C, with or without `out`."""

import os
import re
import subprocess
import sys
import tempfile

import pytest
from pandas.testing import assert_frame_equal

import regretlab as rl
from regretlab.agents import Agent, AgentError

GAME = "prisoners-dilemma"
SMALL = {"rounds": 10, "runs": 2, "workers": 1, "attack": False}
ATTACKED = SMALL | {"attack": True, "attack_budget": 16}


class Remote(Agent):
    """Counts its calls in the environment, which no copy isolates and no digest covers."""

    label = "remote"

    def strategy(self):
        os.environ["CALL_COUNT"] = str(count := get_call_count() + 1)
        if count >= float(os.environ["FAILING_CALL"]):
            raise KeyboardInterrupt if os.environ["INTERRUPT"] else TimeoutError("no answer")
        return [0.25, 0.75]


def get_call_count():
    return int(os.environ["CALL_COUNT"])


@pytest.fixture
def reset_server(monkeypatch, tmp_path):
    def reset_server(failing_call="inf", interrupt=False):
        monkeypatch.setenv("CALL_COUNT", "0")
        monkeypatch.setenv("FAILING_CALL", str(failing_call))
        monkeypatch.setenv("INTERRUPT", "1" if interrupt else "")

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    reset_server()
    return reset_server


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize("interrupt", [False, True])
@pytest.mark.parametrize("options", [SMALL, ATTACKED], ids=["in_a_match", "after_a_search"])
def test_only_the_unfinished_match_is_played_again(
    options, interrupt, stored, reset_server, tmp_path
):
    def run_tournament(directory, **resume_options):
        out = {"out": tmp_path / directory} if stored else {}
        return rl.tournament(GAME, [Remote], ["grim"], **options | out | resume_options)

    expected, total = run_tournament("expected"), get_call_count()
    reset_server(total, interrupt)
    with pytest.raises(KeyboardInterrupt if interrupt else AgentError) as error:
        run_tournament("stopped")
    assert get_call_count() == total
    resume_options = error.value.resume_options
    assert repr(resume_options["out"]) in error.value.__notes__[0]
    finished = rl.arena.load_finished_matches(resume_options["out"])
    assert_frame_equal(finished.table(), expected.table())

    reset_server()
    estimate = rl.estimate_calls(
        rl.tournament, GAME, [Remote], ["grim"], **options, **resume_options
    )
    resumed = run_tournament("stopped", **resume_options)
    assert 0 < get_call_count() <= estimate.total == 2 * 10 * 2
    for kind in expected.kinds:
        assert_frame_equal(resumed.table(kind), expected.table(kind), check_exact=True)
    assert not list(tmp_path.rglob("searches"))


def test_out_alone_resumes_an_unchanged_agent(reset_server, caplog):
    reset_server(failing_call=70)
    results = rl.tournament(GAME, [Remote, "grim"], **SMALL)
    assert results.agents == ("grim",) and results.resume_options["out"] in caplog.text
    reset_server()
    resumed = rl.tournament(GAME, [Remote, "grim"], out=results.resume_options["out"], **SMALL)
    assert resumed.played_by_kind == {"pairing": 1, "opening": 1} and not resumed.failures


def test_another_agents_failure_keeps_the_paid_matches(reset_server):
    agents = {"remote": Remote, "broken": lambda history: 1 / 0}
    results = rl.tournament(GAME, agents, **SMALL)
    reset_server()
    rl.tournament(GAME, agents | {"broken": "grim"}, **SMALL, **results.resume_options)
    assert get_call_count() == 2 * 10 * 2  # its two new matches


def test_nothing_is_written_after_a_success_or_before_a_finished_match(reset_server, tmp_path):
    assert rl.tournament(GAME, [Remote], **SMALL).resume_options == {}
    reset_server(failing_call=1)
    with pytest.raises(AgentError) as error:
        rl.tournament(GAME, [Remote], **SMALL)
    assert error.value.resume_options == {} and not list(tmp_path.iterdir())


def test_an_unwritable_directory_does_not_hide_the_error(reset_server, tmp_path, caplog):
    tempfile.tempdir = str(tmp_path / "missing")
    reset_server(failing_call=50)
    with pytest.raises(AgentError, match="no answer"):
        rl.tournament(GAME, [Remote], **SMALL)
    assert "could not be stored" in caplog.text


def test_worst_case_reports_a_finished_search_whose_match_fails(reset_server):
    options = {"rounds": 10, "runs": 2, "workers": 1, "budget": 16}
    expected = rl.worst_case(GAME, Remote, **options).opponent
    reset_server(failing_call=get_call_count())
    with pytest.raises(AgentError) as error:
        rl.worst_case(GAME, Remote, **options)
    assert error.value.opponent.label == expected.label
    assert expected.label in error.value.__notes__[0]


SCRIPT = """
import asyncio, os, signal, regretlab as rl

async def model(history):
    with open("calls", "ab", buffering=0) as file:
        file.write(b".")
        if file.tell() == 75:
            os.kill(os.getpid(), signal.SIGINT)
            await asyncio.sleep(60)
    return 0

rl.tournament("prisoners-dilemma", [model, "grim"], rounds=10, runs=2, attack=False, {})
"""


def test_a_script_resumes_with_the_arguments_in_its_traceback(tmp_path):
    def run_script(arguments):
        (tmp_path / "script.py").write_text(SCRIPT.format(arguments))
        options = {"cwd": tmp_path, "env": os.environ | {"TMPDIR": str(tmp_path)}}
        # A test runner in the background ignores SIGINT, and its children inherit that.
        launch = "import signal; signal.signal(2, signal.default_int_handler); import script"
        return subprocess.run(
            [sys.executable, "-c", launch], capture_output=True, text=True, **options
        )

    traceback = run_script("").stderr.partition("\nKeyboardInterrupt\n")[2]
    (arguments,) = re.findall(r"run again with (.*) \(or --out", traceback)
    assert run_script(arguments).returncode == 0
    assert (tmp_path / "calls").stat().st_size == 75 + 20 + 40
