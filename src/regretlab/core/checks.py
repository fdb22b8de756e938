"""Argument validation. Invalid input raises a `ValueError` that names the parameter and value."""

import difflib
import importlib
import math
import reprlib
from collections.abc import Iterable
from numbers import Integral, Real
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Ints = NDArray[np.int64]

MAX_ROUNDS = 10**12
MAX_RUNS = 10**6
MAX_NODES = 10**5
MAX_FILE_BYTES = 2**29
MAX_PAYOFFS = 5 * 10**7
MAX_MEMORY_BYTES = 2**32


def validate_integer(name: str, value: Any, minimum: int = 1, maximum: float = math.inf) -> int:
    """Return `value` as an int in [minimum, maximum]. An integral float such as 1e6 is accepted."""
    is_integral = isinstance(value, (int, Integral)) or (
        isinstance(value, float | np.floating) and value.is_integer()
    )
    if isinstance(value, bool) or not is_integral:
        raise ValueError(f"{name} must be a whole number, not {value!r}")
    if value < minimum:
        raise ValueError(f"{name} must be at least {minimum:,}, not {int(value):,}")
    if value > maximum:
        raise ValueError(f"{name} is {int(value):,}, past the limit of {maximum:,}")
    return int(value)


def validate_float(
    name: str, value: Any, minimum: float = -math.inf, maximum: float = math.inf
) -> float:
    """Return `value` as a finite float in [minimum, maximum]."""
    value = value.item() if isinstance(value, np.generic) else value
    is_real = isinstance(value, (float, int, Real)) and not isinstance(value, bool)
    if not is_real or not abs(value) < 1e308:
        raise ValueError(f"{name} must be a finite number, not {value!r}")
    if not minimum <= float(value) <= maximum:
        bounds = "at least {:g}" if maximum == math.inf else "from {:g} to {:g}"
        raise ValueError(f"{name} must be {bounds.format(minimum, maximum)}, not {value!r}")
    return float(value)


def validate_positive(name: str, value: Any, maximum: float = math.inf) -> float:
    """Return `value` as a finite float in (0, maximum]."""
    if validate_float(name, value) <= 0:
        raise ValueError(f"{name} must be positive, not {value!r}")
    return validate_float(name, value, 0, maximum)


def validate_bool(name: str, value: object) -> bool:
    """Return `value` as a bool. The integers 1 and 0 are accepted."""
    if not isinstance(value, int | np.bool_) or value not in (0, 1):
        raise ValueError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def validate_finite_array(name: str, values: Any) -> Floats:
    """Return a C-contiguous float copy of `values`, which must all be finite."""
    try:
        if np.iscomplexobj(values):
            raise TypeError("complex")
        array = np.array(values, dtype=np.float64, order="C")
    except TypeError, ValueError, OverflowError:
        raise ValueError(
            f"{name} must be real numbers, in rows of equal length, not {reprlib.repr(values)}"
        ) from None
    if not np.isfinite(array).all():
        index = np.argwhere(~np.isfinite(array))[0].tolist()
        raise ValueError(f"{name} must be finite, but entry {index} is {array[*index]}")
    return array


def validate_probabilities(name: str, values: Any, size: int | None = None) -> Floats:
    """Return `values` as a normalized probability vector, of length `size` unless that is None."""
    x = validate_finite_array(name, values)
    if x.ndim != 1 or len(x) != (size or len(x)):
        form = f"{size} probabilities, one for each action" if size else "a list of probabilities"
        raise ValueError(f"{name} must be {form}, not {x.tolist()!r:.80}")
    entries = x.tolist()  # for a few entries, the built-ins are faster than NumPy's reductions
    if abs(sum(entries) - 1) > 1e-6 or min(entries) < -1e-9:
        raise ValueError(f"{name} must be non-negative and sum to 1, not {entries!r:.80}")
    x = np.maximum(x, 0)
    return x / x.sum()


def make_choice_error(name: str, value: object, choices: Iterable[str]) -> ValueError:
    """Return the error for a `value` that is not in `choices`. It suggests the closest match."""
    choices = list(choices)
    by_lowercase = {option.lower(): option for option in choices}
    if matches := difflib.get_close_matches(str(value).lower(), by_lowercase, n=1):
        return ValueError(f"unknown {name} {value!r}; did you mean {by_lowercase[matches[0]]!r}?")
    return ValueError(f"unknown {name} {value!r}; choose from: {', '.join(choices) or 'none'}")


def validate_choice(name: str, value: object, choices: Iterable[str]) -> str:
    """Return `value`, which must be in `choices`."""
    choices = list(choices)
    if not isinstance(value, str) or value not in choices:
        raise make_choice_error(name, value, choices)
    return value


def check_memory_limit(description: str, byte_count: float, advice: str) -> None:
    """Reject an allocation of more than `MAX_MEMORY_BYTES`. Call it before allocating."""
    if byte_count > MAX_MEMORY_BYTES:
        raise ValueError(
            f"{description} would take {byte_count / 2**30:,.1f} GiB, past the limit of "
            f"{MAX_MEMORY_BYTES // 2**30} GiB; {advice}"
        )


def import_optional(module: str, extra: str) -> ModuleType:
    """Import an optional dependency. If it is missing, the error gives the install command."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(
            f'this needs {module}; in the regretlab checkout, run: pip install ".[{extra}]"'
        ) from error
