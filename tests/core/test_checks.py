from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from regretlab.core import checks

pytestmark = pytest.mark.filterwarnings("error")
scalars = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.just(10**400)
    | st.floats()
    | st.floats(width=32).map(np.float32)
    | st.complex_numbers()
    | st.fractions()
    | st.text(max_size=2)
)


@settings(max_examples=300)
@given(st.recursive(scalars, lambda inner: st.lists(inner, max_size=3), max_leaves=4))
def test_any_value_is_converted_or_raises_value_error(value):
    with suppress(ValueError):
        integer = checks.validate_integer("n", value, 1, 99)
        assert type(integer) is int and 1 <= integer == value <= 99
    with suppress(ValueError):
        assert 0 < checks.validate_positive("x", value) < np.inf
    with suppress(ValueError):
        assert np.isfinite(checks.validate_finite_array("x", value)).all()
    with suppress(ValueError):
        x = checks.validate_probabilities("x", value)
        assert x.min() >= 0 and x.sum() == pytest.approx(1, abs=1e-15)


def test_numpy_scalars_are_accepted():
    assert [checks.validate_integer("n", n) for n in (1e6, np.int8(3), np.float32(4))] == [
        10**6,
        3,
        4,
    ]
    assert checks.validate_float("x", np.float32(0.5)) == 0.5


def test_arrays_are_copied():
    original = np.ones(2)
    checks.validate_finite_array("x", original)[0] = 5
    assert original[0] == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: checks.validate_integer("runs", True), "runs must be a whole number"),
        (lambda: checks.validate_integer("runs", 0), "at least 1"),
        (lambda: checks.validate_integer("runs", 10**12, maximum=10**6), "limit of 1,000,000"),
        (lambda: checks.validate_float("eta", np.nan), "finite"),
        (lambda: checks.validate_float("alpha", -1, minimum=0), "alpha must be at least 0, not -1"),
        (lambda: checks.validate_float("decay", 2, 0, 1), "from 0 to 1"),
        (lambda: checks.validate_positive("eta", 0), "positive"),
        (lambda: checks.validate_finite_array("A", [[0, np.inf]]), r"entry \[0, 1\] is inf"),
        (lambda: checks.validate_finite_array("A", [1j]), r"A must be real numbers.*not \[1j\]"),
        (
            lambda: checks.validate_finite_array("A", [[1], [2, 3]]),
            r"equal length, not \[\[1\], \[2, 3\]\]",
        ),
        (lambda: checks.validate_probabilities("start", [0.5, 0.5], 3), "3 probabilities"),
        (lambda: checks.validate_probabilities("start", [1.5, -0.5]), "non-negative"),
        (lambda: checks.validate_probabilities("start", [1e308, 1e308]), "sum to 1"),
        (lambda: checks.validate_probabilities("start", []), "sum to 1"),
        (lambda: checks.validate_choice("graph", "Rign", ["ring", "star"]), "did you mean 'ring'"),
        (lambda: checks.validate_choice("action", "c", ["C", "D"]), "did you mean 'C'"),
        (lambda: checks.validate_choice("graph", 7, ["ring", "star"]), "choose from: ring, star"),
        (lambda: checks.check_memory_limit("the history", 2**40, "keep less"), "GiB; keep less"),
    ],
)
def test_error_messages_state_the_requirement(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_missing_extra_reports_its_install_command():
    with pytest.raises(ImportError, match=r"pip install \"\.\[plots\]\""):
        checks.import_optional("no_such_module", "plots")
