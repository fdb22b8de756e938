"""The stationary distribution of a Markov chain whose rates may differ by any factor.

Grassmann, Taksar and Heyman's elimination never subtracts, so every probability keeps its relative
accuracy even in a nearly reducible chain. Rates such as exp(−5,000) are common and would underflow,
so a number is stored as mantissa × exp(_STEP × exponent).
"""

import math

import numpy as np

from regretlab.core.checks import Floats
from regretlab.core.jit import kernel

_STEP = 100.0
_UP, _DOWN = math.exp(_STEP), math.exp(-_STEP)
_BLOCK_ROWS = 16  # rows that stay in the cache while all earlier rows are applied to them


def compute_stationary_distribution(log_rates: Floats) -> Floats:
    """The long-run probability of each state.

    Args:
        log_rates: [from, to], with −inf for no transition. Every state must be able to reach
            every other. The diagonal is not read, and the array is overwritten.
    """
    probabilities, exits = np.zeros((2, len(log_rates)))
    _eliminate_states(log_rates, np.empty_like(log_rates), exits)
    _solve_backward(log_rates, exits, probabilities)
    probabilities = np.exp(probabilities - probabilities.max())
    return probabilities / probabilities.sum()


@kernel
def _eliminate_states(rates: Floats, exponents: Floats, exits: Floats) -> None:
    """Eliminate the states in order, redirecting each one's inflow along its outflow.

    The outputs are logarithms: below the diagonal, each state's inflow rates at its elimination;
    in `exits`, its total outflow rate.
    """
    n = len(rates)
    for first in range(0, n, _BLOCK_ROWS):
        end = min(first + _BLOCK_ROWS, n)
        for i in range(first, end):
            for j in range(n):
                rates[i, j], exponents[i, j] = _split_log(rates[i, j])
        for k in range(min(end, n - 1)):
            outflow, outflow_exponents = rates[k, k + 1 :], exponents[k, k + 1 :]
            if k >= first:
                exits[k] = _normalize_row(outflow, outflow_exponents)
            for i in range(max(first, k + 1), end):
                rates[i, k] = _to_log(rates[i, k], exponents[i, k])
                if rates[i, k] > -math.inf:
                    row, row_exponents = rates[i, k + 1 :], exponents[i, k + 1 :]
                    _add_scaled_row(row, row_exponents, outflow, outflow_exponents, rates[i, k])


@kernel
def _solve_backward(rates: Floats, exits: Floats, probabilities: Floats) -> None:
    """Back-substitute for the log probabilities, by inflow = outflow at each state."""
    for k in range(len(rates) - 2, -1, -1):
        for i in range(k + 1, len(rates)):
            rates[k, i] = probabilities[i] + rates[i, k]
        probabilities[k] = _log_sum_exp(rates[k, k + 1 :]) - exits[k]


@kernel
def _add_scaled_row(
    row: Floats, exponents: Floats, other: Floats, other_exponents: Floats, log: float
) -> None:
    """row += exp(log) × other. It has no branch and no exponential, so it runs in SIMD."""
    factor, shift = _split_log(log)
    for j in range(len(row)):
        term, exponent = factor * other[j], shift + other_exponents[j]
        carry = term >= _UP
        term, exponent = term * (_DOWN if carry else 1.0), exponent + (1.0 if carry else 0.0)
        larger = exponent if exponent > exponents[j] else exponents[j]
        row[j] = row[j] * _get_scale(larger - exponents[j]) + term * _get_scale(larger - exponent)
        exponents[j] = larger


@kernel
def _get_scale(difference: float) -> float:
    return 1.0 if difference == 0 else _DOWN if difference == 1 else 0.0


@kernel
def _normalize_row(row: Floats, exponents: Floats) -> float:
    """Divide a row by its sum, and return the sum's logarithm."""
    for j in range(len(row)):
        row[j] = _to_log(row[j], exponents[j])
    total = _log_sum_exp(row)
    for j in range(len(row)):
        row[j], exponents[j] = _split_log(row[j] - total)
    return total


@kernel
def _log_sum_exp(logs: Floats) -> float:
    maximum, total = -math.inf, 0.0
    for log in logs:
        maximum = max(maximum, log)
    for log in logs:
        total += math.exp(log - maximum)
    return maximum + math.log(total)


@kernel
def _split_log(log: float) -> tuple[float, float]:
    """exp(log) as a mantissa of at least 1, and an exponent. Zero has the exponent −inf."""
    exponent = np.floor(log / _STEP)
    return (math.exp(log - _STEP * exponent) if log > -math.inf else 0.0), exponent


@kernel
def _to_log(mantissa: float, exponent: float) -> float:
    return math.log(mantissa) + _STEP * exponent
