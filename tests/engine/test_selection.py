"""A copy of some runs plays as those runs do in the source match."""

import random

import numpy as np
import pytest

import regretlab as rl
from regretlab.agents import Hedge, Pool

RUNS = 40


def choose_randomly(history):
    return random.randrange(3)


@pytest.mark.parametrize(
    "agents",
    [
        ("q-learning:recall=1", "giga:start=random"),
        ("ftpl", "adversary"),
        (Hedge(eta=rl.each(np.arange(1, RUNS + 1) / 9)), Pool(["giga", "exp3", choose_randomly])),
    ],
)
@pytest.mark.parametrize("copy_round", [0, 7])
def test_selected_runs_continue_as_in_the_source_match(agents, copy_round):
    live = rl.LiveMatch("biased-rps", *agents, rounds=30, runs=RUNS, history=True, workers=2)
    large_copy = live.advance(copy_round, force={0: 1}).copy(np.arange(RUNS) % 3 > 0)
    small_copy = large_copy.advance(5).copy([2, 20])
    expected = live.advance().match()
    for branch, runs in [(large_copy, np.flatnonzero(np.arange(RUNS) % 3)), (small_copy, [4, 31])]:
        match = branch.advance().match()
        np.testing.assert_array_equal(match.actions, expected.actions[runs])
        np.testing.assert_array_equal(match.regret, expected.regret[:, runs])
        for seat in range(2):
            assert match.run_agents[seat] == [expected.run_agents[seat][run] for run in runs]
    assert small_copy.trained(0, 1).label == live.trained(0, 31).label


@pytest.mark.parametrize("runs", [[], [False] * 3, [True], [1, 0], [1, 1], [3], [-1], [0.5], 1])
def test_an_invalid_selection_is_refused(runs):
    with pytest.raises(ValueError, match="at least one of the 3 runs"):
        rl.LiveMatch("rps", "giga", "giga", runs=3).copy(runs)


def test_a_batch_is_not_divided():
    class Batch(rl.agents.Agent):
        batched = True

        def strategy(self):
            return np.full((3, 3), 1 / 3)

    with pytest.raises(ValueError, match=r"all or none of the 3 runs that a batched agent.*got 1"):
        rl.LiveMatch("rps", Batch, "giga", runs=3).copy([0])
