"""Regret matching plus with Σ R ≥ 1, which makes the strategy Lipschitz in the regrets R."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from regretlab.agents.base import View
from regretlab.agents.parts import copy, normalise
from regretlab.agents.rule import Learner, State
from regretlab.convex.rules import descend, dot, project_simplex
from regretlab.core.checks import Floats, Ints, validate_positive
from regretlab.core.jit import kernel
from regretlab.core.lanes import Vector, maximum, some, where


@kernel
def _compute_instant_regrets(r: Vector, x: Vector, u: Vector) -> None:
    """r = u − ⟨x, u⟩."""
    mean = dot(x, u)
    for a in range(len(x)):
        r[a] = u[a] - mean


@kernel
def _match_projected(x: Vector, z: Vector, y: Vector) -> None:
    """z = the projection of y onto {z ≥ 0, Σ z ≥ 1}, and x ∝ z. `x` must start as a strategy."""
    total = y[0] * 0.0
    for a in range(len(x)):
        z[a] = maximum(y[a], 0.0)
        total += z[a]
    if some(total < 1.0):
        project_simplex(x, y)
        for a in range(len(x)):
            z[a] = where(total < 1.0, x[a], z[a])
    copy(x, z)
    normalise(x)


@dataclass(frozen=True, eq=False)
class SmoothRegretLearner(Learner):
    """A learner with a fixed step, whose `regrets` are initialised to its first strategy."""

    from_start = ("regrets",)
    eta: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.eta is not None:
            validate_positive("eta", self.eta, 1e100)

    def scaled_eta(self, view: View) -> float:
        """eta for payoffs in [0, 1]. The default makes play invariant to duplicating actions."""
        return 1 / view.actions if self.eta is None else float(self.eta * view.span)

    def memory(self, view: View) -> dict[str, Any]:
        return {name: np.zeros(view.actions) for name in ("regrets", "predicted", "r", "y")}

    def constants(self, view: View) -> dict[str, Any]:
        return {"eta": self.scaled_eta(view)}


@dataclass(frozen=True, eq=False)
class SmoothRegretMatchingPlus(SmoothRegretLearner):
    """Predictive regret matching plus whose current strategies converge in zero-sum self-play.

        r = u − ⟨x, u⟩,    R = P(R + η r),    x ∝ P(R + η r)

    R is initialised to `start`, and P projects onto {R ≥ 0, Σ R ≥ 1}. Convergence needs
    `strategy` feedback, and is proven for small steps. Against any opponent, regret is at most
    √(1/η² + 4U²(m − 1)T) for m actions and a payoff range U.

    Args:
        eta: The fixed step η, in the game's payoff units. None selects 1/(mU).

    Example:
        >>> import regretlab as rl
        >>> agent = SmoothRegretMatchingPlus(feedback="strategy")
        >>> rl.play("biased-rps", agent, agent, rounds=2000, runs=1).last_strategy[0].round(6)
        array([[0.25, 0.5 , 0.25]])

    References:
        Farina and others (2023), "Regret Matching+: (In)Stability and Fast Convergence in Games".
        Cai and others (2023), "Last-Iterate Convergence Properties of Regret-Matching Algorithms
        in Games".
    """

    name = "smooth-regret-matching-plus"

    @staticmethod
    def update(s: State) -> None:
        _compute_instant_regrets(s.r, s.x, s.u)
        descend(s.y, s.regrets, s.r, -s.eta)
        _match_projected(s.x, s.regrets, s.y)
        descend(s.y, s.regrets, s.r, -s.eta)
        _match_projected(s.x, s.predicted, s.y)

    def bound(self, view: View, rounds: Ints) -> Floats:
        # This is optimistic gradient ascent on points z with ⟨r, z⟩ = 0. Against c ≥ 1 times an
        # action, c × regret ≤ (c² + 1)/2η + η Σ|r_t − r_{t−1}|²/2, and |r|² ≤ m − 1. Minimise in c.
        changes = 4 * (view.actions - 1.0) * rounds
        return view.span * np.hypot(1 / np.float64(self.scaled_eta(view)), np.sqrt(changes))


@dataclass(frozen=True, eq=False)
class ExtragradientRegretMatchingPlus(SmoothRegretLearner):
    """Regret matching plus with an extragradient step: a solver for zero-sum self-play.

        odd rounds:   play x ∝ R,               compute r = u − ⟨x, u⟩
        even rounds:  play x ∝ P(R + η r),      compute r again, set R = P(R + η r)

    R is initialised to `start`, and P projects onto {R ≥ 0, Σ R ≥ 1}. An extragradient step needs
    two gradients, so each of the paper's iterations takes two rounds, and both count in regret and
    in averages. With `strategy` feedback and small steps, its current strategies converge in
    zero-sum self-play. An opponent can exploit that odd rounds do not update R, so it has no bound.

    Args:
        eta: The fixed step η, in the game's payoff units. None selects 1/(mU), for m actions and
            a payoff range U.

    Example:
        >>> import regretlab as rl
        >>> agent = ExtragradientRegretMatchingPlus(feedback="strategy")
        >>> rl.play("biased-rps", agent, agent, rounds=4000, runs=1).last_strategy[0].round(6)
        array([[0.25, 0.5 , 0.25]])

    References:
        Farina and others (2023), "Regret Matching+: (In)Stability and Fast Convergence in Games".
        Cai and others (2023), "Last-Iterate Convergence Properties of Regret-Matching Algorithms
        in Games".
    """

    name = "extragradient-regret-matching-plus"

    @staticmethod
    def update(s: State) -> None:
        _compute_instant_regrets(s.r, s.x, s.u)
        descend(s.y, s.regrets, s.r, -s.eta)
        if s.t % 2 == 1:
            _match_projected(s.x, s.predicted, s.y)
        else:
            _match_projected(s.x, s.regrets, s.y)
