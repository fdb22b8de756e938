"""The predictors of `context-hedge`, and their statistics of the history.

A prediction is a *move*: moves 0 to m − 1 are the player's own actions, the next k are the others'
joint actions, and move m + k means no prediction. There are two kinds of predictor.

- A **context** is the last 0 to 3 own, other or joint actions. For each move it keeps discounted
  sums of how often the move followed and of its payoff, with several decay factors. It predicts
  each side's most frequent, highest-payoff and lowest-payoff move. On its first occurrence it
  copies the predictions of the next shorter context.
- The **longest suffix match** of the own, other or joint history predicts the moves that followed
  the match. That of the *differences* of both sides' action indices predicts the next differences.
"""

from typing import Any

import numpy as np

from regretlab.agents.base import View
from regretlab.agents.parts import TIE, first_best
from regretlab.agents.rule import State
from regretlab.core.checks import Floats, Ints
from regretlab.core.jit import kernel
from regretlab.core.lanes import maximum, minimum
from regretlab.core.struct import make_zero_field

OWN, OTHER, JOINT, DIFFERENCES = STREAMS = range(4)
MAX_CONTEXT_LENGTH = 3
COUNT_DECAY_FACTORS, PAYOFF_DECAY_FACTORS = (1.0, 0.98, 0.8, 0.0), (1.0, 0.98, 0.8)
"""One for each row of a context's statistics. They apply each time that the context occurs."""
WINDOW = 1024
"""The lag of a suffix match is below this number of rounds."""
LEVELS = 3
"""The number of experts for each prediction: its iterated best responses."""

_COUNT_ROWS, _ROWS = len(COUNT_DECAY_FACTORS), len(COUNT_DECAY_FACTORS + PAYOFF_DECAY_FACTORS)
_CONTEXT_PREDICTIONS = 2 * len(COUNT_DECAY_FACTORS) + 4 * len(PAYOFF_DECAY_FACTORS)
_MAX_TABLE_VALUES = 2**18
_HASH_MODULUS = 2**31 - 1


@kernel
def add_with_decay(total: float, decay: float, increment: float) -> float:
    """decay × total + increment. The 1e-100 keeps it and its square from being subnormal."""
    return decay * total + increment + 1e-100


@kernel
def update_predictions(s: State) -> None:
    """Record the last round, and write `s.predictions` for the next."""
    (m, k), own, other = s.other_payoffs.shape, int(s.action), int(s.other)
    _update_statistics(s, own, other)
    head = WINDOW - s.t % WINDOW - 1
    owns, others = s.history[OWN, head:], s.history[OTHER, head:]  # indexed by lag
    differences = (own - owns[1]) % m * k + (other - others[1]) % k
    symbols = own, other, own * k + other, differences
    for stream in range(len(symbols)):
        s.history[stream, head] = s.history[stream, head + WINDOW] = symbols[stream]
    for context in range(len(s.contexts)):
        _predict_from_context(s, context, head)
    out = s.predictions[len(s.contexts) * _CONTEXT_PREDICTIONS :]
    for stream in range(len(symbols)):
        lag = _update_matches(s.history[stream, head:], s.match_lengths[stream, : min(s.t, WINDOW)])
        if not lag:
            out[2 * stream] = out[2 * stream + 1] = m + k
        elif stream == DIFFERENCES:
            out[2 * stream] = (own + owns[lag - 1] - owns[lag]) % m
            out[2 * stream + 1] = m + (other + others[lag - 1] - others[lag]) % k
        else:
            out[2 * stream], out[2 * stream + 1] = owns[lag - 1], m + others[lag - 1]


@kernel
def _update_statistics(s: State, own: int, other: int) -> None:
    """Add the last round to the statistics of every context that preceded it."""
    m, increments, decays = len(s.x), s.increments, s.statistic_decays
    move_count = len(increments) // _ROWS
    for move in range(move_count):
        count = 1.0 if move == own or move == m + other else 0.0
        payoff = s.u[move] if move < m else s.other_payoffs[own, move - m]
        for row in range(_ROWS):
            increments[row * move_count + move] = count if row < _COUNT_ROWS else payoff
    for slot in s.slots:
        statistics = s.statistics[slot]
        for i in range(len(statistics)):
            statistics[i] = add_with_decay(statistics[i], decays[i], increments[i])


@kernel
def _update_matches(history: Ints, match_lengths: Ints) -> int:
    """Update `match_lengths[lag]`, the number of latest symbols that equal those `lag` earlier.

    Returns the smallest lag with the longest match, or 0 if there is no match.
    """
    best, latest, earlier, lengths = 0, history[0], history[1:], match_lengths[1:]
    for i in range(len(lengths)):
        lengths[i] = length = (lengths[i] + 1) * (earlier[i] == latest)
        best = max(best, length * WINDOW + WINDOW - 1 - i)
    return WINDOW - best % WINDOW if best >= WINDOW else 0


@kernel
def _predict_from_context(s: State, context: int, head: int) -> None:
    """Look up the context's slot of statistics in its hash table, and write its predictions."""
    stream, length, symbol_count, parent, table_start, table_size = s.contexts[context]
    key = 0
    for lag in range(length):
        key = (key * symbol_count + s.history[stream, head + lag]) % _HASH_MODULUS
    entry = table_start + key % table_size
    if length and not s.tags[entry]:
        s.entry_slots[entry] = s.last_slot = min(s.last_slot + 1, len(s.statistics) - 1)
    slot = s.slots[context] = s.entry_slots[entry]
    out, statistics = s.predictions[context * _CONTEXT_PREDICTIONS :], s.statistics[slot]
    if length and s.tags[entry] != key + 1:
        s.tags[entry] = key + 1
        statistics.fill(0.0)
        for i in range(_CONTEXT_PREDICTIONS):
            out[i] = s.predictions[parent * _CONTEXT_PREDICTIONS + i]
        return
    m, move_count, index = len(s.x), len(statistics) // _ROWS, 0
    for row in range(_ROWS):
        values = statistics[row * move_count : (row + 1) * move_count]
        for sign in (1, -1):
            if sign < 0 and row < _COUNT_ROWS:
                break
            out[index] = _find_unique_argmax(values, 0, m, sign)
            out[index + 1] = _find_unique_argmax(values, m, move_count, sign)
            index += 2


@kernel
def _find_unique_argmax(values: Floats, start: int, stop: int, sign: int) -> int:
    """The index in [start, stop) that maximises sign × values, or len(values) for a tie."""
    candidates, best, first, second = values[start:stop], 0, -np.inf, -np.inf
    for move in range(len(candidates)):
        value = sign * candidates[move]
        best = move if value > first else best
        first, second = maximum(first, value), maximum(second, minimum(first, value))
    return start + best if first - second > TIE else len(values)


def create_memory(view: View) -> dict[str, Any]:
    """The predictors' state. Slots are allocated on first use, so a short run needs few.

    Slot 0 belongs to the empty context. Slot 1 absorbs round 1, which follows no other context.
    """
    move_count, contexts = view.actions + view.others, _build_contexts(view)
    table_sizes = contexts[:, -1]
    slot_count = np.minimum(table_sizes, view.rounds).sum() + 1
    return {
        "predictions": np.full(len(contexts) * _CONTEXT_PREDICTIONS + 2 * len(STREAMS), move_count),
        "increments": make_zero_field(_ROWS * move_count).value,
        "statistics": make_zero_field(slot_count, _ROWS * move_count).value,
        "tags": np.zeros(table_sizes.sum(), np.int64),
        "entry_slots": np.zeros(table_sizes.sum(), np.int64),
        "slots": np.minimum(np.arange(len(contexts)), 1),
        "last_slot": 1,
        # A ring buffer, newest first, stored twice so that a window never wraps around.
        "history": np.zeros((len(STREAMS), 2 * WINDOW), np.int64),
        "match_lengths": np.zeros((len(STREAMS), WINDOW), np.int64),
    }


def create_constants(view: View) -> dict[str, Any]:
    """The predictors' constants.

    `advice[move, level]` is an own action and `forecast[move, level]` an action of the others, from
    the iterated best responses to `move`. For no prediction they are m and k.
    """
    m, k = view.actions, view.others
    other_payoffs = np.delete(view.all_scaled, view.seat, axis=0).sum(axis=0)
    own_response, other_response = first_best(view.scaled), first_best(other_payoffs.T)
    advice, forecast = [np.r_[:m, own_response]], [np.r_[other_response, :k]]
    for _ in range(LEVELS - 1):
        advice.append(own_response[other_response[advice[-1]]])
        forecast.append(other_response[own_response[forecast[-1]]])
    return {
        "contexts": _build_contexts(view),
        "statistic_decays": np.repeat(COUNT_DECAY_FACTORS + PAYOFF_DECAY_FACTORS, m + k),
        "other_payoffs": other_payoffs,
        "advice": np.vstack([np.transpose(advice), [m] * LEVELS]),
        "forecast": np.vstack([np.transpose(forecast), [k] * LEVELS]),
    }


def _build_contexts(view: View) -> Ints:
    """Rows of (stream, length, symbol count, next shorter context, table start, table size)."""
    symbol_counts = (view.actions, view.others, view.actions * view.others)
    max_size = _MAX_TABLE_VALUES // (_ROWS * (view.actions + view.others)) | 1
    rows, start = [(OWN, 0, 1, 0, 0, 1)], 1
    for stream in (OWN, OTHER, JOINT):
        for length in range(1, MAX_CONTEXT_LENGTH + 1):
            size = min(symbol_counts[stream] ** length, max_size)
            parent = len(rows) - 1 if length > 1 else 0
            rows.append((stream, length, symbol_counts[stream], parent, start, size))
            start += size
    return np.array(rows)
