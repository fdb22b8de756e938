"""Checks that a solver's result is an equilibrium.

Floating-point solvers are accurate relative to the payoff range. With one payoff of 1e12, that
accuracy cannot distinguish payoffs of order 1, so a deviation's gain must pass two bounds:

    gain ≤ TOLERANCE × payoff range
    gain ≤ LOCAL_TOLERANCE × (expected absolute payoff difference) + gain floor

The expectation is over the result's own play, so a payoff that is never reached cannot loosen it.
"""

from collections.abc import Sequence

import numpy as np

from regretlab.core.checks import Floats
from regretlab.games.normal_form import NormalForm, compute_expected_values

TOLERANCE = 1e-9
LOCAL_TOLERANCE = 1e-6
_ROUNDING_ERROR = 1e-14  # relative to the median payoff


class CertificationError(ValueError):
    """No solver's result passed its certificate."""


def make_certification_error(game: NormalForm, solution: str) -> CertificationError:
    """The error for a `solution`, such as "Nash average", that could not be certified."""
    return CertificationError(
        f"no {solution} of {game.name} could be certified; its payoffs, with a range of "
        f"{game.ranges.max():g}, may span too many orders of magnitude"
    )


def is_within_tolerance(game: NormalForm, strategies: Sequence[Floats]) -> bool:
    """Whether every profile of a batch is on the simplex, and passes the bound on the range."""
    if not all((x >= 0).all() and (abs(x.sum(axis=-1) - 1) < 1e-12).all() for x in strategies):
        return False
    return bool((game.deviation_gains(strategies) <= TOLERANCE * game.ranges).all())


def is_certified(game: NormalForm, profile: Sequence[Floats]) -> bool:
    """Whether one profile passes both bounds, the local one for every action that it plays."""
    if not is_within_tolerance(game, profile):
        return False
    for player, x in enumerate(profile):
        others = [y[:, None] for i, y in enumerate(profile) if i != player]
        payoffs = game.view(player)
        differences = payoffs - payoffs[x.argmax()]
        utilities = compute_expected_values(differences, others)[:, 0]
        errors = LOCAL_TOLERANCE * compute_expected_values(abs(differences), others)[:, 0]
        excess = (utilities - errors).max() - (utilities + errors)[x > 0].min() - x @ errors
        if excess > 0 and excess > compute_gain_floor(game, player):
            return False
    return True


def compute_gain_floor(game: NormalForm, player: int) -> float:
    """The gain that is negligible in any play.

    It is the payoffs' rounding error, plus `LOCAL_TOLERANCE` × the first decile of the regrets
    in the player's regret matrix that exceed that error.
    """
    rounding = _ROUNDING_ERROR * compute_quantile_above(abs(game.payoffs[player]), 0, 0.5)
    regret = compute_quantile_above(game.get_regret_matrix(player), rounding, 0.1)
    return rounding + LOCAL_TOLERANCE * regret


def compute_quantile_above(values: Floats, threshold: float, quantile: float) -> float:
    """A quantile of the `values` that exceed `threshold`, or 0 if none does."""
    values = values[values > threshold]
    return float(np.quantile(values, quantile, method="lower")) if values.size else 0.0
