"""A model-based learner that maximises its discounted payoff against reactive opponents."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from regretlab.agents.base import View
from regretlab.agents.learners import planner_model as model
from regretlab.agents.learners.planner_model import compute_forecast, update_model
from regretlab.agents.parts import first_best, largest, softmax
from regretlab.agents.rule import Rule, State
from regretlab.core.checks import Floats, validate_float, validate_integer
from regretlab.core.jit import kernel

MAX_DISCOUNT = 0.94
KINDNESS_WEIGHT, KINDNESS_STEP = 0.5, 0.1
EXPLORATION_WEIGHT = 0.5
TEMPERATURE = 0.01
"""At uncertainty 1. The randomness breaks the symmetry between two planners."""
_CELLS_PER_UNCERTAINTY = 10_000
"""Each round adds this times σ to a budget. It replans when that covers the cells of one sweep."""
_MAX_SWEEPS, _TOLERANCE, _DAMPING = 20, 0.01, 0.8


@dataclass(frozen=True, eq=False)
class Planner(Rule):
    """Learns how the others react to the last rounds, and plans for its long-run payoff.

    Context-tree weighting gives the others' next action p(b | c) for the context c of recent joint
    actions, allowing for `tremble`, and an uncertainty σ(c) in (0, 1]. Value iteration then solves

        Q(c, a) = Σ_b p(b | c) [u(a, b) + γ V(c, then a and b)] + w_t ρ k(a)/2
        V(c) = max_a Q(c, a) + (1 − w_t) √σ(c)/2,    w_t = 1/(1 + (t/patience)⁴)

    and it plays x ∝ exp(100 Q(c, ·)/√σ(c)). Payoffs are scaled to [0, 1], and γ is the smaller of
    0.94 and the match's `discount`. The kindness k(a) is the others' mean payoff under a, centred
    over a, and ρ ≥ 0 is a moving average of the kindness received. So it reciprocates early, since
    a punishment may be permanent, and explores later, even against `grim`. It has no regret bound.

    It knows all players' payoffs. In round 1 it plays its action in the outcome with the largest
    product of scaled payoffs, and its prior is that kindness is reciprocated.

    A run keeps at most 1,024 contexts, and at most 2**20 contexts × joint actions. So a context has
    4 rounds in a 2×2 game, 3 in 3×3, 2 in 5×5 and 1 in 32×32. Up to 101×101 it has the last own
    action, and beyond that it is empty. Memory does not grow with the rounds.

    Args:
        depth: The maximum number of rounds in a context.
        patience: The round in which w_t = 1/2. With 0 it explores from the start, and far past the
            last round it has no exploration bonus.

    Example:
        >>> import regretlab as rl
        >>> match = rl.play("prisoners-dilemma", Planner(), "tit-for-tat", rounds=200, runs=1)
        >>> match.payoff[0, 0, -1].round(2).item()  # it defects only in the last round
        3.01

    References:
        The forecast follows Willems, Shtarkov and Tjalkens (1995).
    """

    name = "planner"
    lanes = False
    depth: int = 4
    patience: float = 400

    def __post_init__(self) -> None:
        validate_integer("depth", self.depth, 0, 5)
        validate_float("patience", self.patience, 0, 1e15)

    @staticmethod
    def update(s: State) -> None:
        other = int(s.other)
        update_model(s, s.context, other)
        s.context = s.shifted[s.context] + s.suffixes[int(s.action), other]
        s.mean_kindness += KINDNESS_STEP * (s.other_kindness[other] - s.mean_kindness)
        w = s.patience**4 / (s.patience**4 + float(s.t) ** 4)
        s.kindness_weight = KINDNESS_WEIGHT * w * s.mean_kindness
        uncertainty = compute_forecast(s, s.context, s.forecasts[s.context])
        s.planning_budget += uncertainty * _CELLS_PER_UNCERTAINTY
        if s.planning_budget >= len(s.values) * s.payoffs.size:
            _iterate_values(s, EXPLORATION_WEIGHT * (1.0 - w))
            s.planning_budget = 0.0
        if s.t + 1 < s.rounds:
            _compute_q_values(s, s.context, s.kindness_weight, s.discount)
        else:
            _compute_q_values(s, s.context, 0.0, 0.0)
        softmax(s.x, s.q_values, 1.0 / (TEMPERATURE * math.sqrt(uncertainty)))

    def first_strategy(self, view: View) -> Floats:
        return 1.0 * (np.arange(view.actions) == _find_bargaining_outcome(view)[0])

    def memory(self, view: View) -> dict[str, ArrayLike]:
        sizes = model.compute_level_sizes(view, int(self.depth))
        (own, other), context_count = _find_bargaining_outcome(view), sizes[-1]
        repeated_outcome = sum((own + view.actions * other) * size for size in sizes[::2])
        kindness = model.compute_kindness(view)[1]
        return model.create_memory(view, sizes) | {
            "context": repeated_outcome % context_count,
            "mean_kindness": kindness[other] - kindness.min(),
            "kindness_weight": 0.0,
            "planning_budget": np.inf,
            "values": np.zeros(context_count),
            # Scratch buffers
            "forecasts": np.zeros((context_count, view.others)),
            "bonuses": np.zeros(context_count),
            "changes": np.zeros(context_count),
            "q_values": np.zeros(view.actions),
        }

    def constants(self, view: View) -> dict[str, ArrayLike]:
        sizes = model.compute_level_sizes(view, int(self.depth))
        m, k, context_count = view.actions, view.others, sizes[-1]
        own_kindness, other_kindness = model.compute_kindness(view)
        return model.create_constants(view, sizes) | {
            # The context that follows c, a and b is shifted[c] + suffixes[a, b].
            "shifted": np.arange(context_count) * m * k % context_count,
            "suffixes": np.arange(m * k).reshape(k, m).T % context_count,
            "payoffs": view.scaled,
            "own_kindness": own_kindness,
            "other_kindness": other_kindness - other_kindness.min(),
            "tremble_per_action": view.tremble / (m - 1) if m > 1 else 0.0,
            "discount": min(MAX_DISCOUNT, float(view.discount)),
            "patience": float(self.patience),
            "rounds": view.rounds,
        }


def _find_bargaining_outcome(view: View) -> tuple[int, int]:
    """The own and the others' action with the largest product of all players' scaled payoffs."""
    products = (view.all_scaled + 1e-3).prod(axis=0).ravel()
    return divmod(int(first_best(products / products.max())), view.others)


@kernel
def _iterate_values(s: State, exploration_weight: float) -> None:
    """Relative value iteration from the previous `s.values`."""
    values, changes = s.values, s.changes
    for c in range(len(values)):
        s.bonuses[c] = exploration_weight * math.sqrt(compute_forecast(s, c, s.forecasts[c]))
    for _ in range(_MAX_SWEEPS):
        for c in range(len(values)):
            _compute_q_values(s, c, s.kindness_weight, s.discount)
            changes[c] = largest(s.q_values) + s.bonuses[c] - values[c]
        max_change = 0.0
        for c in range(len(values)):
            change = changes[c] - changes[s.context]
            values[c] += _DAMPING * change  # undamped values oscillate on a cycle of contexts
            max_change = max(max_change, abs(change))
        if max_change < _TOLERANCE:
            break


@kernel
def _compute_q_values(s: State, context: int, kindness_weight: float, discount: float) -> None:
    """s.q_values[a] = Q(context, a) for the intended action a, averaged over its own trembles."""
    q_values, shifted, total = s.q_values, s.shifted[context], 0.0
    for a in range(len(q_values)):
        value = kindness_weight * s.own_kindness[a]
        for b in range(s.forecasts.shape[1]):
            next_value = s.values[shifted + s.suffixes[a, b]]
            value += s.forecasts[context, b] * (s.payoffs[a, b] + discount * next_value)
        q_values[a] = value
        total += value
    for a in range(len(q_values)):
        q_values[a] += s.tremble_per_action * (total - len(q_values) * q_values[a])
