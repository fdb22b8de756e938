"""Mirror descent regularised towards a reference strategy, the magnet."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from regretlab.agents.base import View
from regretlab.agents.learners.hedge import ExponentialWeights, compute_weights
from regretlab.agents.parts import tally
from regretlab.agents.rule import State
from regretlab.core.checks import validate_float, validate_positive

DEFAULT_TEMPERATURE = 0.1  # for payoffs in [0, 1]


@dataclass(frozen=True, eq=False)
class MagneticMirrorDescent(ExponentialWeights):
    """Hedge regularised towards a magnet, so that its current strategy converges in self-play.

        x ∝ (x exp(η u))^(1 − p) ρ^p,    p = ηα/(1 + ηα),    ρ ∝ ρ^(1 − κp) x^(κp)

    With a fixed magnet ρ (κ = 0) in a two-player zero-sum game, any η ≤ 4α/U² is proven to
    converge linearly. From a uniform start the limit is the logit equilibrium of precision 1/α. By
    default the magnet moves slowly towards x, and then every fixed point is a Nash equilibrium. A
    fixed step has linear regret, so it reports no bound.

    Args:
        eta: The fixed step η, in the game's payoff units. None selects 4α/U² for a payoff range U.
        temperature: α, the regularisation strength, in the game's payoff units. None selects U/10.
        drift: κ, from 0 to 1: the magnet's step as a fraction of p.
        start: As in `Learner`. It is the first ρ too; an action with probability 0 is never played.

    Example:
        >>> import regretlab as rl
        >>> match = rl.play("biased-rps", [MagneticMirrorDescent()] * 2, runs=1)
        >>> bool(match.nash_gap[0, -1] < 1e-9)
        True

    References:
        Sokota, D'Orazio, Kolter, Loizou, Lanctot, Mitliagkas, Brown and Kroer (2023).
    """

    name = "magnetic-mirror-descent"
    feedback: str = field(default="strategy", kw_only=True)
    eta: float | None = None
    temperature: float | None = None
    drift: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        validate_float("drift", self.drift, 0, 1)
        for name in ("eta", "temperature"):
            if getattr(self, name) is not None:
                validate_positive(name, getattr(self, name), 1e100)

    @staticmethod
    def update(s: State) -> None:
        """`totals` and `magnet` are ln(x/x_1)/η and ln(ρ/x_1)/η, up to a common offset each."""
        tally(s.totals, s.u)
        for a in range(len(s.x)):
            s.totals[a] += s.p * (s.magnet[a] - s.totals[a])
            s.magnet[a] += s.drift * s.p * (s.totals[a] - s.magnet[a])
        compute_weights(s.x, s.prior, s.totals, s.eta)

    def memory(self, view: View) -> dict[str, Any]:
        return super().memory(view) | {"magnet": np.zeros(view.actions)}

    def constants(self, view: View) -> dict[str, Any]:
        temperature = self.temperature / view.span if self.temperature else DEFAULT_TEMPERATURE
        eta = self.eta * view.span if self.eta else 4 * temperature
        p = 1 - 1 / (1 + eta * temperature)
        return {"eta": float(eta), "p": p, "drift": float(self.drift)}
