"""A reference implementation of a match, in pure Python and directly from the definitions."""

import itertools
import math

import numpy as np

from regretlab.core.lanes import uniform
from regretlab.engine.batches.random_keys import derive_random_keys
from regretlab.games import MatrixGame


def make_random_game(shape, seed=0):
    return MatrixGame(*np.random.default_rng(seed).normal(size=(len(shape), *shape)))


def project_onto_simplex(y):
    threshold = max(
        (total - 1) / k for k, total in enumerate(itertools.accumulate(sorted(y)[::-1]), 1)
    )
    return [max(v - threshold, 0) for v in y]


def sample_action(x, seed, seat, run, t):
    """Return the action that the engine's uniform draw selects in round `t`."""
    number = uniform(derive_random_keys(seed, seat, [run]).draws[0], t)
    return sum(total <= number for total in itertools.accumulate(x[:-1]))


def compute_utilities(game, seat, strategies):
    """Return the expected payoff of each action of `seat` against the others' strategies."""
    utilities = [0.0] * game.shape[seat]
    for joint in itertools.product(*map(range, game.shape)):
        probability = math.prod(strategies[p][a] for p, a in enumerate(joint) if p != seat)
        utilities[joint[seat]] += probability * game.payoffs[seat][joint]
    return utilities


def simulate_gradient_ascent(game, feedback, eta, rounds, seed=0, run=0):
    """Play with step sizes eta/√t. Return the joint actions, and each seat's measures."""
    seats = range(game.players)
    x = [[1 / m] * m for m in game.shape]
    actions, strategies, observed, realized = [], [], [], []
    for t in range(1, rounds + 1):
        joint = [sample_action(x[p], seed, p, run, t) for p in seats]
        pure = [[a == joint[p] for a in range(game.shape[p])] for p in seats]
        realized.append([compute_utilities(game, p, pure) for p in seats])
        observed.append(
            [compute_utilities(game, p, x if feedback[p] == "strategy" else pure) for p in seats]
        )
        actions.append(joint)
        strategies.append(x)
        steps = [[eta / math.sqrt(t) * u for u in observed[-1][p]] for p in seats]
        x = [
            project_onto_simplex([a + b for a, b in zip(x[p], steps[p], strict=True)])
            for p in seats
        ]

    def compute_best_total(vectors, p):
        return max(sum(u[p][a] for u in vectors) for a in range(game.shape[p]))

    results = []
    for p in seats:
        total_payoff = sum(u[p][joint[p]] for u, joint in zip(realized, actions, strict=True))
        pairs = list(itertools.product(range(rounds), range(game.shape[p])))
        expected = sum(strategies[t][p][a] * observed[t][p][a] for t, a in pairs)
        results.append(
            {
                "regret": compute_best_total(realized, p) - total_payoff,
                "expected_regret": compute_best_total(observed, p) - expected,
                "payoff": total_payoff / rounds,
                "last": strategies[-1][p],
                "average": [
                    sum(s[p][a] for s in strategies) / rounds for a in range(game.shape[p])
                ],
            }
        )
    return actions, results
