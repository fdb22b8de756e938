"""Simulations with known means. Each simulated tournament is one column of `agents`."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from regretlab.arena.statistics import (
    compute_critical_value,
    compute_mean_scores,
    compute_worst_scores,
)


def simulate_games(means, runs, games=1, std=1.0, trials=600):
    """Means are in standard errors, and so is the result of `compute_worst_scores`."""
    rng, size = np.random.default_rng(1), (runs, trials, len(means))
    return [means + np.sqrt(runs) * np.array(std) * rng.normal(size=size) for _ in range(games)]


def measure_coverage(limits, truth):
    return np.mean((limits[1] <= truth) & (truth <= limits[2]))


def test_critical_values_are_those_of_printed_tables():
    actual = [compute_critical_value(runs) for runs in (1, 2, 3, 11, 10**6)]
    np.testing.assert_allclose(actual, [np.nan, 12.706, 4.303, 2.228, 1.960], atol=5e-4)


def test_a_chain_of_near_ties_does_not_share_one_rank():
    noise = np.random.default_rng(5).normal(size=(4, 20))
    values = 2 * np.arange(20) + stats.zscore(noise)
    ranks = compute_mean_scores([values[..., None]]).compute_ranking(1)[1]
    better_counts = [
        sum(stats.ttest_rel(own, other, alternative="greater").pvalue < 0.025 for other in values.T)
        for own in values.T + 1e-9 * noise[:, ::-1].T
    ]
    assert ranks.tolist() == [1 + count for count in better_counts] and ranks[-1] > 17


@pytest.mark.parametrize("runs", [2, 9, 64, 700])
def test_a_mean_and_a_clear_worst_are_covered_95_times_in_100(runs):
    values = simulate_games([20, 0, 0], runs)
    worst = compute_worst_scores(values)
    assert 0.925 < measure_coverage(compute_mean_scores(values).compute_intervals(), 20 / 3) < 0.975
    assert 0.925 < measure_coverage(worst.compute_intervals(), 20) < 0.975
    np.testing.assert_allclose(worst.estimate, values[0][..., 0].mean(axis=0))


@pytest.mark.parametrize(("runs", "games"), [(2, 1), (8, 1), (64, 1), (64, 30)])
def test_the_worst_of_equal_opponents_has_little_bias(runs, games):
    scores = compute_worst_scores(
        simulate_games([0] * 10, runs, games, trials=600 if games == 1 else 150)
    )
    assert scores.runs.mean() > 1.4  # the expected largest of ten normals is 1.54
    assert 0 < scores.estimate.mean() < 0.55
    assert measure_coverage(scores.compute_intervals(), 0) > 0.94


@pytest.mark.parametrize(
    ("means", "std", "games"),
    [([1.5] + [0] * 9, 1, 1), ([1.5, 0, 0], 1, 5), ([0, 0.5], [0, 1], 1)],
)
def test_near_ties_are_still_covered(means, std, games):
    scores = compute_worst_scores(simulate_games(means, 64, games, std))
    assert measure_coverage(scores.compute_intervals(), max(means)) > 0.93
    assert -1.1 < scores.estimate.mean() - max(means) < 0.1


def test_differences_are_paired():
    rng, actual = np.random.default_rng(2), []
    for _ in range(400):
        values = 100 * rng.normal(size=(16, 1, 1)) + rng.normal(size=(16, 2, 1))
        actual.append(
            compute_mean_scores([values + np.array([[3], [0]])]).compute_differences(0)[:, 1]
        )
    limits = np.transpose(actual)
    assert 0.92 < measure_coverage(limits, 3) < 0.98 and (limits[1] > 0).all()


def test_equal_agents_are_rarely_separated():
    rng = np.random.default_rng(3)
    ranks = [
        compute_worst_scores([rng.normal(size=(16, 4, 5))]).compute_ranking(1)[1]
        for _ in range(100)
    ]
    assert np.mean(np.max(ranks, axis=1) > 1) <= 0.05


def test_rank_probabilities_follow_the_normal_law():
    noise = stats.zscore(np.random.default_rng(4).normal(size=100))
    values = np.stack([noise, np.full(100, 0.1)], axis=1)[..., None]
    assert compute_mean_scores([values]).rank_probabilities(1)[0, 0] == pytest.approx(
        0.841, abs=0.03
    )


@given(st.integers(0, 999), st.integers(2, 20), st.integers(1, 6), st.sampled_from([1, -1]))
def test_a_rank_counts_the_significantly_better_agents(seed, runs, agents, sign):
    rng = np.random.default_rng(seed)
    scores = compute_worst_scores(
        [rng.normal(size=(runs, agents, 3)) + 2 * rng.normal(size=(agents, 1))]
    )
    order, ranks = scores.compute_ranking(sign)
    assert (np.diff(sign * scores.estimate[order]) >= 0).all() and ranks[0] == 1
    for agent, rank in zip(order, ranks, strict=True):
        assert rank == 1 + (sign * scores.compute_differences(agent) > 0).all(axis=0).sum()
    shares = scores.rank_probabilities(sign)
    np.testing.assert_allclose([shares.sum(axis=0), shares.sum(axis=1)], 1)


@given(st.integers(0, 999), st.integers(2, 20), st.integers(1, 3))
def test_the_worst_is_never_below_the_mean_or_outside_its_limits(seed, runs, games):
    values = list(np.random.default_rng(seed).normal(size=(games, runs, 8, 3)))
    estimate, low, high = compute_worst_scores(values).compute_intervals()
    assert (estimate >= compute_mean_scores(values).estimate - 1e-12).all()
    assert ((low <= estimate) & (estimate <= high)).all()
