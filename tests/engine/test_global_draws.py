"""The seed repeats an agent's draws from the global generators."""

import asyncio
import random
import time
from functools import partial

import numpy as np
import pytest

import regretlab as rl
from regretlab.engine.scheduling.workers import create_process_pool
from regretlab.envs import Policy


def play_actions(agent, opponent="giga", **options):
    options = {"rounds": 20, "runs": 4, "history": True} | options
    return rl.play("rps", agent, opponent, **options).actions[..., 0]


def assert_follows_seed(play):
    actions = play(seed=1)
    np.testing.assert_array_equal(play(seed=1), actions)
    assert len({tuple(run) for run in [*actions, *play(seed=2)]}) == 2 * len(actions)


def draw_python(history):
    time.sleep(0.0002)
    return random.randrange(3)


def draw_numpy(history):
    time.sleep(0.0002)
    return np.random.randint(3)  # noqa: NPY002


async def draw_async(history):
    await asyncio.sleep(0.0002)
    return (random.randrange(3) + await asyncio.to_thread(draw_numpy, history)) % 3


@pytest.mark.parametrize("agent", [draw_python, draw_numpy, draw_async])
def test_concurrent_runs_make_the_draws_of_sequential_runs(agent):
    functions, state = (random.randrange, np.random.randint), random.getstate()
    assert_follows_seed(partial(play_actions, agent, concurrency=4))
    np.testing.assert_array_equal(play_actions(agent, concurrency=4), play_actions(agent))
    assert (random.randrange, np.random.randint) == functions
    assert random.getstate() == state


def test_concurrent_runs_against_a_batched_agent_follow_the_seed():
    batched = Policy(lambda observations: observations[:, 1] % 3, batched=True)
    assert_follows_seed(partial(play_actions, draw_async, batched, concurrency=4))


def test_a_librarys_retry_jitter_is_not_refused():
    def choose_action(history):
        time.sleep(random._inst.random() / 1e4)  # what `from random import random` binds
        return 1

    assert (play_actions(choose_action, concurrency=4) == 1).all()


def test_concurrent_draws_that_bypass_numpys_functions_are_refused():
    def choose_action(history):
        return int(np.random.get_bit_generator().random_raw()) % 3

    with pytest.raises(ValueError, match=r"concurrency must be 1 if NumPy's.*got 4"):
        play_actions(choose_action, concurrency=4)


def make_torch_agent():
    def choose_action(history):
        import torch

        return int(torch.randint(3, ()))

    return choose_action


def test_torchs_generator_follows_the_seed_and_is_restored():
    torch = pytest.importorskip("torch")
    agent, state = make_torch_agent(), torch.get_rng_state()
    assert_follows_seed(partial(play_actions, agent))
    live = rl.LiveMatch("rps", agent, "giga", rounds=20, runs=4, history=True)
    actions = live.advance(7).copy().advance().match().actions[..., 0]
    np.testing.assert_array_equal(actions, play_actions(agent))
    assert torch.equal(torch.get_rng_state(), state)


def test_a_worker_that_imports_torch_during_a_run_makes_the_same_draws():
    pytest.importorskip("torch")
    with create_process_pool(1) as executor:
        remote = play_actions(make_torch_agent(), executor=executor)
    np.testing.assert_array_equal(remote, play_actions(make_torch_agent()))


def test_concurrent_draws_from_torchs_generator_are_refused():
    pytest.importorskip("torch")
    with pytest.raises(ValueError, match=r"concurrency must be 1 if torch's.*got 2"):
        play_actions(make_torch_agent(), concurrency=2)
