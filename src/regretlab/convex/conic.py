"""Conic programs, solved by Clarabel."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

import numpy as np

from regretlab.core.checks import Floats

if TYPE_CHECKING:
    from scipy.sparse import sparray

type MatrixLike = Floats | sparray
"""A dense or sparse matrix."""
type ConeKind = Literal["zero", "nonnegative", "second-order", "exponential", "semidefinite"]
"""An exponential cone has three rows."""

TOLERANCE_FACTOR = 100
"""The maximum accepted error, as a multiple of the target tolerance."""
_ATTEMPTS = ((1, 0.99), (TOLERANCE_FACTOR, 0.9), (TOLERANCE_FACTOR, 0.7))
"""The factor on the target tolerance, and Clarabel's `max_step_fraction`, for each attempt."""
_INFEASIBLE_SETS = {"PrimalInfeasible": "an empty set", "DualInfeasible": "an unbounded set"}


@dataclass(frozen=True)
class ConicConstraints:
    """The constraint that `rhs - matrix @ w` lies in a product of cones.

    For a feasible set, w is a flattened point followed by any auxiliary variables.

    Attributes:
        matrix: One row for each entry of each cone.
        rhs: The right-hand side, with one entry for each row.
        blocks: The kind and the row count of each cone, in row order.
    """

    matrix: sparray
    rhs: Floats
    blocks: list[tuple[ConeKind, int]]

    @classmethod
    def from_blocks(cls, *blocks: tuple[ConeKind, MatrixLike, Floats | float]) -> ConicConstraints:
        """Build the constraints from one (kind, matrix, rhs) tuple for each cone."""
        from scipy.sparse import csr_array

        return cls.join_constraints(
            *(
                cls(csr_array(matrix), np.zeros(matrix.shape[0]) + rhs, [(kind, matrix.shape[0])])
                for kind, matrix, rhs in blocks
            )
        )

    @classmethod
    def join_constraints(cls, *parts: ConicConstraints) -> ConicConstraints:
        """The intersection of `parts`. A part with fewer variables is padded with zero columns."""
        from scipy.sparse import vstack

        variable_count = max(part.variable_count for part in parts)
        padded = [
            part.matrix @ build_identity_rows(variable_count, part.variable_count) for part in parts
        ]
        return cls(
            vstack(padded, format="csc"),
            np.concatenate([part.rhs for part in parts]),
            [block for part in parts for block in part.blocks],
        )

    @property
    def variable_count(self) -> int:
        """The length of w."""
        return self.matrix.shape[1]

    def rescale_variables(self, origin: Floats, scale: float) -> ConicConstraints:
        """The constraints on (x − origin)/scale, which make the solver's tolerances relative."""
        shift = self.matrix[:, : len(origin)] @ origin
        return replace(self, rhs=(self.rhs - shift) / scale)

    def solve_program(
        self, gradient: Floats, hessian: sparray | None = None, tolerance: float = 1e-9
    ) -> Floats:
        """The feasible w that minimises gradient·w + wᵀ hessian w / 2.

        Args:
            gradient: The linear term, which is padded with zeros.
            hessian: The optional quadratic term, which is padded with zeros.
            tolerance: The target for the duality gap and the residuals. A solver that stalls above
                `TOLERANCE_FACTOR` times this is restarted with shorter steps.

        Raises:
            ValueError: If the program is infeasible or unbounded, or every attempt stalls.
        """
        import clarabel
        from scipy.sparse import csc_array, triu

        cone_types = {
            "zero": clarabel.ZeroConeT,
            "nonnegative": clarabel.NonnegativeConeT,
            "second-order": clarabel.SecondOrderConeT,
            "exponential": lambda rows: clarabel.ExponentialConeT(),
            "semidefinite": lambda rows: clarabel.PSDTriangleConeT(int((2 * rows) ** 0.5)),
        }
        cones = [cone_types[kind](row_count) for kind, row_count in self.blocks]
        quadratic = csc_array((1, 1)) if hessian is None else triu(hessian, format="csc")
        quadratic.resize(self.variable_count, self.variable_count)
        linear = np.zeros(self.variable_count)
        linear[: len(gradient)] = gradient
        settings = clarabel.DefaultSettings()
        settings.verbose, settings.max_threads = False, 1
        # These define the status AlmostSolved. Their defaults are up to 1e-4, whatever the target.
        max_error = TOLERANCE_FACTOR * tolerance
        settings.reduced_tol_gap_abs = settings.reduced_tol_gap_rel = max_error
        settings.reduced_tol_feas = max_error
        for factor, step_fraction in _ATTEMPTS:
            settings.max_step_fraction = step_fraction
            settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = factor * tolerance
            solution = clarabel.DefaultSolver(
                quadratic, linear, self.matrix, self.rhs, cones, settings
            ).solve()
            status = str(solution.status).removeprefix("Almost")
            if status == "Solved":
                return np.array(solution.x)
            if status in _INFEASIBLE_SETS:
                raise ValueError(
                    "the constraints must define a non-empty bounded set; "
                    f"got {_INFEASIBLE_SETS[status]}"
                )
        raise ValueError(
            f"the conic solver must reach a duality gap and residuals of {max_error:g}; got status "
            f"{status}, gap {abs(solution.obj_val - solution.obj_val_dual):.2g} and residual "
            f"{max(solution.r_prim, solution.r_dual):.2g}"
        )


def build_identity_rows(size: int, row_count: int | None = None, offset: int = 0) -> sparray:
    """`row_count` rows (by default all) of the sparse identity of order `size`, from `offset`."""
    from scipy.sparse import eye_array

    return eye_array(size if row_count is None else row_count, size, k=offset, format="csr")
