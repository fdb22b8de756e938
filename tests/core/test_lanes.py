import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from plain_match import project_onto_simplex
from scipy import stats

from regretlab.convex.rules import project_simplex
from regretlab.core import lanes
from regretlab.core.compiler.struct_type import compile_entry_point
from regretlab.core.jit import kernel
from regretlab.core.lanes import bump, exp, normal, take, take_four, uniform, where
from regretlab.core.struct import (
    PerRun,
    StructArray,
    StructTemplate,
    allocate_aligned_zeros,
    make_zero_field,
)


@kernel
def apply_all_operations(blocks, counter):
    for block in range(len(blocks)):
        s = blocks[block, 0]
        s.out[0] = uniform(s.key, counter)
        s.out[1] = normal(s.key, counter)
        s.out[2] = exp(-20 * s.key) + math.sqrt(s.key) - lanes.log(s.key) / 3
        s.out[3] = where((s.key < 0.3) | (s.key >= 0.8), max(s.key, 0.1), -abs(s.key - 1))
        s.out[4] = take(s.table, lanes.floor(s.key * 3), 1) + take(s.y, s.key * 2, 0)
        bump(s.counts, s.key * 3, s.key)
        project_simplex(s.x, s.y)


def evaluate_operations(keys, y, width):
    fields = {
        "key": make_zero_field(),
        "out": make_zero_field(5),
        "counts": make_zero_field(3),
        "y": make_zero_field(y.shape[1]),
    }
    template = StructTemplate(fields | {"x": PerRun(np.ones(y.shape[1])), "table": np.arange(4.0)})
    state = StructArray(template, len(keys), width)
    state.write("key", keys)
    state.write("y", y)
    compile_entry_point(apply_all_operations, template.layout, width > 1)(
        state.addresses[:, None].copy(), 7
    )
    return [state.read(name) for name in ("out", "counts", "x")]


@given(st.integers(0, 999), st.integers(2, 30), st.sampled_from([0.01, 1, 1e3, 1e20]))
def test_scalar_and_simd_results_are_bit_identical_and_match_numpy(seed, size, scale):
    rng = np.random.default_rng(seed)
    keys, y = rng.random(21), rng.normal(size=(21, size)) * scale
    out, counts, x = evaluate_operations(keys, y, lanes.SIMD_WIDTH)
    np.testing.assert_equal([out, counts, x], evaluate_operations(keys, y, 1))
    assert out[:, 0].tolist() == [uniform(key, 7) for key in keys]
    np.testing.assert_allclose(out[:, 2], np.exp(-20 * keys) + keys**0.5 - np.log(keys) / 3)
    assert out[:, 3].tolist() == [k - 1 if 0.3 <= k < 0.8 else max(k, 0.1) for k in keys]
    assert out[:, 4].tolist() == [int(3 * k) + 1 + y[i, int(2 * k)] for i, k in enumerate(keys)]
    np.testing.assert_array_equal(counts, np.eye(3)[(keys * 3).astype(int)] * keys[:, None])
    np.testing.assert_allclose(x, [project_onto_simplex(row - row.max()) for row in y], atol=1e-11)


@given(st.floats(-700, 700), st.integers(0, 2**40))
def test_interpreted_and_compiled_results_are_bit_identical(x, counter):
    assert exp.get_interpreted_function()(x) == exp(x)
    assert normal.get_interpreted_function()(x, counter) == normal(x, counter)


@kernel
def gather_four(blocks, shift):
    for block in range(len(blocks)):
        s = blocks[block, 0]
        s.out[0], s.out[1], s.out[2], s.out[3] = take_four(s.table, s.index, shift)


@pytest.mark.parametrize("width", [1, lanes.SIMD_WIDTH])
def test_take_four_indexes_per_run_and_checks_bounds(width):
    table, index = np.arange(30.0) ** 2, np.random.default_rng(0).permutation(25)
    state = StructArray(
        StructTemplate({"index": make_zero_field(), "out": make_zero_field(4), "table": table}),
        25,
        width,
    )
    state.write("index", index)
    gather = compile_entry_point(gather_four, state.template.layout, width > 1)
    gather(state.addresses[:, None].copy(), 2)
    np.testing.assert_equal(state.read("out"), [take_four(table, i, 2) for i in index])
    np.testing.assert_equal(state.read("out"), table[index[:, None] + [2, 3, 4, 5]])
    with pytest.raises(IndexError):
        gather(state.addresses[:, None].copy(), 3)


@pytest.mark.parametrize("actions", [2, 3, 4, 5, 6])
def test_simplex_projection_is_exact_with_ties_for_unrolled_and_larger_sizes(actions):
    y = np.random.default_rng(actions).integers(-6, 6, (200, actions)) / 4
    x = evaluate_operations(np.full(200, 0.5), y, lanes.SIMD_WIDTH)[2]
    np.testing.assert_allclose(x, [project_onto_simplex(row) for row in y], atol=1e-15)


@pytest.mark.parametrize("rows", [0, 3, 2**16, 2**17 + 1])
def test_zeros_are_aligned_and_writable_at_any_size(rows):
    array = allocate_aligned_zeros(rows, 2)
    array += 1
    assert (array.shape, array.sum(), array.ctypes.data % 128) == ((rows, 2), 2 * rows, 0)


def test_uniform_is_splitmix64():
    assert uniform(0.0, 1) == (0xE220A8397B1DCDAF >> 12) / 2**52  # its first output from state 0


def test_uniform_and_normal_pass_a_kolmogorov_smirnov_test():
    assert stats.kstest([uniform(0.3, i) for i in range(20_000)], "uniform").pvalue > 0.01
    assert stats.kstest([normal(0.3, i) for i in range(20_000)], "norm").pvalue > 0.01


def test_exp_matches_libm():
    for x in np.linspace(-600, 709, 5001):
        assert exp(x) == pytest.approx(math.exp(x), rel=1e-15, abs=0)
    assert (exp(0.0), exp(-601.0), exp(-math.inf)) == (1, 0, 0)
