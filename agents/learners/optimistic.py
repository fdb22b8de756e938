"""Optimistic learners, which predict that the next utilities equal the last.

When the prediction is accurate, as in self-play with `strategy` feedback, large steps are best.
Against sampled actions or an adversary, the steps must decrease. The default step adapts to both:
η_t = eta/√v_t, where the variation is v_t = 1 + Σ_{s<t} w_s² and w_s is half the range of
u_s − u_{s−1}. Since v_t ≤ t, the bound for eta/√t holds too. If `eta` or `decay` is given, the step
is eta / t**decay, as for other learners.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from regretlab.agents.base import View
from regretlab.agents.learners.giga import DIAMETER, compute_gradient_bound
from regretlab.agents.learners.hedge import (
    ExponentialWeights,
    compute_log_actions,
    compute_prior_cost,
    compute_weights,
)
from regretlab.agents.parts import ascend, tally
from regretlab.agents.rule import State, Stepped
from regretlab.convex.rules import step_size
from regretlab.core.checks import Floats, Ints
from regretlab.core.jit import kernel
from regretlab.core.lanes import Number, maximum, minimum, sqrt


@kernel
def _advance_step_size(s: State) -> Number:
    """Add this round to the variation, and return η for the next round."""
    if not s.adaptive:
        return step_size(s.eta, s.decay, s.t + 1)
    low = high = s.u[0] - s.previous_u[0]
    for a in range(len(s.u)):
        change = s.u[a] - s.previous_u[a]
        low, high, s.previous_u[a] = minimum(low, change), maximum(high, change), s.u[a]
    s.variation += 0.25 * (high - low) * (high - low)
    return s.eta / sqrt(s.variation)


@dataclass(frozen=True, eq=False)
class OptimisticLearner(Stepped):
    """A learner whose steps come from `_advance_step_size`."""

    def memory(self, view: View) -> dict[str, Any]:
        return super().memory(view) | {"previous_u": np.zeros(view.actions), "variation": 1.0}

    def constants(self, view: View) -> dict[str, Any]:
        return super().constants(view) | {"adaptive": self.eta is None and self.decay == 0.5}


@dataclass(frozen=True, eq=False)
class OptimisticHedge(OptimisticLearner, ExponentialWeights):
    """Hedge that counts the last round twice.

        x_t(a) ∝ x_1(a) exp(η_t (Σ_{s<t} u_s(a) + u_{t−1}(a)))

    The default step starts at √(ln m)/U and decreases only as payoffs change, no faster than 1/√t.
    Regret is at most 2U √(T ln m).

    With `feedback="strategy"`, its current strategy converges in self-play on a two-player zero-sum
    game. With the default feedback it does not: sampled actions do not predict the next ones, and
    only the average strategy approaches an equilibrium.

    Args:
        eta: The step in round t is eta / t**decay, in the game's payoff units. With neither setting
            given, the step is the default above.
        start: As in `Learner`. It is the prior x_1: an action with probability 0 is never played.

    Example:
        >>> import regretlab as rl
        >>> learner = OptimisticHedge(feedback="strategy")
        >>> match = rl.play("biased-rps", learner, learner, runs=1)
        >>> round(float(match.nash_gap[0, -1]), 6)
        0.0

    References:
        Rakhlin and Sridharan (2013).
    """

    name = "optimistic-hedge"

    @staticmethod
    def update(s: State) -> None:
        tally(s.totals, s.u)
        for a in range(len(s.x)):
            s.x[a] = s.totals[a] + s.u[a]
        compute_weights(s.x, s.prior, s.x, _advance_step_size(s))

    def default_eta(self, view: View) -> float:
        return math.sqrt(compute_log_actions(view))

    def bound(self, view: View, rounds: Ints) -> Floats:
        return self.stepped_bound(view, rounds, compute_prior_cost(self, view), 1 / 2)


@dataclass(frozen=True, eq=False)
class OptimisticGIGA(OptimisticLearner):
    """GIGA that plays one predicted step ahead of its iterate z.

        z = P(z + η_t u),    x = P(z + η_{t+1} u)

    P is the projection onto the simplex. The default step starts at 1/(U √m) and decreases only as
    payoffs change, no faster than 1/√t. Regret is at most 2U √(mT).

    With `feedback="strategy"`, its current strategy converges in self-play on a two-player zero-sum
    game. With the default feedback it does not: sampled actions do not predict the next ones, and
    only the average strategy approaches an equilibrium.

    Args:
        eta: The step in round t is eta / t**decay, in the game's payoff units. With neither setting
            given, the step is the default above.

    Example:
        >>> import regretlab as rl
        >>> learner = OptimisticGIGA(feedback="strategy")
        >>> match = rl.play("biased-rps", learner, learner, runs=1)
        >>> round(float(match.nash_gap[0, -1]), 6)
        0.0

    References:
        Rakhlin and Sridharan (2013).
    """

    name = "optimistic-giga"
    from_start = ("z",)

    @staticmethod
    def update(s: State) -> None:
        ascend(s.z, s.z, s.u, s.step, s.y)  # z = P(z + η_t u)
        s.step = _advance_step_size(s)
        ascend(s.x, s.z, s.u, s.step, s.y)  # x = P(z + η_{t+1} u)

    def memory(self, view: View) -> dict[str, Any]:
        points = dict.fromkeys(["z", "y"], np.zeros(view.actions))
        return super().memory(view) | points | {"step": self.scaled_eta(view)}

    def default_eta(self, view: View) -> float:
        return 1 / math.sqrt(view.actions)

    def bound(self, view: View, rounds: Ints) -> Floats:
        """GIGA's bound for the prediction errors u_t − u_{t−1}, whose norm is at most 2G."""
        cost = 2 * compute_gradient_bound(view) ** 2
        return self.stepped_bound(view, rounds, DIAMETER**2 / 2, cost)
