"""The inputs to compiling a function: its code, and the globals, closure and defaults it reads.

They are read from the objects in memory, since a file may have been edited after its import.
"""

import dis
import hashlib
import sys
import types
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, TypedDict

from regretlab.core.modules import is_built_in_module, is_user_module

type AccessPath = tuple[str | int, ...]
"""A variable name ("=" for the defaults), followed by module attributes and tuple indices."""

COMPILER_DIGESTS: dict[str, str] = {}
"""The code digest of each module that affects a kernel's machine code, by module name."""
LAZY_IMPORT_TYPE: Any = getattr(types, "LazyImportType", ())  # Python 3.14 has no `lazy import`


class NumbaOptions(TypedDict, total=False):
    """The options that a `numba.njit` helper keeps when it is compiled into a kernel."""

    locals: Mapping[str, object]
    error_model: str
    no_cpython_wrapper: bool
    no_cfunc_wrapper: bool


@dataclass(eq=False)
class KernelSource:
    """A Python function to compile, with the options and signatures that its author declared."""

    function: Any
    options: NumbaOptions = field(default_factory=NumbaOptions)
    signatures: tuple[object, ...] = ()

    def __post_init__(self) -> None:
        self.built_in = is_built_in_module(str(self.function.__module__))


def register_compiler_module() -> None:
    """Add the calling module to `COMPILER_DIGESTS`, using the code that its import executes."""
    frame = sys._getframe(1)
    COMPILER_DIGESTS[frame.f_globals["__name__"]] = compute_code_digest(frame.f_code)


@lru_cache(4096)
def compute_code_digest(code: CodeType) -> str:
    """Hash `code`. The result is independent of the process, file name and line numbers."""

    def normalize_constant(value: object) -> object:
        if isinstance(value, CodeType):
            return compute_code_digest(value)
        return sorted(map(repr, value)) if isinstance(value, frozenset) else value

    names = code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars
    signature = code.co_argcount, code.co_kwonlyargcount, code.co_flags
    body = code.co_code, code.co_exceptiontable, [*map(normalize_constant, code.co_consts)]
    return hashlib.sha256(repr((names, signature, body)).encode()).hexdigest()


def collect_dependencies(function: FunctionType) -> dict[AccessPath, Any]:
    """Return the values that `function` reads from its globals, closure and defaults."""
    dependencies: dict[AccessPath, Any] = {}
    rebind_function(function, dependencies.setdefault)
    return dependencies


def rebind_function(function: FunctionType, replace: Callable[[AccessPath, Any], Any]) -> Any:
    """Copy `function`, binding each dependency to `replace(path, value)`.

    Later assignments to the original's globals and closure do not affect the copy. The copy has no
    annotations, since they may name types that are imported only under `TYPE_CHECKING`.
    """
    code, scope = function.__code__, function.__globals__
    global_names, all_names = list_code_names(code)

    def rebind_value(path: AccessPath, value: Any) -> Any:
        if isinstance(value, ModuleType):
            old = _get_module_attributes(value, [n for n in all_names if n not in path[1:]])
            new = {name: rebind_value((*path, name), item) for name, item in old.items()}
            if not is_user_module(value) and all(new[name] is old[name] for name in old):
                return value
            snapshot = ModuleType(f"<{value.__name__.strip('<>')}>")
            vars(snapshot).update(new)
            return snapshot
        if isinstance(value, tuple) and value:
            keys = getattr(value, "_fields", range(len(value)))
            items = [rebind_value((*path, key), value[i]) for i, key in enumerate(keys)]
            if all(new is old for new, old in zip(items, value, strict=True)):
                return value
            return getattr(value, "_make", tuple)(items)
        return replace(path, value)

    for name in global_names:
        if isinstance(scope.get(name), LAZY_IMPORT_TYPE):
            with suppress(ImportError):  # interpreted code raises it only if it uses the name
                scope[name] = scope[name].resolve()
    rebound = {name: rebind_value((name,), scope[name]) for name in global_names if name in scope}
    closure = zip(code.co_freevars, function.__closure__ or (), strict=True)
    cells = tuple(CellType(rebind_value((name,), cell.cell_contents)) for name, cell in closure)
    defaults = rebind_value(("=",), function.__defaults__)
    keywords = {k: rebind_value(("=", k), v) for k, v in (function.__kwdefaults__ or {}).items()}
    copy = FunctionType(code, scope | rebound, function.__name__, defaults, cells, keywords or None)
    copy.__qualname__, copy.__module__ = function.__qualname__, function.__module__
    return copy


def _get_module_attributes(module: ModuleType, names: list[str]) -> dict[str, Any]:
    """Return the attributes among `names`, resolving lazy imports only in a user's module."""
    if not is_user_module(module):
        return {name: vars(module)[name] for name in names if name in vars(module)}
    attributes = {}
    for name in names:
        with suppress(AttributeError, ImportError):
            attributes[name] = getattr(module, name)
    return attributes


@lru_cache(4096)
def list_code_names(code: CodeType) -> tuple[list[str], list[str]]:
    """Return (global names, global and attribute names) of `code` and its nested functions."""
    global_names = {op.argval for op in dis.get_instructions(code) if op.opname == "LOAD_GLOBAL"}
    all_names = set(code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            global_names.update(list_code_names(constant)[0])
            all_names.update(list_code_names(constant)[1])
    return sorted(global_names), sorted(all_names)


register_compiler_module()
