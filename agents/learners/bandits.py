"""Bandit learners, which observe only their own payoff."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from regretlab.agents.base import View
from regretlab.agents.learners.hedge import (
    ExponentialWeights,
    compute_log_actions,
    compute_prior_cost,
    compute_weights,
)
from regretlab.agents.parts import TIE, largest, normalise
from regretlab.agents.rule import State, Stepped
from regretlab.convex.rules import step_size
from regretlab.core.checks import Floats, Ints
from regretlab.core.jit import kernel
from regretlab.core.lanes import Number, Vector, bump, maximum, minimum, some, sqrt, take, where
from regretlab.core.struct import StructArray

_MAX_NEWTON_STEPS = 50


@kernel
def _subtract_loss_estimate(s: State, min_probability: Number) -> None:
    """totals[a] −= ℓ/x(a) for the action a played: the importance-weighted loss estimate.

    Noise can make ℓ negative, and one such sample would make a rare action the leader for about
    1/x(a) rounds. So after any payoff outside [0, 1], the divisor is at least `min_probability`.
    """
    s.noisy = where(abs(s.payoff - 0.5) > 0.5 + TIE, 1.0, s.noisy)
    min_divisor = maximum(s.noisy * minimum(min_probability, 1.0), 1e-30)
    bump(s.totals, s.action, (s.payoff - 1.0) / maximum(take(s.x, s.action, 0), min_divisor))


@kernel
def _solve_tsallis_weights(x: Vector, scores: Vector) -> None:
    """x = 1/(ν − scores)², for the unique ν > max(scores) at which Σ x = 1.

    It applies Newton's method to (Σ x)^(−1/2), which is concave and nearly linear in ν. The
    previous `x` gives the initial value of the offset ν − max(scores).
    """
    max_score = largest(scores)
    offset = 1.0 / sqrt(largest(x))
    for _ in range(_MAX_NEWTON_STEPS):
        total = slope = max_score * 0.0
        for a in range(len(x)):
            root = 1.0 / (max_score - scores[a] + offset)
            x[a] = root * root
            total += x[a]
            slope += x[a] * root
        active = abs(total - 1.0) > 1e-12
        if not some(active):
            break
        offset = where(active, maximum(offset + total * (sqrt(total) - 1.0) / slope, 1.0), offset)
    normalise(x)


@dataclass(frozen=True, eq=False)
class Exp3(ExponentialWeights, Stepped):
    """Hedge on losses estimated from its own payoff alone.

        L(a_t) = L(a_t) + ℓ/x(a_t),    x_t ∝ x_1 exp(−η_t L)

    The loss is ℓ = 1 − the payoff scaled to [0, 1]. The default is η_t = √(ln m / (mt))/U. Its
    theorem, 2U √(mT ln m), bounds pseudo-regret, which is less than mean regret against a random
    or adaptive opponent, so it reports no bound.

    Args:
        start: As in `Learner`. It is the prior x_1: an action with probability 0 is never played.

    Example:
        >>> import regretlab as rl
        >>> match = rl.play("rps", Exp3(), "fixed:strategy=rock")
        >>> match.last_strategy[0].mean(axis=0).round(1).tolist()  # it finds paper
        [0.0, 1.0, 0.0]

    References:
        Auer, Cesa-Bianchi, Freund and Schapire (2002), in the form of Bubeck and Cesa-Bianchi
        (2012).
    """

    name = "exp3"
    feedback: str = field(default="payoff", kw_only=True)

    @staticmethod
    def update(s: State) -> None:
        eta = step_size(s.eta, s.decay, s.t + 1)
        _subtract_loss_estimate(s, eta)
        compute_weights(s.x, s.prior, s.totals, eta)

    def memory(self, view: View) -> dict[str, Any]:
        return super().memory(view) | {"noisy": 0.0}

    def default_eta(self, view: View) -> float:
        return math.sqrt(compute_log_actions(view) / view.actions)


@dataclass(frozen=True, eq=False)
class Exp3IX(Exp3):
    """Exp3 with implicit exploration, whose bound holds against adaptive opponents.

        L(a_t) = L(a_t) + ℓ/(x(a_t) + η_t/2),    x_t ∝ x_1 exp(−η_t L)

    With Exp3's default step, η_t = √(ln m / (mt))/U, mean regret is at most 4U √(mT ln m).

    Args:
        start: As in `Learner`. It is the prior x_1: an action with probability 0 is never played.

    Example:
        >>> import regretlab as rl
        >>> match = rl.play("rps", Exp3IX(), "fixed:strategy=rock")
        >>> match.last_strategy[0].mean(axis=0).round(1).tolist()  # it finds paper
        [0.0, 1.0, 0.0]

    References:
        Neu (2015).
    """

    name = "exp3-ix"
    bound_in_mean = True

    @staticmethod
    def update(s: State) -> None:
        divisor = take(s.x, s.action, 0) + 0.5 * step_size(s.eta, s.decay, s.t)
        bump(s.totals, s.action, (s.payoff - 1.0) / divisor)
        compute_weights(s.x, s.prior, s.totals, step_size(s.eta, s.decay, s.t + 1))

    def bound(self, view: View, rounds: Ints) -> Floats:
        """Hedge's bound on the estimates, plus ln m/η_T for the largest overestimate in L."""
        distance = compute_prior_cost(self, view) + math.log(view.actions)
        return self.stepped_bound(view, rounds, distance, view.actions)


@dataclass(frozen=True, eq=False)
class TsallisINF(Stepped):
    """A bandit learner that is near-optimal against both stochastic and adversarial opponents.

        L(a_t) = L(a_t) + ℓ/x(a_t),    x_t(a) = (1/√x_1(a) + η_t L(a)/2 − ν)^−2

    The loss is ℓ = 1 − the payoff scaled to [0, 1], and ν normalises x. The default is η_t =
    2/(U √t). Its theorem, U (4√(mT) + 1), bounds pseudo-regret, so it reports no bound.

    Args:
        start: As in `Learner`. It is the prior x_1: an action with probability 0 is never played.

    Example:
        >>> import regretlab as rl
        >>> match = rl.play("rps", TsallisINF(), "fixed:strategy=rock")
        >>> match.last_strategy[0].mean(axis=0).round(1).tolist()  # it finds paper
        [0.0, 1.0, 0.0]

    References:
        Zimmert and Seldin (2021).
    """

    name = "tsallis-inf"
    feedback: str = field(default="payoff", kw_only=True)

    @staticmethod
    def update(s: State) -> None:
        rate = 0.5 * step_size(s.eta, s.decay, s.t + 1)
        _subtract_loss_estimate(s, rate)
        for a in range(len(s.x)):
            s.scores[a] = s.prior[a] + rate * s.totals[a]
        _solve_tsallis_weights(s.x, s.scores)

    def memory(self, view: View) -> dict[str, Any]:
        return dict.fromkeys(["totals", "prior", "scores"], np.zeros(view.actions)) | {"noisy": 0.0}

    def begin(self, view: View, state: StructArray) -> None:
        super().begin(view, state)
        with np.errstate(divide="ignore"):
            state.write("prior", -1 / np.sqrt(state.read("x")))

    def default_eta(self, view: View) -> float:
        return 2.0
