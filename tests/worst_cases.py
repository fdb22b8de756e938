"""References for the attack: exact worst cases, baseline sequences, and flawed learners."""

import itertools

import numpy as np

import regretlab as rl
from regretlab.agents.parts import largest, pure, softmax, tally
from regretlab.core.jit import kernel
from regretlab.core.lanes import maximum, where


def compute_hedge_optimum(payoffs, rounds):
    """Hedge's largest expected regret, by a dynamic program over the counts of each column."""
    actions, columns = payoffs.shape
    rate = 2 * np.sqrt(np.log(actions)) / np.ptp(payoffs)
    minimum_payoff = np.zeros((1,) * (columns - 1))  # indexed by the counts of columns 1, 2, ...
    for t in range(rounds + 1):
        counts = np.moveaxis(np.indices(minimum_payoff.shape), 0, -1)
        totals = t * payoffs[:, 0] + counts @ (payoffs[:, 1:] - payoffs[:, :1]).T
        if t == rounds:
            return (totals.max(axis=-1) - minimum_payoff).max()
        weights = np.exp(rate / np.sqrt(t + 1) * (totals - totals.max(axis=-1, keepdims=True)))
        next_payoff = minimum_payoff[..., None] + weights @ payoffs / weights.sum(
            axis=-1, keepdims=True
        )
        minimum_payoff = np.full((t + 2,) * (columns - 1), np.inf)
        for column in range(columns):
            shifted = tuple(slice(k == column, t + 1 + (k == column)) for k in range(1, columns))
            minimum_payoff[shifted] = np.minimum(minimum_payoff[shifted], next_payoff[..., column])


def compute_sequence_regrets(game, agent, sequences):
    """[sequence]: seat 0's expected regret when seat 1 plays each row of `sequences`."""
    runs, rounds = sequences.shape
    live = rl.LiveMatch(game, agent, "uniform", rounds=rounds, runs=runs, checkpoints=1, workers=1)
    for column in sequences.T:
        live.advance(1, force={1: column})
    return live.expected_regret(0)


def compute_exhaustive_optimum(game, agent, rounds):
    """The largest expected regret over every sequence, for a learner that ignores its own draws."""
    sequences = itertools.product(range(rl.games.load(game).shape[1]), repeat=rounds)
    return compute_sequence_regrets(game, agent, np.array(list(sequences))).max()


def build_baseline_sequences(game, agent, rounds):
    """`adversary`'s actions or an alternation, then one constant action; and single switches."""
    columns, t = range(rl.games.load(game).shape[1]), np.arange(rounds)
    pairs = list(itertools.permutations(columns, 2))
    match = rl.play(game, agent, "adversary", rounds=rounds, runs=1, history=True)
    prefixes = [match.actions[0, :, 1]]
    prefixes += [np.where(t // period % 2, b, a) for a, b in pairs for period in (1, 10, 100)]
    ending_lengths = [
        round(rounds * fraction) for fraction in (0, 0.005, 0.01, 0.02, 0.04, 0.1, 0.25)
    ]
    endings = itertools.product(prefixes, columns, ending_lengths)
    switches = itertools.product(pairs, (0.1, 0.2, 1 / 3, 0.5))
    return np.array(
        [np.where(t < rounds - length, prefix, column) for prefix, column, length in endings]
        + [np.where(t < fraction * rounds, a, b) for (a, b), fraction in switches]
    )


class Flawed(rl.agents.Rule):
    def memory(self, view):
        row = np.zeros(view.actions)
        return {"totals": row, "recent": row, "last": -1.0, "streak": 0.0, "stopped": 0.0}


@kernel
def update_hedge(s):
    for a in range(len(s.x)):
        s.totals[a] += s.u[a] * (1.0 - s.stopped)
    softmax(s.x, s.totals, 1.7 / (s.t + 1) ** 0.5)


class StopsAfterRepeats(Flawed):
    """Stops learning once the opponent has repeated an action for 200 rounds."""

    def update(s):
        s.streak, s.last = where(s.other == s.last, s.streak + 1.0, 0.0), s.other
        s.stopped = where(s.streak >= 200.0, 1.0, s.stopped)
        update_hedge(s)


class CommitsEarly(Flawed):
    """Learns for 1,000 rounds, then freezes its strategy."""

    def update(s):
        if s.t <= 1000:
            update_hedge(s)


class Forgets(Flawed):
    """Discounts the past by 5% a round."""

    def update(s):
        for a in range(len(s.x)):
            s.totals[a] = 0.95 * s.totals[a] + s.u[a]
        softmax(s.x, s.totals, 1.0)


class NeverRandomises(Flawed):
    """Plays the action whose count is furthest below the sum of its Hedge probabilities."""

    def update(s):
        update_hedge(s)
        tally(s.recent, s.x)
        maximum_deficit = s.recent[0]
        choice = maximum_deficit * 0.0
        for a in range(1, len(s.x)):
            choice, maximum_deficit = (
                where(s.recent[a] > maximum_deficit, a, choice),
                maximum(maximum_deficit, s.recent[a]),
            )
        pure(s.x, choice)
        for a in range(len(s.x)):
            s.recent[a] -= s.x[a]


class StopsWhenConcentrated(Flawed):
    """Stops learning once one action has nearly all the weight."""

    def update(s):
        update_hedge(s)
        for a in range(len(s.x)):
            s.stopped = where(s.x[a] > 0.9999, 1.0, s.stopped)


class Restarts(Flawed):
    """Resets every 50 rounds."""

    def update(s):
        for a in range(len(s.x)):
            s.totals[a] = 0.0 if s.t % 50 == 0 else s.totals[a] + s.u[a]
        softmax(s.x, s.totals, 1.7 / (s.t % 50 + 1) ** 0.5)


class Eliminates(Flawed):
    """Permanently drops any action that falls 3√t behind."""

    def update(s):
        update_hedge(s)
        for a in range(len(s.x)):
            is_eliminated = s.totals[a] < largest(s.totals) - 3 * (s.t + 10) ** 0.5
            s.totals[a] = where(is_eliminated, -1e9, s.totals[a])


class DecaysTooFast(Flawed):
    """Exponential weights with step sizes that have a finite sum."""

    def update(s):
        for a in range(len(s.x)):
            s.totals[a] += s.u[a] * 2 / s.t**1.1
        softmax(s.x, s.totals, 1.0)


class LocksOntoLeader(Flawed):
    """Follows the leader permanently once one action has led by 100."""

    def update(s):
        for a in range(len(s.x)):
            s.totals[a] += s.u[a]
        for a in range(len(s.x)):
            s.stopped = where(s.totals[a] < largest(s.totals) - 100, 1.0, s.stopped)
        softmax(s.x, s.totals, where(s.stopped > 0, 50.0, 1.7 / (s.t + 1) ** 0.5))


class StopsWhenStationary(Flawed):
    """Stops learning once its strategy has changed by under 0.01 in 500 rounds."""

    def update(s):
        update_hedge(s)
        if s.t % 500 == 0:
            squared_change = s.x[0] * 0.0
            for a in range(len(s.x)):
                squared_change += (s.x[a] - s.recent[a]) * (s.x[a] - s.recent[a])
                s.recent[a] = s.x[a]
            s.stopped = where(squared_change < 1e-4, 1.0, s.stopped)


KNOWN_FLAWS = [StopsAfterRepeats, CommitsEarly, Forgets, NeverRandomises, StopsWhenConcentrated]
# Written after the search was finished, and never used to tune it.
HELD_OUT_FLAWS = [Restarts, Eliminates, DecaysTooFast, LocksOntoLeader, StopsWhenStationary]
