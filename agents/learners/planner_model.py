"""The planner's opponent model: context-tree weighting over the last rounds.

A context is the sequence (last own action, the others' last joint action, previous own action,
...), encoded with the newest as the lowest digit. Each prefix of a context is a node of the tree,
and counts the others' next actions. With its stop probability a node forecasts from its own counts,
and otherwise from its child. Bayes' rule updates that probability, so a long context is used only
where it has forecast better than a short one.
"""

import math

import numpy as np

from regretlab.agents.base import View
from regretlab.agents.rule import State
from regretlab.core.checks import Floats, Ints
from regretlab.core.jit import kernel
from regretlab.core.lanes import Vector

MAX_CONTEXTS = 1024
MAX_CELLS = 2**20
"""The limit on contexts × joint actions, which is the cost of one sweep of value iteration."""

KINDNESS_LOGIT, RECIPROCITY_LOGIT, REPETITION_LOGIT = 1.5, 13.0, 1.1
"""Prior coefficients of an action's kindness, of that times the own kindness, and of a repeat."""
ROOT_PSEUDOCOUNT, NODE_PSEUDOCOUNT = 10.0, 0.4
PRIOR_STOP_PROBABILITY, _MIN_STOP_PROBABILITY = 0.18, 1e-6
_RECENCY_ROUNDS = 20.0


def compute_kindness(view: View) -> tuple[Floats, Floats]:
    """The kindness of each own action, and of each joint action of the others.

    An action's kindness is the other side's mean scaled payoff under it, centred over actions.
    """
    own = np.delete(view.all_scaled, view.seat, axis=0).mean(axis=(0, 2))
    other = view.scaled.mean(axis=0)
    return own - own.mean(), other - other.mean()


def compute_level_sizes(view: View, depth: int) -> list[int]:
    """The node count at each level of the deepest tree within the limits and `depth` rounds."""
    max_size, sizes = min(MAX_CONTEXTS, MAX_CELLS // (view.actions * view.others)), [1]
    for child_count in [view.actions, view.others] * depth:
        if sizes[-1] * child_count > max_size:
            break
        sizes.append(sizes[-1] * child_count)
    return sizes


def create_memory(view: View, sizes: list[int]) -> dict[str, Floats]:
    """The model's initial state, for a tree with these level sizes."""
    node_count = sum(sizes)
    is_leaf = np.arange(node_count) >= node_count - sizes[-1]
    return {
        "counts": np.zeros((node_count, view.others)),
        "visits": np.zeros(node_count),
        "stop_probabilities": np.where(is_leaf, 1.0, PRIOR_STOP_PROBABILITY),
    }


def create_constants(view: View, sizes: list[int]) -> dict[str, Floats | Ints | float]:
    """The tree's paths and priors, and the probabilities of the others' trembles."""
    own_kindness, other_kindness = compute_kindness(view)
    nodes = np.concatenate([np.arange(size) for size in sizes])
    level = np.repeat(np.arange(len(sizes)), sizes)[:, None]
    other, own = np.divmod(nodes[:, None] % view.payoffs.size, view.actions)
    logits = (KINDNESS_LOGIT + RECIPROCITY_LOGIT * own_kindness[own] * (level > 0)) * other_kindness
    odds = np.exp(logits + REPETITION_LOGIT * (other == np.arange(view.others)) * (level > 1))
    pseudocounts = np.where(level > 0, NODE_PSEUDOCOUNT, ROOT_PSEUDOCOUNT)
    p_intended = (1 - view.tremble) ** sum(m > 1 for m in np.delete(view.game.shape, view.seat))
    return {
        "paths": np.cumsum([0, *sizes[:-1]]) + np.arange(sizes[-1])[:, None] % sizes,
        "prior": pseudocounts * odds / odds.sum(axis=1, keepdims=True),
        "pseudocounts": pseudocounts.ravel(),
        "p_intended": float(p_intended),  # that the intended joint action is played
        "p_unintended": (1 - p_intended) / max(view.others - 1, 1),  # that a given other one is
    }


@kernel
def update_model(s: State, context: int, other: int) -> None:
    """Observe that `other` followed `context`. Counts grow by the posterior of each intention."""
    weight, max_level = _compute_round_weight(s.t - 1), min(2 * (s.t - 1), s.paths.shape[1] - 1)
    stops, subtree_likelihood = s.stop_probabilities, 0.0
    for level in range(max_level, -1, -1):
        node = s.paths[context, level]
        counts, prior = s.counts[node], s.prior[node]
        total = s.visits[node] + weight * s.pseudocounts[node]
        intention = (counts[other] + weight * prior[other]) / total
        likelihood = max(intention * s.p_intended + (1.0 - intention) * s.p_unintended, 1e-300)
        if level < max_level:
            subtree_likelihood += stops[node] * (likelihood - subtree_likelihood)
            posterior = stops[node] * likelihood / max(subtree_likelihood, 1e-300)
            stops[node] = min(max(posterior, _MIN_STOP_PROBABILITY), 1.0 - _MIN_STOP_PROBABILITY)
        else:
            subtree_likelihood = likelihood
        scale = weight / (total * likelihood)
        for b in range(len(counts)):
            p_observed = s.p_intended if b == other else s.p_unintended
            counts[b] += (counts[b] + weight * prior[b]) * p_observed * scale
        s.visits[node] += weight


@kernel
def compute_forecast(s: State, context: int, out: Vector) -> float:
    """out = the distribution of the others' observed action after `context`.

    Returns the uncertainty σ: the mean of 1/(1 + visits) under the mixture's weights on the nodes.
    """
    weight, remaining_mass, uncertainty = _compute_round_weight(s.t), 1.0, 0.0
    for b in range(len(out)):
        out[b] = s.p_unintended
    for level in range(s.paths.shape[1]):
        node = s.paths[context, level]
        mass = remaining_mass * s.stop_probabilities[node]
        total = s.visits[node] + weight * s.pseudocounts[node]
        scale = mass * (s.p_intended - s.p_unintended) / total
        for b in range(len(out)):
            out[b] += scale * (s.counts[node, b] + weight * s.prior[node, b])
        uncertainty += mass * weight / (weight + s.visits[node])
        remaining_mass -= mass
    return uncertainty


@kernel
def _compute_round_weight(t: int) -> float:
    """(1 + t/_RECENCY_ROUNDS)**1.5, so that the effective window is proportional to t."""
    base = 1.0 + t / _RECENCY_ROUNDS
    return base * math.sqrt(base)
