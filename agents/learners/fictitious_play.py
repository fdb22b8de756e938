"""Follow the leader, and its smoothed and perturbed forms."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from regretlab.agents.base import View
from regretlab.agents.learners.hedge import (
    ExponentialWeights,
    compute_log_actions,
    compute_prior_cost,
    compute_weights,
)
from regretlab.agents.parts import TIE, best_reply, tally
from regretlab.agents.rule import Learner, State, Stepped
from regretlab.convex.bounds import step_sum
from regretlab.convex.rules import step_size
from regretlab.core.checks import Floats, Ints, validate_float
from regretlab.core.lanes import log, uniform


@dataclass(frozen=True, eq=False)
class FictitiousPlay(Learner):
    """Plays the best response to the others' past play: follow the leader.

        a_t = argmax_a Σ_{s<t} u_s(a)

    Ties go to the first action. It has no bound: against `alternating` its regret is linear.

    Args:
        start: As in `Learner`. It affects round 1 only.

    Example:
        >>> import regretlab as rl
        >>> match = rl.play("matching-pennies", FictitiousPlay(), "alternating", runs=1)
        >>> round(float(match.regret_rate[0, 0, -1]), 2)
        1.0

    References:
        Brown (1951).
    """

    name = "fictitious-play"

    @staticmethod
    def update(s: State) -> None:
        tally(s.totals, s.u)
        best_reply(s.x, s.totals, TIE * s.t)

    def memory(self, view: View) -> dict[str, Any]:
        return {"totals": np.zeros(view.actions)}


@dataclass(frozen=True, eq=False)
class SmoothFictitiousPlay(ExponentialWeights):
    """Plays a logit response to the others' past play.

        x_t(a) ∝ x_1(a) exp(mean_{s<t} u_s(a) / τ)

    Regret is at most τ T ln m + U² (2 + ln T)/(8τ), so its rate falls to τ ln m and not to 0.

    Args:
        temperature: τ, in the game's own payoffs. None selects U/50 for a payoff range U.
        start: As in `Learner`. It is the prior x_1: an action with probability 0 is never played.

    Example:
        >>> import regretlab as rl
        >>> learner = SmoothFictitiousPlay(temperature=1)
        >>> match = rl.play("rps", learner, "fixed:strategy=rock", runs=1)
        >>> match.last_strategy[0].round(2).tolist()  # in proportion to 1, e and 1/e in every round
        [[0.24, 0.67, 0.09]]

    References:
        Fudenberg and Levine (1995).
    """

    name = "smooth-fictitious-play"
    temperature: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.temperature is not None:
            validate_float("temperature", self.temperature, 1e-100, 1e100)

    @staticmethod
    def update(s: State) -> None:
        tally(s.totals, s.u)
        compute_weights(s.x, s.prior, s.totals, s.eta / s.t)

    def constants(self, view: View) -> dict[str, Any]:
        return {"eta": view.span / self.temperature if self.temperature else 50.0}

    def bound(self, view: View, rounds: Ints) -> Floats:
        eta = self.constants(view)["eta"]
        step_total = eta + step_sum(rounds, eta, 1)
        return view.span * (compute_prior_cost(self, view) * rounds / eta + step_total / 8)


@dataclass(frozen=True, eq=False)
class FTPL(Stepped):
    """Follow the perturbed leader, with fresh exponential noise in each round.

        a_t = argmax_a Σ_{s<t} u_s(a) + z_t(a)/η_t,    z_t(a) ~ Exp(1)

    The default is η_t = √(ln m / (2t))/U, which gives mean regret at most U √(8T ln m). A given
    `start` adds U.

    Args:
        start: As in `Learner`. It affects round 1 only.

    Example:
        >>> import regretlab as rl
        >>> match = rl.play("matching-pennies", FTPL(), "alternating")  # compare FictitiousPlay
        >>> round(float(match.regret_rate[0, :, -1].mean()), 1)
        0.0

    References:
        Kalai and Vempala (2005); Hutter and Poland (2005).
    """

    name = "ftpl"
    bound_in_mean = True

    @staticmethod
    def update(s: State) -> None:
        tally(s.totals, s.u)
        eta = step_size(s.eta, s.decay, s.t + 1)
        for a in range(len(s.x)):
            s.x[a] = eta * s.totals[a] - log(1.0 - uniform(s.key, s.t * len(s.x) + a))
        best_reply(s.x, s.x, 0.0)

    def memory(self, view: View) -> dict[str, Any]:
        return {"totals": np.zeros(view.actions)}

    def default_eta(self, view: View) -> float:
        return math.sqrt(compute_log_actions(view) / 2)

    def bound(self, view: View, rounds: Ints) -> Floats:
        first_round_cost = 0.0 if self.start is None else view.span
        return first_round_cost + self.stepped_bound(view, rounds, math.log(view.actions), 1)
