"""The split of a player's payoff into one share for each node of the team."""

import numpy as np
from numpy.typing import ArrayLike

from regretlab.agents.base import DoesNotFit, View
from regretlab.core.checks import Floats

BIAS = 1.25
"""Node i's default share adds this many payoff ranges to action i mod m, before centring."""


def check_shares(shares: ArrayLike, view: View) -> None:
    """Raise `DoesNotFit` unless the mean of `shares` over axis 0 is `view.payoffs`.

    The shares may be secret, so the messages give only their shape.
    """
    array = np.asarray(shares, float)
    if array.shape[1:] != view.payoffs.shape:
        raise DoesNotFit(f"each share must have shape {view.payoffs.shape}; got {array.shape[1:]}")
    tolerance = 1e-9 * view.span + 16 * np.spacing(abs(array).max())
    if abs(array.mean(axis=0) - view.payoffs).max() > tolerance:
        raise DoesNotFit(f"the mean of the shares must be game.view({view.seat}); got another mean")


def compute_deviations(shares: ArrayLike | None, nodes: int, view: View) -> Floats:
    """(share − payoff)/range, as [node, others' action, own action].

    The default shares do not depend on the others' action, so their axis 1 has length 1.
    """
    if shares is not None:
        return (np.asarray(shares, float) - view.payoffs).transpose(0, 2, 1) / view.span
    is_biased = np.arange(nodes)[:, None, None] % view.actions == np.arange(view.actions)
    return BIAS * (is_biased - is_biased.mean(axis=0))
