"""Regret matching and its variants, which need no step size."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from regretlab.agents.base import View
from regretlab.agents.rule import Learner, State
from regretlab.convex.rules import TIE, add_regrets, match_predicted, match_regrets, step_size
from regretlab.core.checks import Floats, Ints, validate_float
from regretlab.core.lanes import where


@dataclass(frozen=True, eq=False)
class RegretMatching(Learner):
    """Plays each action in proportion to the regret for not having played it.

        R = R + u − ⟨x, u⟩,    x ∝ max(R, 0)

    It plays `start` until some regret is positive. Regret is at most U √((m − 1)T) for m actions
    and a payoff range U.

    Example:
        >>> import regretlab as rl
        >>> match = rl.play("rps", RegretMatching(), "fixed:strategy=rock", rounds=2, runs=1)
        >>> match.last_strategy[0].round(2).tolist()  # only paper would have done better
        [[0.0, 1.0, 0.0]]

    References:
        Hart and Mas-Colell (2000).
    """

    name = "regret-matching"

    @staticmethod
    def update(s: State) -> None:
        add_regrets(s.regrets, s.x, s.u, -np.inf)
        match_regrets(s.x, s.regrets, s.t)

    def memory(self, view: View) -> dict[str, Any]:
        return {"regrets": np.zeros(view.actions)}

    def bound(self, view: View, rounds: Ints) -> Floats:
        return view.span * np.sqrt((view.actions - 1.0) * rounds)


@dataclass(frozen=True, eq=False)
class RegretMatchingPlus(RegretMatching):
    """Regret matching whose cumulative regrets are clipped at 0.

        R = max(R + u − ⟨x, u⟩, 0),    x ∝ R

    Regret is at most U √((m − 1)T).

    Example:
        >>> import regretlab as rl
        >>> opponent = rl.agents.Cycle(["rock", "scissors"])
        >>> match = rl.play("rps", RegretMatchingPlus(), opponent, rounds=3, runs=1)
        >>> match.last_strategy[0].round(2).tolist()
        [[0.5, 0.25, 0.25]]

    References:
        Tammelin (2014).
    """

    name = "regret-matching-plus"

    @staticmethod
    def update(s: State) -> None:
        add_regrets(s.regrets, s.x, s.u, 0.0)
        match_regrets(s.x, s.regrets, s.t)


@dataclass(frozen=True, eq=False)
class PredictiveRegretMatchingPlus(RegretMatching):
    """Regret matching plus that predicts that the next regrets equal the last.

        r = u − ⟨x, u⟩,    R = max(R + r, 0),    x ∝ max(R + r, 0)

    Regret is at most 2U √((m − 1)T). `MatrixGame.equilibria` solves large zero-sum games with
    this rule.

    Example:
        >>> import regretlab as rl
        >>> opponent = rl.agents.Cycle(["rock", "scissors"])
        >>> match = rl.play("rps", PredictiveRegretMatchingPlus(), opponent, rounds=3, runs=1)
        >>> match.last_strategy[0].round(2).tolist()
        [[0.57, 0.14, 0.29]]

    References:
        Farina, Kroer and Sandholm (2021).
    """

    name = "predictive-regret-matching-plus"

    @staticmethod
    def update(s: State) -> None:
        match_predicted(s.x, s.regrets, s.predicted, s.u, s.t)

    def memory(self, view: View) -> dict[str, Any]:
        return super().memory(view) | {"predicted": np.zeros(view.actions)}

    def bound(self, view: View, rounds: Ints) -> Floats:
        return 2 * super().bound(view, rounds) + view.span * TIE * rounds


@dataclass(frozen=True, eq=False)
class DiscountedRegretMatching(Learner):
    """Regret matching that discounts early rounds.

        R = d (R + u − ⟨x, u⟩),    x ∝ max(R, 0)

    d is t^α/(t^α + 1) where the regret is positive, and t^β/(t^β + 1) elsewhere. Its theorem
    bounds weighted regret, so it reports no bound.

    Args:
        alpha: α, from 0 to 20. A higher value discounts positive regret less.
        beta: β, from −20 to 20. The default halves negative regret each round.

    Example:
        >>> import regretlab as rl
        >>> opponent = rl.agents.Cycle(["rock", "scissors"])
        >>> match = rl.play("rps", DiscountedRegretMatching(), opponent, rounds=3, runs=1)
        >>> match.last_strategy[0].round(2).tolist()
        [[0.67, 0.17, 0.17]]

    References:
        Brown and Sandholm (2019).
    """

    name = "discounted-regret-matching"
    alpha: float = 1.5
    beta: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        validate_float("alpha", self.alpha, 0, 20)
        validate_float("beta", self.beta, -20, 20)

    @staticmethod
    def update(s: State) -> None:
        add_regrets(s.regrets, s.x, s.u, -np.inf)
        positive_factor = 1.0 / (1.0 + step_size(1.0, s.alpha, s.t))
        negative_factor = 1.0 / (1.0 + step_size(1.0, s.beta, s.t))
        for a in range(len(s.x)):
            s.regrets[a] *= where(s.regrets[a] > 0.0, positive_factor, negative_factor)
        match_regrets(s.x, s.regrets, s.t)

    def memory(self, view: View) -> dict[str, Any]:
        return {"regrets": np.zeros(view.actions)}

    def constants(self, view: View) -> dict[str, Any]:
        return {"alpha": float(self.alpha), "beta": float(self.beta)}
