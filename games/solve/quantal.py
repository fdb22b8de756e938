"""Logit quantal response equilibria, by following the branch that starts at uniform play.

A point is (z, c, λ): the logarithms of all probabilities, a normaliser for each player, and the
precision. It is on the branch if z + c = λ u(e^z) and each player's e^z sums to 1. The branch can
turn back in λ, so it is traced by arclength: a tangent predictor, then a Newton corrector.
"""

import numpy as np

from regretlab.core.checks import Floats, validate_float, validate_integer
from regretlab.games.normal_form import NormalForm
from regretlab.games.solve.certificates import TOLERANCE
from regretlab.games.solve.jacobian import UtilityJacobian
from regretlab.games.solve.search import Profile, compute_expected_regrets

_MAX_ACTIONS = 2000
_MAX_SCALED_PRECISION = 1e6
"""The maximum precision × payoff range. Past it, rounding alone would fail the certificate."""
_BUDGET = 2 * 10**12  # floating-point operations in Newton steps
_MAX_STEPS = 20_000
_MAX_PREDICTION, _MAX_CORRECTION = 0.5, 0.05  # L1 distances between a player's strategies
_BIFURCATION_STEP = 1e-4  # relative length below which a flip of orientation is a bifurcation


def compute_quantal_response(game: NormalForm, precision: float) -> Profile:
    """Implements `MatrixGame.quantal_response`."""
    validate_integer("the total number of actions", sum(game.shape), 0, _MAX_ACTIONS)
    unit = max(game.get_regret_matrix(i).max() for i in range(game.players)) or 1.0
    target = unit * validate_float("precision", precision, 0, _MAX_SCALED_PRECISION / unit)
    tracer = _BranchTracer(game, unit)
    length = 1.0
    steps = min(_MAX_STEPS, _BUDGET // (4 * (sum(game.shape) ** 3 + 50 * game.payoffs.size)))
    for _ in range(steps):
        if tracer.point[-1] == target or length < 1e-12:
            break
        length *= tracer.try_step(length, target)
    x = np.exp(tracer.point[: sum(game.shape)])
    profile = tuple(x[block] / x[block].sum() for block in tracer.derivatives.slices)
    if not _is_logit_equilibrium(game, profile, precision):
        raise ValueError(
            f"precision is {precision:g}, but the logit equilibria of {game.name} could be "
            f"traced only to a precision of {tracer.point[-1] / unit:.4g}; use a lower value"
        )
    return profile


def _is_logit_equilibrium(game: NormalForm, profile: Profile, precision: float) -> bool:
    """Whether every probability is within 1e-9 of the logit response to the others."""
    for i, x in enumerate(profile):
        regrets = compute_expected_regrets(game, profile, i)
        weights = np.exp(precision * (regrets.min() - regrets))
        if not abs(x - weights / weights.sum()).max() <= TOLERANCE:
            return False
    return True


class _BranchTracer:
    def __init__(self, game: NormalForm, unit: float) -> None:
        self.derivatives = UtilityJacobian(game, [unit] * game.players)
        self.size, normalisers = sum(game.shape), np.log(game.shape)
        start = np.concatenate([-self.derivatives.membership @ normalisers, normalisers, [0]])
        self.precision_axis = np.eye(1, len(start), len(start) - 1)[0]
        _, tangent, self.orientation = self._compute_newton_step(start, self.precision_axis)
        self.point, self.tangent = start, tangent / np.linalg.norm(tangent)

    def try_step(self, length: float, target: float) -> float:
        """Try a step, stopping at the target precision. Returns the factor for the next length."""
        remaining = target - self.point[-1]
        is_last = length * self.tangent[-1] >= remaining
        step_length = remaining / self.tangent[-1] if is_last else length
        predicted = self.point + step_length * self.tangent
        predicted[-1] = target if is_last else predicted[-1]
        retry_factor = step_length / length / 2
        if (distance := self._compute_distance(predicted, self.point)) > _MAX_PREDICTION:
            return retry_factor
        point, normal = predicted.copy(), self.precision_axis if is_last else self.tangent
        for _ in range(8):
            step, tangent, orientation = self._compute_newton_step(point, normal)
            point += step
            correction = self._compute_distance(point, predicted)
            if not correction <= _MAX_CORRECTION:
                return retry_factor
            if abs(step / (1 + abs(point)))[: self.size].max() <= (1e-8 if is_last else 1e-4):
                break
        else:
            return retry_factor
        point[-1] = target if is_last else point[-1]
        is_long = step_length > _BIFURCATION_STEP * np.linalg.norm(point)
        if (is_long and orientation != self.orientation) or not 0 < point[-1] <= target:
            return retry_factor
        self.point, self.orientation = point, orientation
        self.tangent = tangent / np.linalg.norm(tangent)
        return 2 if correction < _MAX_CORRECTION / 4 and distance < _MAX_PREDICTION / 2 else 1

    def _compute_newton_step(self, point: Floats, normal: Floats) -> tuple[Floats, Floats, bool]:
        """The Newton step orthogonal to `normal`, the tangent, and the determinant's sign."""
        from scipy.linalg.lapack import dgesv

        size, membership = self.size, self.derivatives.membership
        z, normalisers, precision = point[:size], point[size:-1], point[-1]
        x = np.exp(z)
        J = self.derivatives.compute_matrix(x)
        u = J @ x / (len(normalisers) - 1)
        jacobian, rhs = np.zeros((len(point), len(point))), np.zeros((len(point), 2))
        jacobian[:size, :size] = J * (-precision * x) + np.eye(size)
        jacobian[:size, size:-1], jacobian[:size, -1] = membership, -u
        jacobian[size:-1, :size], jacobian[-1] = membership.T * x, normal
        rhs[:size, 0] = precision * u - z - membership @ normalisers
        rhs[size:-1, 0], rhs[-1, 1] = 1 - x @ membership, 1
        factors, pivots, solution, singular = dgesv(jacobian, rhs)
        flips = (factors.diagonal() < 0).sum() + (pivots != np.arange(len(point))).sum()
        return solution[:, 0] * (np.nan if singular else 1), solution[:, 1], bool(flips % 2)

    def _compute_distance(self, first: Floats, second: Floats) -> float:
        """The maximum over players of the L1 distance between their strategies at two points."""
        x, y = (np.exp(np.minimum(point[: self.size], 1)) for point in (first, second))
        return (abs(x - y) @ self.derivatives.membership).max()
