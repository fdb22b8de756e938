"""Limits the memory of the agent copies that are alive in this process."""

import gc
import threading
import weakref
from collections import Counter
from typing import Any

from regretlab.agents.base import AgentError
from regretlab.core.checks import MAX_MEMORY_BYTES

_MIN_TRACKED_BYTES = 2**16
_COLLECTION_INTERVAL_BYTES = 2**28


class CopyMemory:
    """The bytes in live copies.

    Copied globals are part of reference cycles, and the garbage collector counts objects rather
    than bytes. So a collection is forced after every 256 MiB that are copied.
    """

    def __init__(self) -> None:
        self.live_bytes = self._bytes_since_collection = 0
        self._lock = threading.RLock()

    def reserve_bytes(self, size: int) -> None:
        """Free unreachable copies, if a collection is due, before `size` bytes are allocated."""
        if self._bytes_since_collection > _COLLECTION_INTERVAL_BYTES:
            gc.collect()
            self._bytes_since_collection = 0
        self._bytes_since_collection += size

    def register_copy(self, copy: Any, sizes: Counter[str]) -> None:
        """Count `copy` until it is freed. `sizes` has the bytes under each variable's name."""
        size = sizes.total()
        if size < _MIN_TRACKED_BYTES:
            return
        with self._lock:
            if self.live_bytes + size > MAX_MEMORY_BYTES:
                gc.collect()
            check_copy_size(sizes, self.live_bytes + size)
            if type(copy).__weakrefoffset__:
                self.live_bytes += size
                weakref.finalize(copy, self._release_bytes, size)

    def _release_bytes(self, size: int) -> None:
        with self._lock:
            self.live_bytes -= size


def check_copy_size(sizes: Counter[str], total_bytes: int) -> None:
    """Raise an error that names the largest of `sizes` if `total_bytes` exceeds the limit."""
    if total_bytes > MAX_MEMORY_BYTES:
        ((name, size),) = sizes.most_common(1)
        raise AgentError(
            f"each run has its own copy of the agent's state, and the copies would take "
            f"{total_bytes / 2**30:,.1f} GiB, past the limit of {MAX_MEMORY_BYTES / 2**30:g} GiB. "
            f"The largest object is {name}, with {size / 2**20:,.0f} MiB per copy. If the agent "
            "only reads it, wrap it in regretlab.mark_shared(...); otherwise lower runs"
        )


COPY_MEMORY = CopyMemory()
