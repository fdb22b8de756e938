"""Keeps torch tensors and NumPy arrays on one block of memory together in a copy or a pickle.

`torch.from_numpy`, `Tensor.numpy` and `Parameter.detach` all create such pairs.
"""

import sys
from typing import Any

import numpy as np

from regretlab.core.modules import get_imported_classes
from regretlab.engine.python_agents.isolation.array_views import create_view


class MemoryOwners:
    """The first tensor or array that was seen at each address."""

    def __init__(self) -> None:
        self._owner_by_address: dict[int, Any] = {}

    def find_owner(self, value: Any) -> Any:
        """Return another object that holds the memory of `value`, or else None."""
        tensor_type = get_imported_classes("torch", "Tensor")
        if not tensor_type:
            return None
        if isinstance(value, np.ndarray) and isinstance(value.base, tensor_type):
            return value.base
        address, size = _get_extent(value)
        owner = self._owner_by_address.setdefault(address, value) if size else value
        return owner if owner is not value and _get_extent(owner)[1] >= size else None


def get_layout(value: Any, owner: Any) -> tuple[Any, ...]:
    """Return the arguments of `attach_array` or `attach_tensor` that follow the owner."""
    if isinstance(value, np.ndarray):
        offset = value.ctypes.data - _get_extent(owner)[0]
        return value.shape, value.dtype, offset, value.strides
    return value.storage_offset(), tuple(value.shape), value.stride()


def attach_array(owner: Any, *layout: Any) -> np.ndarray:
    """Return an array on the memory of `owner`."""
    if not isinstance(owner, np.ndarray):
        torch = sys.modules["torch"]
        owner = torch.empty(0, dtype=torch.uint8).set_(owner.untyped_storage()).numpy()
    return create_view(owner, *layout)


def attach_tensor(tensor: Any, owner: Any, *layout: Any) -> Any:
    """Move `tensor` onto the memory of `owner`, and return it."""
    torch = sys.modules["torch"]
    storage = (
        torch.from_numpy(owner) if isinstance(owner, np.ndarray) else owner
    ).untyped_storage()
    tensor.data = torch.empty(0, dtype=tensor.dtype).set_(storage, *layout)
    return tensor


def _get_extent(value: Any) -> tuple[int, int]:
    """Return the address and bytes of a contiguous array or a dense CPU tensor's storage, or 0s."""
    if isinstance(value, np.ndarray):
        is_block = value.flags.forc and value.flags.writeable and value.dtype.kind in "biufc"
        return (value.ctypes.data, value.nbytes) if is_block else (0, 0)
    if not value.is_cpu or value.layout is not sys.modules["torch"].strided or value.is_quantized:
        return 0, 0
    return value.untyped_storage().data_ptr(), value.untyped_storage().nbytes()
