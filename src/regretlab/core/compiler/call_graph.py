"""Traverses a kernel's helpers: other kernels, `numba.njit` functions and users' functions."""

import hashlib
from collections.abc import Callable
from sys import modules
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np
from numba.core.dispatcher import Dispatcher
from numba.core.registry import cpu_target

from regretlab.core.functions import (
    AccessPath,
    KernelSource,
    NumbaOptions,
    collect_dependencies,
    compute_code_digest,
    list_code_names,
    rebind_function,
    register_compiler_module,
)
from regretlab.core.modules import is_user_module

register_compiler_module()


def as_kernel_source(value: object) -> KernelSource | None:
    """Return the source to compile if `value` is a helper, and None otherwise."""
    if isinstance(value, KernelSource):
        return value
    if isinstance(value, Dispatcher):
        options = NumbaOptions(
            locals=value.locals,
            error_model=value.targetoptions.get("error_model", "python"),
            no_cpython_wrapper=False,  # it may be used as a first-class function
            no_cfunc_wrapper=False,
        )
        signatures = () if value._can_compile else value.nopython_signatures  # type: ignore[attr-defined]
        return KernelSource(value.py_func, options, tuple(signatures))
    is_helper = isinstance(value, FunctionType) and is_user_module(modules.get(value.__module__))
    return KernelSource(value) if is_helper and not _has_overload(value) else None


def _has_overload(function: object) -> bool:
    """Return whether numba has another implementation; `register_jitable` supplies the same one."""
    context = cpu_target.typing_context
    context.refresh()
    templates = getattr(context._get_global_type(function), "templates", ())
    overloads = (getattr(template, "_overload_func", None) for template in templates)
    return not all(
        overload and any(cell.cell_contents is function for cell in overload.__closure__ or ())
        for overload in overloads
    )


class KernelFingerprint(NamedTuple):
    """Equal for two sources only if they compile to the same machine code."""

    digest: str
    """Covers the code, scalars and arrays of the call graph. It is equal in every process."""
    object_ids: tuple[int, ...]
    """The `id` of every other dependency, such as a class, of which `digest` has only the name."""


def _build_call_graph(root: KernelSource) -> dict[FunctionType, dict[AccessPath, Any]]:
    """Map the function of `root`, and that of each transitive helper, to its dependencies."""
    graph, queue = {}, [root]
    for source in queue:
        if source.function not in graph:
            graph[source.function] = dependencies = collect_dependencies(source.function)
            queue += filter(None, map(as_kernel_source, dependencies.values()))
    return graph


def collect_names(source: KernelSource) -> set[str]:
    """Return the global and attribute names in `source` and its helpers."""
    return {name for f in _build_call_graph(source) for name in list_code_names(f.__code__)[1]}


def compute_fingerprint(source: KernelSource) -> KernelFingerprint:
    """Return the fingerprint of `source` for the current values of its dependencies."""
    graph, object_ids = _build_call_graph(source), []

    def describe_value(value: Any) -> object:
        if helper := as_kernel_source(value):
            return list(graph).index(helper.function), helper.options, helper.signatures
        if isinstance(value, np.ndarray | np.generic):
            return str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).digest()
        if value is None or type(value) in (bool, int, float, complex, str, bytes):
            return type(value), value
        object_ids.append(id(value))
        return getattr(value, "__module__", None), getattr(value, "__name__", None) or value

    parts = [describe_value(source)]
    for function, dependencies in graph.items():
        parts += function.__module__, function.__qualname__, compute_code_digest(function.__code__)
        parts += [(path, describe_value(value)) for path, value in dependencies.items()]
    return KernelFingerprint(hashlib.sha256(repr(parts).encode()).hexdigest(), tuple(object_ids))


def make_interpreted_copy(function: FunctionType) -> Callable[..., Any]:
    """Copy `function`, replacing each compiled helper with its uncompiled Python function."""
    copies: dict[FunctionType, Callable[..., Any]] = {}

    def copy_function(original: FunctionType) -> Callable[..., Any]:
        if not any(map(as_kernel_source, collect_dependencies(original).values())):
            return original
        if original not in copies:
            copies[original] = lambda *args: copies[original](*args)  # serves recursive calls
            copies[original] = rebind_function(original, replace_helper)
        return copies[original]

    def replace_helper(path: AccessPath, value: Any) -> Any:
        return copy_function(helper.function) if (helper := as_kernel_source(value)) else value

    return copy_function(function)


def make_portable_copy(function: FunctionType) -> FunctionType:
    """Copy `function` for pickling, with the current version of each helper.

    A pickled `numba.njit` helper would unpickle as the first version that the worker received.
    """
    copies: dict[FunctionType, KernelSource] = {}

    def replace_helper(path: AccessPath, value: Any) -> Any:
        helper = as_kernel_source(value)
        if helper is None or helper.built_in:
            return value
        if (original := helper.function) not in copies:
            copies[original] = KernelSource(original, helper.options, helper.signatures)
            copies[original].function = rebind_function(original, replace_helper)
        return copies[original]

    return rebind_function(function, replace_helper)
