"""Builds a kernel's numba dispatcher. This is the only module that sets compiler options.

numba compiles a copy of the function with frozen globals, whose helpers are such copies too. So a
helper has bounds checks whenever its caller does, and machine code always matches its fingerprint.
"""

import random
from typing import Any

import numba
import numpy as np
from numba.core.compiler_lock import global_compiler_lock

from regretlab.core.compiler import substruct_type  # noqa: F401  # it registers with numba
from regretlab.core.compiler.cache import DiskCache
from regretlab.core.compiler.call_graph import as_kernel_source, compute_fingerprint
from regretlab.core.compiler.guards import GuardedCompiler
from regretlab.core.compiler.linking import HelperCompiler, specialize_compiler
from regretlab.core.compiler.struct_type import UNSEEDED_RANDOM_MESSAGE
from regretlab.core.functions import (
    LAZY_IMPORT_TYPE,
    AccessPath,
    KernelSource,
    rebind_function,
    register_compiler_module,
)
from regretlab.core.struct import CompileTimeConstants

register_compiler_module()

_GENERATOR_TYPES = (np.random.Generator, np.random.RandomState, random.Random)
_DISPATCHERS: dict[object, Any] = {}  # never evicted: an environment may still run old machine code


def get_dispatcher(
    source: KernelSource, boundscheck: bool, constants: CompileTimeConstants = ()
) -> Any:
    """Return the dispatcher for the current fingerprint of `source`, building it on first use.

    `boundscheck` also applies to its helpers. `constants` applies only to a built-in kernel.
    """
    with global_compiler_lock:
        initial_count = len(_DISPATCHERS)
        try:
            return _build_dispatcher(source, boundscheck, constants, inline=False)
        except BaseException:
            while len(_DISPATCHERS) > initial_count:  # the new entries may lack their helpers
                _DISPATCHERS.popitem()
            raise


def _build_dispatcher(
    source: KernelSource, boundscheck: bool, constants: CompileTimeConstants, inline: bool
) -> Any:
    function, fingerprint = source.function, compute_fingerprint(source)
    key = fingerprint, boundscheck, inline, constants, function.__code__  # errors cite its lines
    if key in _DISPATCHERS:
        return _DISPATCHERS[key]

    def freeze_value(path: AccessPath, value: Any) -> Any:
        if isinstance(value, LAZY_IMPORT_TYPE):
            value = value.resolve()  # raises the ImportError that `rebind_function` deferred
        if isinstance(value, _GENERATOR_TYPES) or value is np.random.default_rng:
            raise ValueError(UNSEEDED_RANDOM_MESSAGE)
        if helper := as_kernel_source(value):
            return _build_dispatcher(helper, boundscheck, (), inline=True)
        return value.copy("K") if isinstance(value, np.ndarray) else value

    compiler = HelperCompiler if inline else specialize_compiler(constants)
    options = {  # no fast-math, so that results are bit-identical at every SIMD width
        "nopython": True,
        "nogil": True,
        "error_model": "numpy",
        "boundscheck": boundscheck,
        "forceinline": inline,
        "no_cpython_wrapper": inline,
        "no_cfunc_wrapper": True,
        "_nrt": not source.built_in,
        "pipeline_class": compiler if source.built_in else GuardedCompiler,
        **source.options,
    }
    # Helpers may be recursive, so the dispatcher is registered before they are built.
    unannotated = rebind_function(function, lambda _, value: value)  # numba evaluates annotations
    dispatcher = _DISPATCHERS[key] = numba.jit(**options)(unannotated)  # type: ignore[call-overload]
    frozen = dispatcher.py_func = rebind_function(function, freeze_value)
    dispatcher._compiler.py_func = frozen
    # Variants loaded from the disk cache must have distinct symbol names.
    frozen.__qualname__ += "".join(f".{name}.{value}" for name, value in constants)
    for signature in source.signatures:
        dispatcher.compile(signature)
    if source.signatures:
        dispatcher.disable_compile()
    if not boundscheck and not inline:
        name = f"{function.__module__}.{function.__qualname__}"
        dispatcher._cache = DiskCache(name, f"{fingerprint.digest}{constants}")
    return dispatcher
