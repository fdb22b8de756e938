"""A zero-sum game's linear program, by Mehrotra's interior-point method on dense matrices.

The row player has x, the column player y, and the slacks are s = v − Ay and z = Aᵀx − w. The Nash
gap is at most v − w = x·s + y·z, which Newton's method drives to 0. General solvers treat A as
sparse. Here a step is one matrix product and one Cholesky factorisation, at the speed of BLAS.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from regretlab.core.checks import Floats

_MAX_STEPS = 100
_MAX_REFINEMENTS = 3


class _Point(NamedTuple):
    """An iterate, or a step from one. The row player's entries come first."""

    probabilities: Floats  # x and y
    slacks: Floats  # s and z
    values: Floats  # v and w

    def add_step(self, step: _Point, length: float = 1) -> _Point:
        return _Point(*(value + length * change for value, change in zip(self, step, strict=True)))

    def compute_max_step(self, step: _Point) -> float:
        """The step length at which a probability or a slack reaches 0."""
        rates = step.probabilities / self.probabilities, step.slacks / self.slacks
        return 1 / max(-rates[0].min(), -rates[1].min(), 1e-9)

    @property
    def gap(self) -> float:
        return float(self.probabilities @ self.slacks)


def iterate_central_path(A: Floats, x: Floats, y: Floats) -> Iterator[tuple[Floats, Floats]]:
    """Successive approximate equilibria. All but the last set the vanishing actions to 0.

    Args:
        A: The row player's payoffs, with a range of about 1.
        x: The row player's initial strategy.
        y: The column player's initial strategy.
    """
    if len(A) > len(A.T):  # the factorisation is as large as the row player's side
        yield from ((x, y) for y, x in iterate_central_path(-A.T, y, x))
        return
    x, y = (0.05 / len(p) + 0.95 * p / p.sum() for p in (x, y))
    margin = ((A @ y).max() - (x @ A).min()) / 4 + 1e-9
    v, w = (A @ y).max() + margin, (x @ A).min() - margin
    point = _Point(np.append(x, y), np.append(v - A @ y, x @ A - w), np.array([v, w]))
    use_qr = False
    for _ in range(_MAX_STEPS):
        step = None if use_qr else _NewtonSystem(A, point, use_qr).compute_step()
        if step is None:
            use_qr = True
            step = _NewtonSystem(A, point, use_qr).compute_step()
        if step is None:
            break
        is_active = step.probabilities / point.probabilities > step.slacks / point.slacks
        point = point.add_step(step, min(1, 0.999 * point.compute_max_step(step)))
        x, y = np.split(point.probabilities * is_active, [len(A)])
        if x.any() and y.any():
            yield x / x.sum(), y / y.sum()
        if point.gap < 1e-14:
            break
    x, y = np.split(point.probabilities, [len(A)])
    yield x / x.sum(), y / y.sum()


class _NewtonSystem:
    """The equations at one point, linearised and factorised.

    With dy, ds and dz eliminated, their matrix is B Bᵀ + diag(s/x). Forming it squares the payoffs,
    and so loses differences under 1e-8. `use_qr` factorises B itself, and is much slower.
    """

    def __init__(self, A: Floats, point: _Point, use_qr: bool) -> None:
        from scipy.linalg import blas, lapack, qr

        self.A, self.point = A, point
        (self.x, self.y), (self.s, self.z) = (np.split(part, [len(A)]) for part in point[:2])
        self.weights = self.y / self.z
        # The unknowns are dx and dw, so the last row is Σy = 1. The last column adds a multiple of
        # Σx = 1, without which the matrix tends to be singular.
        self.is_x, diagonal = np.append(np.ones(len(A)), 0), np.append(self.s / self.x, 0)
        B = np.empty((len(A) + 1, len(A.T) + 1))
        B[-1, :-1], B[:, -1] = -np.sqrt(self.weights), self.is_x * np.sqrt(self.weights.mean())
        np.multiply(A, -B[-1, :-1], out=B[:-1, :-1])
        if use_qr:
            _, upper = qr(np.vstack([B.T, np.diag(np.sqrt(diagonal))]), mode="raw")
            self.factor, self.failed = np.asfortranarray(upper.T), False
        else:
            matrix = blas.dsyrk(1.0, B.T, trans=1, lower=1)
            np.fill_diagonal(matrix, (matrix.diagonal() + diagonal) * (1 + 1e-15))
            self.factor, self.failed = lapack.dpotrf(matrix, lower=1, clean=0, overwrite_a=1)

    def compute_step(self) -> _Point | None:
        """A predictor step and its corrector, or None if refinement misses the tolerance."""
        if self.failed:
            return None
        point, products = self.point, self.point.probabilities * self.point.slacks
        residuals = self._compute_residuals(point)
        predictor = self._solve_system(-products, residuals)
        predicted = point.add_step(predictor, min(1, point.compute_max_step(predictor)))
        centring = (predicted.gap / point.gap) ** 3
        target = centring * products.mean() - products - predictor.probabilities * predictor.slacks
        step = self._solve_system(target, residuals)
        for _ in range(_MAX_REFINEMENTS):
            residuals = self._compute_residuals(point.add_step(step))
            if abs(residuals).max() <= max(point.gap / 100, 1e-13):
                return step
            step = step.add_step(self._solve_system(0 * target, residuals))
        return None

    def _compute_residuals(self, point: _Point) -> Floats:
        """The residuals of the equations for s, z, Σx and Σy."""
        (x, y), (v, w) = np.split(point.probabilities, [len(self.x)]), point.values
        slacks = np.append(v - self.A @ y, x @ self.A - w)
        return np.append(slacks - point.slacks, [1 - x.sum(), 1 - y.sum()])

    def _solve_system(self, target: Floats, residuals: Floats) -> _Point:
        """The step that cancels `residuals`, and changes probabilities × slacks by `target`."""
        x_target, y_target = np.split(target, [len(self.x)])
        s_residual, z_residual, (x_residual, y_residual) = np.split(residuals, [len(self.x), -2])
        offset = y_target / self.z - self.weights * z_residual
        rhs = np.append(self.A @ offset + x_target / self.x - s_residual, y_residual - offset.sum())
        particular = self._solve_factored(rhs + self.is_x * self.weights.mean() * x_residual)
        sensitivity = self._solve_factored(self.is_x)
        dv = (self.is_x @ particular - x_residual) / (self.is_x @ sensitivity)
        dx, (dw,) = np.split(particular - dv * sensitivity, [-1])
        dz = dx @ self.A - dw + z_residual
        dy, ds = y_target / self.z - self.weights * dz, (x_target - self.s * dx) / self.x
        return _Point(np.append(dx, dy), np.append(ds, dz), np.array([dv, dw]))

    def _solve_factored(self, rhs: Floats) -> Floats:
        from scipy.linalg.blas import dtrsv

        return dtrsv(self.factor, dtrsv(self.factor, rhs, lower=1), lower=1, trans=1)
