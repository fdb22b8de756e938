"""The JAX baseline: matches as jitted `lax.scan` loops in float64, batched over runs.

Like `play`, a loop draws actions and tracks regret, expected regret and average strategies.
Run as a script, it plays the small tournament of `commands.py`, compiling included.
"""

import itertools
import json
import sys
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from timing import measure_cpu_seconds

jax.config.update("jax_enable_x64", True)


def update_giga_iteratively(x, u, totals, expected_total, step_size, axis):
    """Project by raising a threshold until no run's support shrinks."""
    y = x + step_size * u

    def compute_threshold(support):
        total = jnp.sum(y * support, axis, keepdims=True)
        return (total - 1) / jnp.sum(support, axis, keepdims=True)

    def raise_threshold(levels):
        return jnp.maximum(compute_threshold(y > levels[0]), levels[0]), levels[0]

    first = compute_threshold(jnp.ones_like(y))
    level = jax.lax.while_loop(
        lambda pair: jnp.any(pair[0] > pair[1]), raise_threshold, (first, first - 1)
    )
    return jnp.maximum(y - level[0], 0)


def update_giga_by_rank(x, u, totals, expected_total, step_size, axis):
    """Project without a loop, by trying each entry as the smallest of the support."""
    y = x + step_size * u
    candidates = jnp.expand_dims(y, axis)
    support = candidates >= jnp.expand_dims(y, axis + 1)
    levels = (jnp.sum(jnp.where(support, candidates, 0), axis + 1) - 1) / jnp.sum(support, axis + 1)
    return jnp.maximum(y - jnp.max(levels, axis, keepdims=True), 0)


def update_hedge(x, u, totals, expected_total, step_size, axis):
    return jax.nn.softmax(step_size * totals, axis)


def update_regret_matching(x, u, totals, expected_total, step_size, axis):
    positive = jnp.maximum(totals - expected_total, 0)
    total = jnp.sum(positive, axis, keepdims=True)
    return jnp.where(total > 0, positive / total, x)


def list_update_rules(name, actions):
    if name == "giga":
        return [update_giga_iteratively] + ([update_giga_by_rank] if actions <= 16 else [])
    return [{"hedge": update_hedge, "regret-matching": update_regret_matching}[name]]


@partial(jax.jit, static_argnames=("rules", "axis", "rounds", "runs"))
def scan_match(tables, rules, axis, rounds, runs):
    """`tables[p]` is [other's action, own action]; `axis` is where the state keeps its actions."""

    def create_state(table):
        vector = jnp.zeros((runs, table.shape[1]) if axis else (table.shape[1], runs))
        scalar = jnp.sum(vector, axis, keepdims=True)
        return vector + 1 / table.shape[1], vector, vector, scalar, jnp.zeros(runs)

    def play_round(states, inputs):
        step_size, draws = inputs
        actions = []
        for (x, *_), draw in zip(states, draws, strict=True):
            is_below = jnp.cumsum(x, axis) <= jnp.expand_dims(draw, axis)
            actions.append(jnp.minimum(jnp.sum(is_below, axis), x.shape[axis] - 1))
        next_states = []
        for p, (x, totals, strategy_sum, expected_total, total_payoff) in enumerate(states):
            u = tables[p][actions[1 - p]] if axis else tables[p].T[:, actions[1 - p]]
            totals += u
            expected_total += jnp.sum(x * u, axis, keepdims=True)
            total_payoff += tables[p][actions[1 - p], actions[p]]
            next_x = rules[p](x, u, totals, expected_total, step_size, axis)
            next_states.append((next_x, totals, strategy_sum + x, expected_total, total_payoff))
        return next_states, None

    draws = jax.random.uniform(jax.random.key(0, impl="rbg"), (rounds, 2, runs))
    step_sizes = jax.lax.rsqrt(jnp.arange(1.0, rounds + 1))
    states, _ = jax.lax.scan(
        play_round, [create_state(table) for table in tables], (step_sizes, draws)
    )
    return [
        (
            totals.max(axis) - total_payoff,
            totals.max(axis) - expected_total.ravel(),
            strategy_sum / rounds,
        )
        for _, totals, strategy_sum, expected_total, total_payoff in states
    ]


def play_match(payoffs, rules, axis, rounds, runs):
    return jax.block_until_ready(
        scan_match((payoffs.T, -payoffs), tuple(rules), axis, rounds, runs)
    )


def measure_fastest_variant(name, payoffs, rounds, runs):
    """CPU time of zero-sum self-play, with the best of the memory layouts and projections."""
    variants = itertools.product(list_update_rules(name, len(payoffs)), (0, 1))
    return min(
        measure_cpu_seconds(partial(play_match, payoffs, [rule] * 2, axis, rounds, runs))
        for rule, axis in variants
    )


if __name__ == "__main__":
    names, sizes, rounds, runs = json.loads(sys.argv[1])
    for size, pair in itertools.product(sizes, itertools.product(names, repeat=2)):
        payoffs = np.random.default_rng(0).uniform(-1, 1, (size, size))
        states = play_match(
            payoffs, [list_update_rules(name, size)[-1] for name in pair], 1, rounds, runs
        )
        print(size, pair, [float(regret.mean()) for regret, *_ in states])
