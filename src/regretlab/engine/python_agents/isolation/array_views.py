"""Recreates a NumPy view on a copy of its base, so that the two still share memory."""

from typing import Any

import numpy as np


def get_base(array: np.ndarray) -> np.ndarray | None:
    """Return the array that `array` is a view of, if that is one contiguous block of numbers."""
    base = array.base
    is_block = type(base) is np.ndarray and base.flags.forc and not base.dtype.hasobject
    return base if is_block else None


def get_view_layout(view: np.ndarray, base: np.ndarray) -> tuple[Any, ...]:
    """Return the arguments of `create_view` that follow the base."""
    return view.shape, view.dtype, view.ctypes.data - base.ctypes.data, view.strides


def create_view(base: np.ndarray, shape: Any, dtype: Any, offset: int, strides: Any) -> np.ndarray:
    return np.ndarray(shape, dtype, base.ravel("K"), offset, strides)
