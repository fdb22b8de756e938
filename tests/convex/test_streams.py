import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import logsumexp

from regretlab import convex
from regretlab.convex import Absolute, Custom, LeastSquares, Linear, Logistic, best_path, run
from regretlab.reports.convex import plot_runs
from regretlab.reports.style import create_figure

RNG = np.random.default_rng(0)
ROUNDS, NODES = 12, 2
A, Y = RNG.normal(size=(ROUNDS, NODES, 2)), RNG.normal(size=(ROUNDS, NODES))
CLASSES = RNG.integers(3, size=(ROUNDS, NODES))


def create_custom_losses(value, derivative):
    return Custom(
        lambda x, t, i: value(A[t, i] @ x - Y[t, i]),
        lambda x, t, i: derivative(A[t, i] @ x - Y[t, i]) * A[t, i],
        ROUNDS,
    )


L1_BALL = convex.L1Ball(0.7, centre=[0.1, 0.2])
# The optimal losses for path lengths 0 and 1.3 were computed with CVXPY 1.10.
CASES = {
    "linear": (Linear(A), L1_BALL, -3.8279414, -7.8521671),
    "squares": (LeastSquares(A, Y), L1_BALL, 13.0228161, 10.0085281),
    "absolute": (Absolute(A, Y), L1_BALL, 20.1301034, 17.5507862),
    "custom nonsmooth": (create_custom_losses(abs, np.sign), L1_BALL, 20.1301034, 17.5507862),
    "custom smooth": (create_custom_losses(np.exp, np.exp), L1_BALL, 32.5989553, 26.9607041),
    "logistic": (Logistic(A, CLASSES), convex.NuclearBall(1.5, (3, 2)), 23.1892529, 21.041392),
}


@pytest.mark.parametrize("length", [0, 1.3])
@pytest.mark.parametrize("name", CASES)
def test_comparators_are_feasible_and_match_reference_optima(name, length):
    losses, domain, static_optimum, dynamic_optimum = CASES[name]
    expected = dynamic_optimum if length else static_optimum
    comparator = best_path(domain, losses, length, NODES)
    assert comparator.loss == pytest.approx(expected, abs=1e-4)
    assert comparator.loss - comparator.error <= expected + 1e-6
    assert comparator.error < 1e-3
    assert_allclose(domain.project(comparator.points), comparator.points, atol=1e-6)
    if length:
        steps = np.diff(comparator.points.reshape(ROUNDS, -1), axis=0)
        assert np.linalg.norm(steps, axis=1).sum() <= length + 1e-6


@pytest.mark.parametrize("block", [None, 1])
def test_worked_example_of_the_best_path(block):
    losses = Linear([1, 1, 1, -1, -1, -1])
    optima = [
        best_path(convex.Box(-1, 1), losses, length, block=block).loss for length in (0, 1, 2)
    ]
    assert optima == pytest.approx([0, -3, -6], abs=1e-7)


@given(st.integers(0, 999), st.floats(0.01, 30), st.booleans())
def test_the_interval_recursion_equals_the_conic_program(seed, length, simplex):
    domain = convex.Simplex(2) if simplex else convex.Box(2, 5)
    losses = Linear(np.random.default_rng(seed).normal(size=(30, domain.size)))
    conic = best_path(domain, losses, length, block=1).loss
    assert best_path(domain, losses, length).loss == pytest.approx(conic, abs=1e-5)


@given(st.integers(0, 999), st.floats(0.01, 5), st.integers(2, 50))
def test_blocked_path_is_within_its_error_bound(seed, length, block):
    losses = Linear(np.random.default_rng(seed).normal(size=(10, 3)).repeat(4, axis=0))
    exact, blocked = (best_path(convex.Simplex(3), losses, length, block=b) for b in (None, block))
    assert (exact.approximate, blocked.approximate) == (False, True)
    assert blocked.loss - blocked.error <= exact.loss <= blocked.loss + 1e-6


def test_path_above_the_variable_limit_is_approximate_unless_losses_repeat(monkeypatch):
    monkeypatch.setattr(convex.comparators, "_MAX_PATH_VARIABLES", 30)
    phases = best_path(convex.Simplex(3), Linear(-np.eye(3).repeat(1000, axis=0)), 3)
    assert (phases.loss, phases.approximate) == (pytest.approx(-3000), False)
    learner = convex.GreedyProjection(convex.Simplex(3))
    result = run(learner, Linear(np.random.default_rng(0).random((50, 3))), path_length=1)
    assert result.approximate
    assert result.regret_error[-1] > 0


@pytest.mark.parametrize(
    ("kind", "convert", "nodes"),
    [
        (LeastSquares, np.asarray, 3),
        (LeastSquares, np.asarray, 40),  # above 32 nodes it uses the second-order expansion
        (LeastSquares, sparse.csr_matrix, 40),
        (Absolute, sparse.coo_array, 3),
        (Logistic, np.asarray, 3),
        (Logistic, sparse.csr_matrix, 3),
    ],
)
def test_node_loss_is_the_network_loss_at_that_nodes_decision(kind, convert, nodes):
    rng = np.random.default_rng(1)
    features, targets = rng.normal(size=(3, nodes, 2, 4)), rng.integers(3, size=(3, nodes, 2))
    domain = convex.Ball(1, dim=(3, 4) if kind is Logistic else 4)

    def compute_loss(x, a, y):
        if kind is Logistic:
            return np.mean(logsumexp(a @ x.T, axis=-1) - (a * x[y]).sum(axis=-1), axis=-1).sum()
        residual = np.abs(a @ x - y)
        return np.mean(residual if kind is Absolute else residual**2 / 2, axis=-1).sum()

    def estimate_gradient(x, a, y):
        perturbations = 1e-6 * np.eye(x.size).reshape(-1, *x.shape)
        return (
            np.reshape(
                [compute_loss(x + e, a, y) - compute_loss(x - e, a, y) for e in perturbations],
                x.shape,
            )
            / 2e-6
        )

    start = rng.normal(size=domain.shape) / 10
    learner, reference = (
        convex.DOGD(domain, "ring", nodes, eta=0.3, start=start) for _ in range(2)
    )
    expected = np.zeros(nodes)
    for a, y in zip(features, targets, strict=True):
        expected += [compute_loss(x, a, y) for x in reference.x]
        reference.update(
            [estimate_gradient(*record) for record in zip(reference.x, a, y, strict=True)]
        )
    losses = kind(convert(features.reshape(-1, 4)), targets)
    result = run(learner, losses, checkpoints=1)
    assert_allclose(result.loss[:, -1], expected, rtol=1e-6)
    assert_allclose(result.regret, result.loss - convex.best_point(domain, losses, nodes).loss)
    assert result.messages.tolist() == [3 * 2 * nodes]


def test_single_node_custom_loss_has_no_node_argument():
    losses = Custom(lambda x, t: (x[0] - t % 2) ** 2, lambda x, t: 2 * (x - t % 2), rounds=4)
    result = run(convex.GreedyProjection(convex.Box(-1, 1), eta=0.5, decay=0), losses)
    assert (result.loss[-1], result.regret[-1]) == pytest.approx((3, 2))


@pytest.mark.parametrize(
    ("create_losses", "message"),
    [
        (lambda: Linear([]), r"rounds on axis 0; got shape \(0,\)"),
        (lambda: Linear(np.ones((5, 2))), r"shape \(5, 3, 2\)"),
        (lambda: LeastSquares(np.ones((5, 2)), np.ones(4)), "one row for each target"),
        (lambda: LeastSquares(np.ones((5, 2)), np.ones(5)), r"shape \(5, 3\)"),
        (
            lambda: Absolute(np.ones((5, 3, 4)), np.ones((5, 3))),
            "features must have 2 columns.*; got 4",
        ),
        (
            lambda: Logistic(np.ones((5, 3, 2)), np.ones((5, 3))),
            r"domain must have shape \(classes, 2\)",
        ),
        (lambda: Custom(lambda *_: 0, lambda x, t, i: x / (i != 2), 5), "round 1, node 2"),
        (lambda: Custom(lambda *_: np.nan, lambda x, t, i: x, 5), "round 1, node 0: value"),
        (lambda: np.ones((5, 3, 2)), "must be Linear"),
    ],
)
def test_invalid_losses_are_rejected(create_losses, message):
    with pytest.raises(ValueError, match=message), np.errstate(all="ignore"):
        run(convex.DOGD(convex.Ball(1, dim=2), "ring", 3), create_losses())


def test_plot_shows_maximum_regret_and_the_bound():
    result = run(convex.DODA(L1_BALL, "ring", NODES), Linear(A))
    regret, bound = plot_runs({"doda": result}, create_figure()[1]).lines[:2]
    assert_allclose(regret.get_ydata(), result.regret.max(axis=0))
    assert_allclose(bound.get_ydata(), result.bound, equal_nan=False)
