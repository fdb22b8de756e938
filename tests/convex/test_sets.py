import itertools
from collections.abc import Callable
from typing import NamedTuple

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import linprog

from regretlab.convex import Ball, Box, FeasibleSet, Flows, L1Ball, NuclearBall, Polytope, Simplex

CENTRE = np.array([1.0, -2.0, 30.0])
NORMALS = np.vstack([np.eye(3), -np.eye(3), [[1, 2, 3], [-2, 1, 0.5]]])
RHS = np.array([1, 2, 3, 1, 0, 2, 4, 1.5])
EDGES = [(0, 1), (0, 2), (1, 2), (1, 3), (2, 3), (2, 3), (1, 4), (5, 2)]


class ReferenceSet(NamedTuple):
    """A set, with independent formulas for its constraint violation and for min <g, v>."""

    domain: FeasibleSet
    compute_violation: Callable
    compute_minimum: Callable


def create_polyhedron_reference(domain, A, b):
    return ReferenceSet(
        domain, lambda x: (A @ x - b).max(), lambda g: linprog(g, A, b, bounds=(None, None)).fun
    )


def create_standard_form_reference(domain, A, b):
    """The reference for A x = b, x ≥ 0."""
    rows = np.vstack([A, np.negative(A), -np.eye(domain.size)])
    return create_polyhedron_reference(domain, rows, np.r_[b, np.negative(b), [0] * domain.size])


def create_ball_reference(domain, centre, norm, dual_norm):
    """The reference for a ball of radius 2."""
    return ReferenceSet(
        domain,
        lambda x: np.linalg.norm(x - centre, norm) - 2,
        lambda g: np.sum(g * centre) - 2 * np.linalg.norm(g, dual_norm),
    )


INCIDENCE = [[(u == node) - (v == node) for u, v in EDGES] for node in range(6)]
SETS = {
    "simplex": lambda: create_standard_form_reference(Simplex(4), [[1] * 4], [1]),
    "box": lambda: create_polyhedron_reference(
        Box([-1, 0, 2], [1, 0, 5]), NORMALS[:6], [1, 0, 5, 1, 0, -2]
    ),
    "ball": lambda: create_ball_reference(Ball(2, centre=CENTRE), CENTRE, 2, 2),
    "l1": lambda: create_ball_reference(L1Ball(2, centre=CENTRE), CENTRE, 1, np.inf),
    "wide": lambda: create_ball_reference(NuclearBall(2, (2, 3)), 0, "nuc", 2),
    "tall": lambda: create_ball_reference(NuclearBall(2, (4, 3)), 0, "nuc", 2),
    "polytope": lambda: create_polyhedron_reference(Polytope(NORMALS, RHS), NORMALS, RHS),
    "flows": lambda: create_standard_form_reference(
        Flows(EDGES, 0, 3), INCIDENCE, [1, 0, 0, -1, 0, 0]
    ),
}


@pytest.fixture(params=SETS, scope="module")
def case(request):
    return SETS[request.param]()


def test_oracles_satisfy_the_optimality_conditions(case):
    """x is the projection of y if and only if x is feasible and minimises <x − y, ·>."""
    domain = case.domain
    noise = np.random.default_rng(0).normal(size=(4, *domain.shape))
    ys = domain.centre + (noise.T * [0.1, 0.1, 3, 3]).T
    for y, x, vertex in zip(ys, domain.project(ys), domain.linear_minimizer(ys), strict=True):
        assert case.compute_violation(x) <= 1e-8
        assert np.sum((x - y) * x) == pytest.approx(case.compute_minimum(x - y), abs=1e-6)
        assert case.compute_violation(vertex) <= 1e-8
        assert np.sum(y * vertex) == pytest.approx(case.compute_minimum(y), abs=1e-7)


@given(seed=st.integers(0, 999), power=st.integers(-12, 12))
def test_projection_is_optimal_at_any_distance(case, seed, power):
    domain, size = case.domain, 10.0**power
    y = domain.centre + size * np.random.default_rng(seed).normal(size=domain.shape)
    x = domain.project(y)
    assert_allclose(domain.project(x), x, atol=2e-6)
    vertex = domain.linear_minimizer(x - y)
    assert np.sum((x - y) * (x - vertex)) <= 1e-5 * max(size, 1)
    assert_allclose(domain.project(vertex), vertex, atol=2e-6)


def test_diameter_equals_the_maximum_distance_between_vertices(case):
    domain = case.domain
    gradients = np.random.default_rng(0).normal(size=(150, *domain.shape))
    points = domain.linear_minimizer(np.concatenate([gradients, -gradients])).reshape(300, -1)
    max_distance = np.linalg.norm(points[:, None] - points, axis=2).max()
    assert max_distance == pytest.approx(domain.diameter, rel=1e-6)


def test_conic_form_has_the_same_linear_minimum(case):
    domain = case.domain
    g = np.random.default_rng(1).normal(size=domain.shape)
    solution = domain.cones().solve_program(g.ravel())[: domain.size]
    assert g.ravel() @ solution == pytest.approx(np.sum(g * domain.linear_minimizer(g)), abs=1e-6)


def test_a_zero_gradient_gives_a_point_of_the_set(case):
    vertex = case.domain.linear_minimizer(np.zeros(case.domain.shape))
    assert_allclose(case.domain.project(vertex), vertex, atol=1e-6)


@given(st.integers(0, 999))
def test_flows_match_path_enumeration(seed):
    rng = np.random.default_rng(seed)
    edges = [e for e in itertools.combinations(range(7), 2) if rng.random() < 0.5 or e == (0, 6)]
    graph = nx.DiGraph(edges)
    flows = Flows(graph, 0, 6)
    routes = nx.all_simple_edge_paths(graph, 0, 6)
    paths = np.array([[edge in route for edge in flows.edges] for route in routes], float)
    costs = rng.normal(size=len(edges))
    assert costs @ flows.linear_minimizer(costs) == pytest.approx((paths @ costs).min())
    assert flows.diameter == pytest.approx(np.linalg.norm(paths[:, None] - paths, axis=2).max())


def test_large_flow_graph_reports_an_upper_bound_on_the_diameter():
    assert Flows([*itertools.pairwise(range(2100)), (0, 2099)], 0, 2099).diameter ** 2 >= 2100


@pytest.mark.parametrize(("size", "shift"), [(1e-9, 0), (1e9, 0), (1, 1e6)])
def test_polytope_is_accurate_at_extreme_scales_and_offsets(size, shift):
    triangle = Polytope([[-1, 0], [0, -1], [1, 1]], [-shift, -shift, size + 2 * shift])
    assert triangle.diameter == pytest.approx(size * 2**0.5, rel=1e-6)
    assert_allclose(triangle.project(np.full(2, shift + size)) - shift, size / 2, rtol=1e-6)


def test_degenerate_and_high_dimensional_polytopes_have_correct_diameters():
    segment = Polytope([[1, 1], [-1, -1], [-1, 0], [0, -1]], [1, -1, 0, 0])
    assert segment.diameter == pytest.approx(2**0.5)
    assert_allclose(segment.project([1, 0.5]), [0.75, 0.25], atol=1e-7)
    cube = Polytope(np.vstack([np.eye(16), -np.eye(16)]), np.ones(32))
    assert cube.diameter == pytest.approx(8)


def test_power_iteration_is_feasible_and_near_optimal():
    g = np.random.default_rng(0).normal(size=(64, 48))
    vertex = NuclearBall(3, g.shape, power_steps=5).linear_minimizer(g)
    assert np.linalg.norm(vertex, "nuc") == pytest.approx(3)
    assert -np.sum(g * vertex) >= 0.88 * 3 * np.linalg.norm(g, 2)


def test_nuclear_projection_uses_svd_if_the_eigensolver_fails(monkeypatch):
    def raise_linalg_error(matrix):
        raise np.linalg.LinAlgError

    monkeypatch.setattr(np.linalg, "eigh", raise_linalg_error)
    assert_allclose(NuclearBall(1, (2, 2)).project([[3, 0], [0, 2.5]]), [[0.75, 0], [0, 0.25]])


@pytest.mark.parametrize(
    ("create", "message"),
    [
        (lambda: Simplex(0), "at least 1"),
        (lambda: Simplex(10**12), "GiB"),
        (lambda: Box(1, 0, dim=2), "low must be at most high; got 1.0 > 0.0 in coordinate 0"),
        (lambda: Box([0, 0], [1, 1, 1]), "shape"),
        (lambda: Box(0, np.inf), "finite"),
        (lambda: Ball(-1, dim=2), "positive"),
        (lambda: Ball(1), "Ball requires dim or centre"),
        (lambda: NuclearBall(1, 3), "rows, columns"),
        (lambda: Polytope([[1, 0]], [1]), "got an unbounded set"),
        (lambda: Polytope([[1], [-1]], [0, -1]), "got an empty set"),
        (lambda: Flows([(0, 1), (1, 0)], 0, 1), "acyclic"),
        (lambda: Flows([(0, 1)], 1, 0), "no path"),
        (lambda: Flows(nx.path_graph(3), 0, 2), "directed"),
        (lambda: Simplex(3).project([1, 2]), "shape"),
        (lambda: Simplex(2).linear_minimizer([1, np.nan]), "finite"),
    ],
)
def test_invalid_arguments_are_rejected(create, message):
    with pytest.raises(ValueError, match=message):
        create()
