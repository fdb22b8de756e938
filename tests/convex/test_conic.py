import clarabel
import numpy as np
import pytest

from regretlab import convex
from regretlab.convex.conic import ConicConstraints


@pytest.mark.parametrize(("seed", "scale"), [(4, 30), (35, 10), (47, 10)])
def test_projection_is_accurate_where_the_first_solve_stalls(seed, scale):
    """Clarabel's default AlmostSolved accepts Frank-Wolfe gaps of 5e-6 to 2e-5 for these points."""
    junctions = list(np.ndindex(5, 5))
    edges = [((i, j), v) for i, j in junctions for v in ((i + 1, j), (i, j + 1)) if max(v) < 5]
    flows = convex.Flows(edges, (0, 0), (4, 4))
    y = -scale * np.random.default_rng(seed).uniform(1, 2, len(edges))
    x = flows.project(y)
    assert (x - y) @ (x - flows.linear_minimizer(x - y)) < 1e-8


def test_logistic_path_is_solved_where_the_first_solve_stalls():
    rng = np.random.default_rng(2)
    losses = convex.Logistic(rng.normal(size=(8, 2)), rng.integers(3, size=8))
    assert convex.best_path(convex.NuclearBall(1.5, (3, 2)), losses, 1).error < 1e-4


def test_almost_solved_is_accepted_only_near_the_requested_tolerance(monkeypatch):
    create_solver, statuses = clarabel.DefaultSolver, []

    def create_truncated_solver(*arguments):
        arguments[-1].max_iter = 4
        statuses.append(str(create_solver(*arguments).solve().status))
        return create_solver(*arguments)

    monkeypatch.setattr(clarabel, "DefaultSolver", create_truncated_solver)
    interval = ConicConstraints.from_blocks(
        ("nonnegative", np.array([[1.0], [-1.0]]), np.array([2.0, -1.0]))
    )
    assert interval.solve_program(np.ones(1), tolerance=1e-7) == pytest.approx([1], abs=1e-5)
    assert statuses == ["AlmostSolved"]
    with pytest.raises(ValueError, match="residuals of 1e-10; got status MaxIterations"):
        interval.solve_program(np.ones(1), tolerance=1e-12)
