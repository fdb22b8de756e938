"""The derivatives of expected payoffs, for solvers that take Newton steps."""

import itertools
from collections.abc import Sequence

import numpy as np

from regretlab.core.checks import Floats
from regretlab.games.normal_form import NormalForm


class UtilityJacobian:
    """The utilities' derivatives by x, the concatenation of all players' strategies.

    Args:
        game: The game. Each utility is relative to the best response's.
        units: The divisor of each player's payoffs.

    Attributes:
        slices: Each player's slice of x.
        membership: [action, player], 1 where the action is that player's.
    """

    def __init__(self, game: NormalForm, units: Sequence[float]) -> None:
        self.slices = [slice(*ends) for ends in itertools.pairwise(np.cumsum([0, *game.shape]))]
        self.membership = np.repeat(np.eye(game.players), game.shape, axis=0)
        self._payoffs = [
            game.get_regret_matrix(i).T.ravel() / -unit for i, unit in enumerate(units)
        ]

    def compute_matrix(self, x: Floats) -> Floats:
        """J[a, b] = ∂u_a/∂x_b. Utilities are multilinear, so u = J x / (players − 1)."""
        jacobian = np.zeros((len(x), len(x)))
        for i, u in enumerate(self._payoffs):
            others = self.slices[:i] + self.slices[i + 1 :]
            later = [np.ones(1)]  # the joint distribution of the last 0, 1, 2, ... of the others
            for block in others[:0:-1]:
                later.append(np.outer(x[block], later[-1]).ravel())
            for block, joint in zip(others, reversed(later), strict=True):
                u = u.reshape(len(x[block]), -1)
                jacobian[self.slices[i], block] = (joint @ u.reshape(len(u), len(joint), -1)).T
                u = x[block] @ u
        return jacobian
