"""Proven regret bounds for the step sizes η_t = eta / t**decay.

In every function `rounds` is T, as a scalar or an array; `diameter` is D, that of the feasible set;
and `gradient_bound` is G, an upper bound on the gradient norm. On a network, `nodes` is n and
`second_singular_value` is s, that of the weight matrix. Sums of step sizes are bounded by
integrals, so the cost does not depend on T.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from regretlab.core.checks import Floats


def step_sum(rounds: ArrayLike, eta: float, decay: float) -> Floats:
    """An upper bound on η_1 + ... + η_T. It is exact for decay 0, and η(2√T − 1) for decay ½."""
    t = np.asarray(rounds, dtype=np.float64)
    log_t = np.log(np.maximum(t, 1))
    integral = log_t if decay == 1 else np.expm1((1 - decay) * log_t) / (1 - decay)
    return eta * (np.minimum(t, 1) + integral)


def greedy_bound(
    rounds: ArrayLike,
    diameter: float,
    gradient_bound: float,
    eta: float,
    decay: float,
    path_length: ArrayLike = 0.0,
) -> Floats:
    """The dynamic regret bound of Greedy Projection, for a comparator of `path_length` L.

        (D² + 2DL)/(2η_T) + (G²/2) Σ η_t

    With η_t = 1/√t and L = 0 this is Zinkevich's D²√T/2 + (√T − 1/2)G².

    >>> greedy_bound([1, 100], diameter=2, gradient_bound=1, eta=1, decay=0.5).round(9).tolist()
    [2.5, 29.5]
    """
    t = np.asarray(rounds, dtype=np.float64)
    distance_term = diameter**2 + 2 * diameter * np.asarray(path_length)
    return distance_term * t**decay / (2 * eta) + gradient_bound**2 / 2 * step_sum(t, eta, decay)


def lazy_bound(
    rounds: ArrayLike, diameter: float, gradient_bound: float, eta: float, decay: float
) -> Floats:
    """The static regret bound of Lazy Projection: `greedy_bound` with L = 0."""
    return greedy_bound(rounds, diameter, gradient_bound, eta, decay)


def zinkevich_dynamic_bound(
    rounds: ArrayLike, diameter: float, gradient_bound: float, eta: float, path_length: ArrayLike
) -> Floats:
    """Zinkevich's bound for a constant step size and `path_length` L: 7D²/(4η) + LD/η + TηG²/2."""
    distance_term = 7 * diameter**2 / 4 + diameter * np.asarray(path_length)
    return distance_term / eta + np.asarray(rounds, dtype=np.float64) * eta * gradient_bound**2 / 2


def network_bound(
    rounds: ArrayLike,
    diameter: float,
    gradient_bound: float,
    eta: float,
    decay: float,
    nodes: int,
    second_singular_value: float,
    error: ArrayLike = 0.0,
) -> Floats:
    """A bound on any node's regret on the nodes' *mean* loss, for D-ODA and D-OCG without blocks.

        D²/(2η_T) + G² (η_1 + Σ η_t)(1/2 + 3√n/(1 − s)) + 3G Σ e_t

    `error` is Σ e_t up to each of `rounds`, where e_t is the maximum distance from a node's
    decision to its D-ODA iterate in round t. With an exact linear minimiser, e_t² is at most the
    Frank-Wolfe gap at the played point. The bound is infinite for s = 1.
    """
    t = np.asarray(rounds, dtype=np.float64)
    network_factor = 1 / 2 + 3 * _compute_mixing_factor(nodes, second_singular_value)
    return (
        diameter**2 * t**decay / (2 * eta)
        + gradient_bound**2 * (eta + step_sum(t, eta, decay)) * network_factor
        + 3 * gradient_bound * np.asarray(error)
    )


def private_bound(
    rounds: ArrayLike,
    diameter: float,
    gradient_bound: float,
    eta: float,
    decay: float,
    nodes: int,
    second_singular_value: float,
    *,
    block: int,
    inner_steps: int,
    dimension: int,
    sigma: float,
) -> Floats:
    """A bound on any node's regret on the nodes' *mean* loss for D-BOCG, in expectation over noise.

        D²/(2η_B) + A H²/2 + 3G (K A √n H/(1 − s) + 2DT/√(J + 2)),   H² = K²G² + dσ²

    There are B blocks of K = `block` rounds, each followed by J = `inner_steps` line searches with
    an exact linear minimiser. The step size after block b is η_b, and A = η_1 + (η_1 + ... +
    η_{B−1}). A point has d = `dimension` entries, and σ = `sigma` is the standard deviation of the
    noise on a block's gradient sum.

    The proof assumes that clipping changes no gradient, and that the comparator is independent of
    the noise. With σ = 0 it holds for every run of non-private D-BOCG.
    """
    t = np.asarray(rounds, dtype=np.float64)
    block_count = np.ceil(t / block)
    step_total = eta + step_sum(block_count - 1, eta, decay)
    h = math.hypot(block * gradient_bound, math.sqrt(dimension) * sigma)
    gossip_term = block * step_total * h * _compute_mixing_factor(nodes, second_singular_value)
    frank_wolfe_term = 2 * diameter * t / math.sqrt(inner_steps + 2)
    dual_averaging_term = diameter**2 * block_count**decay / (2 * eta) + step_total * h**2 / 2
    return dual_averaging_term + 3 * gradient_bound * (gossip_term + frank_wolfe_term)


def _compute_mixing_factor(nodes: int, second_singular_value: float) -> float:
    """√n/(1 − s)."""
    spectral_gap = 1 - second_singular_value
    return math.sqrt(nodes) / spectral_gap if spectral_gap > 0 else math.inf
