"""A disk cache for built-in kernels, with one file for each distinct input to the compiler.

numba's own cache goes stale when a callee in another file changes, and it fails without a writable
directory.
"""

import contextlib
import hashlib
import logging
import os
import pickle
import sys
import uuid
import zlib
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
import platformdirs
from numba.core import caching, serialize
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys

from regretlab.core.functions import COMPILER_DIGESTS, register_compiler_module

register_compiler_module()


def get_cache_directory() -> Path:
    """Return the directory of compiled kernels, which are recompiled if it is deleted."""
    return Path(os.environ.get("REGRETLAB_CACHE_DIR") or platformdirs.user_cache_dir("regretlab"))


class DiskCache(caching.NullCache):
    """One file per signature of the kernel `name`. `digest` covers its and its callees' code."""

    def __init__(self, name: str, digest: str) -> None:
        self.name, self.digest = name, digest

    def load_overload(self, sig: Any, target_context: Any) -> CompileResult | None:
        try:
            payload = zlib.decompress(self._get_path(sig, target_context).read_bytes())
        except OSError, zlib.error:  # the file is missing, or fails zlib's checksum
            _log_compilation_once()
            return None
        rtsys.initialize(target_context)
        return CompileResult._rebuild(target_context, *pickle.loads(payload))

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals:  # it holds addresses valid only in this process
            return
        path = self._get_path(sig, cres.target_context)
        temporary_path = path.with_suffix(f".{uuid.uuid4().hex}")
        with contextlib.suppress(OSError):  # without a writable directory, each process compiles
            path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            temporary_path.write_bytes(zlib.compress(serialize.dumps(cres._reduce())))
            temporary_path.replace(path)

    def _get_path(self, sig: Any, context: Any) -> Path:
        versions = numba.__version__, llvmlite.__version__, sys.version
        target = context.codegen().magic_tuple(), os.environ.get("NUMBA_BOUNDSCHECK")
        key = str(sig), self.digest, sorted(COMPILER_DIGESTS.items()), versions, target
        key_digest = hashlib.sha256(repr(key).encode()).hexdigest()[:24]
        return get_cache_directory() / f"{self.name}-{key_digest}.nbc"


@cache
def _log_compilation_once() -> None:
    logging.getLogger("regretlab").info("Compiling for this machine; later runs start at once.")
