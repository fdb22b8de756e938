"""Memory-one strategies for 2×2 social dilemmas, derived from the game's payoffs."""

from dataclasses import dataclass, field

import numpy as np

from regretlab.agents.base import DoesNotFit, View
from regretlab.agents.opponents.automata import MixedResponder
from regretlab.agents.opponents.opponent import (
    find_cooperative_action,
    get_other_seat,
    resolve_strategy,
)
from regretlab.agents.parts import TIE
from regretlab.core.checks import Floats, validate_float, validate_positive


class Dilemma:
    """A 2×2 game from one seat, reordered so that each player's action 0 is to cooperate.

    Attributes:
        cooperate: The index in the game of its own cooperation, and of the other's.
        own: Its payoffs [[R, S], [T, P]], as [own action, the other's action].
        other: The other's payoffs, on the same axes.
    """

    def __init__(self, view: View) -> None:
        if view.game.shape != (2, 2):
            raise DoesNotFit(f"it requires a 2×2 game; got shape {view.game.shape}")
        other_seat = get_other_seat(view)
        self.cooperate = find_cooperative_action(view), find_cooperative_action(view, other_seat)
        self.flipped_axes = tuple(axis for axis in (0, 1) if self.cooperate[axis])
        self.own = np.flip(view.payoffs, self.flipped_axes)
        self.other = np.flip(view.game.view(other_seat).T, self.flipped_axes)


class ConditionalCooperator(MixedResponder):
    """Cooperates in round 1, and then with a probability that depends on the last round."""

    def compute_probabilities(self, game: Dilemma) -> Floats:
        """That probability, on the axes of `game.own`."""
        raise NotImplementedError

    def first_strategy(self, view: View) -> Floats:
        return resolve_strategy(view, Dilemma(view).cooperate[0])

    def build_table(self, view: View) -> Floats:
        game = Dilemma(view)
        p = np.flip(self.compute_probabilities(game), game.flipped_axes)
        return np.roll(np.stack([p, 1 - p], axis=-1), game.cooperate[0], axis=-1)


@dataclass(frozen=True, eq=False)
class GenerousTitForTat(ConditionalCooperator):
    """Cooperates after the other cooperates, and with probability `generosity` after a defection.

    Args:
        generosity: In a prisoner's dilemma, the default is the maximum at which defection is not
            profitable: min(1 − (T − R)/(R − S), (R − P)/(T − P)) of the other's payoffs, which is
            1/3 for the standard ones.
    """

    name = "generous-tit-for-tat"
    generosity: float | None = None

    def __post_init__(self) -> None:
        if self.generosity is not None:
            validate_float("generosity", self.generosity, 0, 1)

    def compute_probabilities(self, game: Dilemma) -> Floats:
        if self.generosity is not None:
            return np.array([[1.0, self.generosity]] * 2)
        (R, T), (S, P) = game.other
        if not T > R > P >= S:
            raise DoesNotFit("generosity is required unless the payoffs have T > R > P ≥ S")
        return np.array([[1.0, max(0, min(1 - (T - R) / (R - S), (R - P) / (T - P)))]] * 2)


@dataclass(frozen=True, eq=False)
class LinearEnforcer(ConditionalCooperator):
    """Enforces a linear constraint E[f] = 0 on the two long-run payoffs, if there are no trembles.

        P(cooperate | last outcome) = [it cooperated] + φ f(last outcome)

    These are the zero-determinant strategies of Press and Dyson.

    Args:
        strength: φ as a fraction of the largest value that gives valid probabilities. It sets the
            rate of convergence, and does not change the constraint.
    """

    strength: float = field(default=0.5, kw_only=True)

    def __post_init__(self) -> None:
        validate_positive("strength", self.strength, 1)

    def evaluate_constraint(self, game: Dilemma) -> Floats:
        """f at each outcome, on the axes of `game.own`."""
        raise NotImplementedError

    def compute_probabilities(self, game: Dilemma) -> Floats:
        switches = self.evaluate_constraint(game) * [[1], [-1]]
        largest = switches.flat[abs(switches).argmax()]
        if not largest or (switches / largest).min() < -TIE:
            raise DoesNotFit(f"no strategy can enforce the constraint of {self.label} in this game")
        switches = self.strength * np.maximum(switches / largest, 0)
        return np.array([1 - switches[0], switches[1]])


@dataclass(frozen=True, eq=False)
class ZeroDeterminant(LinearEnforcer):
    """Enforces: the other's payoff − baseline = slope × (its own payoff − baseline).

    Args:
        slope: 1 is fair, and at 0 the other gets the baseline.
        baseline: The payoff at which the two are equal, by default halfway between its own for
            mutual cooperation and for mutual defection.
        strength: The rate of convergence, in (0, 1].
    """

    name = "zero-determinant"
    slope: float = 0.5
    baseline: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        validate_float("slope", self.slope, -1e100, 1e100)
        if self.baseline is not None:
            validate_float("baseline", self.baseline, -1e100, 1e100)

    def evaluate_constraint(self, game: Dilemma) -> Floats:
        baseline = game.own.trace() / 2 if self.baseline is None else self.baseline
        return game.other - baseline - self.slope * (game.own - baseline)


@dataclass(frozen=True, eq=False)
class Extortioner(LinearEnforcer):
    """Zero-determinant: gains `factor` times as much as the other over mutual defection.

    Args:
        factor: At least 1.
        strength: The rate of convergence, in (0, 1].
    """

    name = "zd-extortion"
    _base_outcome = (1, 1)  # mutual defection
    factor: float = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        validate_float("factor", self.factor, 1, 1e100)

    def evaluate_constraint(self, game: Dilemma) -> Floats:
        base = self._base_outcome
        return game.other - game.other[base] - (game.own - game.own[base]) / self.factor


@dataclass(frozen=True, eq=False)
class Complier(Extortioner):
    """Zero-determinant: falls `factor` times as far as the other below mutual cooperation.

    Args:
        factor: At least 1.
        strength: The rate of convergence, in (0, 1].
    """

    name = "zd-generous"
    _base_outcome = (0, 0)  # mutual cooperation


@dataclass(frozen=True, eq=False)
class Equalizer(LinearEnforcer):
    """Zero-determinant: fixes the other's long-run payoff.

    Args:
        payoff: The other's payoff, by default halfway between mutual cooperation and defection.
        strength: The rate of convergence, in (0, 1].
    """

    name = "zd-equalizer"
    payoff: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.payoff is not None:
            validate_float("payoff", self.payoff, -1e100, 1e100)

    def evaluate_constraint(self, game: Dilemma) -> Floats:
        return game.other - (game.other.trace() / 2 if self.payoff is None else self.payoff)
