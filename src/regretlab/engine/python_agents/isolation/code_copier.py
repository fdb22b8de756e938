"""Copies the user's functions, classes and modules. A library's are shared."""

import dataclasses
import functools
import inspect
import sys
from collections.abc import Iterable
from types import CellType, CodeType, FunctionType, ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple

from regretlab.core.functions import LAZY_IMPORT_TYPE
from regretlab.core.modules import is_built_in_module
from regretlab.engine.python_agents.isolation import class_copies
from regretlab.engine.python_agents.isolation.changes import CopiedVariable
from regretlab.engine.python_agents.isolation.kinds import (
    CODE_KINDS,
    Kind,
    get_kind,
    is_user_module_name,
)
from regretlab.engine.python_agents.isolation.module_copies import (
    CopyContext,
    ModuleCopy,
    create_module_copy,
    get_context,
    get_variables,
    is_dunder,
)

if TYPE_CHECKING:
    from regretlab.engine.python_agents.isolation.copier import Copier

_REACHES_ALL_GLOBALS = frozenset({"globals", "eval", "exec"})


class Names(NamedTuple):
    """The names in a function's code, including that of the functions nested in it."""

    globals: tuple[str, ...]
    identifiers: frozenset[str]
    """Globals, attributes and imported modules alike."""


@functools.lru_cache(4096)
def get_names(code: CodeType) -> Names:
    global_names = set(code.co_names)
    if code.co_flags & inspect.CO_OPTIMIZED:  # a function, not a class body
        cells = tuple(CellType(None) for _ in code.co_freevars)
        probe = FunctionType(code, dict.fromkeys(code.co_names), closure=cells)
        global_names = set(inspect.getclosurevars(probe).globals)
    nested = [get_names(constant) for constant in code.co_consts if isinstance(constant, CodeType)]
    return Names(
        tuple(sorted(global_names.union(*(names.globals for names in nested)))),
        frozenset(code.co_names).union(*(names.identifiers for names in nested)),
    )


class CodeCopier:
    """The part of a `Copier` that handles code.

    Code may refer to what holds it. So each copy is registered in the memo first, holding the
    original's values, and then these are replaced by their copies.

    Attributes:
        variables: The module-level variables and class attributes that were copied.
    """

    def __init__(self, copier: Copier, context: CopyContext) -> None:
        self.copier, self.context = copier, context
        self.variables: list[CopiedVariable] = []
        self.agent_packages: set[str] = set()
        self._identifiers: set[str] = set()
        self._modules: list[tuple[dict[str, Any], ModuleCopy]] = []

    def add_agent_package(self, module_name: str) -> None:
        """Treat the package that defines an agent as the user's, even if it is installed."""
        if not is_built_in_module(module_name):
            self.agent_packages.add(module_name.partition(".")[0])

    def is_user_code(self, module_name: str | None) -> bool:
        package = (module_name or "").partition(".")[0]
        return package in self.agent_packages or is_user_module_name(module_name)

    def copy_function(self, function: FunctionType) -> FunctionType:
        copier, source = self.copier, function.__globals__
        is_user_code = self.is_user_code(source.get("__name__"))
        if not is_user_code and not _is_library_closure(function):
            return function
        module = self._copy_namespace(source) if is_user_code else None
        if id(function) in copier.memo:  # one of its module's variables
            return copier.memo[id(function)]
        code, cells = function.__code__, function.__closure__ or ()
        new_cells = {
            name: cell
            for name, cell in zip(code.co_freevars, cells, strict=True)
            if id(cell) not in copier.memo
        }
        for cell in new_cells.values():
            copier.record_copy(cell, CellType(*_get_contents(cell)))
        copy = FunctionType(
            code.replace(),  # the interpreter specializes a code object for one class and globals
            source if module is None else vars(module),
            function.__name__,
            function.__defaults__,
            tuple(copier.memo[id(cell)] for cell in cells),
            function.__kwdefaults__,
        )
        copier.record_copy(function, copy)
        copy.__module__, copy.__qualname__ = function.__module__, function.__qualname__
        copy.__annotate__ = function.__annotate__
        for name, cell in new_cells.items():
            for value in _get_contents(cell):
                copier.memo[id(cell)].cell_contents = copier.copy_named(name, value)
        copy.__defaults__ = copier.copy(function.__defaults__)
        copy.__kwdefaults__ = copier.copy(function.__kwdefaults__)
        vars(copy).update(copier.copy_attributes(vars(function)))
        if module is not None:
            names = get_names(code)
            self._identifiers |= names.identifiers
            reaches_all = not _REACHES_ALL_GLOBALS.isdisjoint(names.globals)
            self._copy_variables(
                source, module, get_variables(source) if reaches_all else names.globals
            )
        return copy

    def copy_class(self, cls: type) -> type:
        if not self.is_user_code(cls.__module__) or self._is_constant_class(cls):
            return cls
        copier, members = self.copier, class_copies.get_members(cls)
        bases = [copier.copy(base) for base in class_copies.get_declared_bases(cls)]
        if id(cls) in copier.memo:  # a base refers to it
            return copier.memo[id(cls)]
        copy = class_copies.create_class_copy(class_copies.get_original_class(cls), bases, members)
        copier.record_copy(cls, copy)
        copier.record_copy(copy, copy)  # an instance that a copy hook creates may already have it
        is_module_level = is_user_module_name(cls.__module__) and "<locals>" not in cls.__qualname__
        for name, member in members.items():
            is_code = get_kind(member) in CODE_KINDS
            if is_dunder(name) and not is_code:
                continue  # metadata, such as a dataclass's fields
            qualified_name = f"{cls.__name__}.{name}"
            member_copy = copier.copy_named(qualified_name, member)
            if member_copy is not member:
                type.__setattr__(copy, name, member_copy)
            if is_module_level and not is_code:
                variable = CopiedVariable(cls.__module__, qualified_name, member, vars(copy))
                self.variables.append(variable)
        return copy

    def copy_module(self, module: ModuleType) -> ModuleType:
        if not self.is_user_code(module.__name__):
            return module
        copy = self._copy_namespace(vars(module))
        self._modules.append((vars(module), copy))
        return copy

    def copy_module_attributes(self) -> None:
        """Copy each attribute of a reached module whose name occurs in any reached function."""
        previous_counts = None
        while previous_counts != (counts := (len(self._identifiers), len(self._modules))):
            previous_counts = counts
            for source, module in list(self._modules):
                names = self._identifiers & get_variables(source).keys()
                self._copy_variables(source, module, sorted(names))

    def copy_imported_modules(self) -> None:
        """Copy the loaded modules that reached functions might import at run time."""
        for name in sorted(self._identifiers & sys.modules.keys()):
            self.copier.copy(sys.modules[name])
        self.copy_module_attributes()

    def _copy_namespace(self, source: dict[str, Any]) -> ModuleCopy:
        """Return the one module copy that corresponds to the globals `source`."""
        copier, name = self.copier, source.get("__name__", "")
        if id(source) in copier.memo:
            return copier.namespaces[id(source)]
        is_loaded = getattr(sys.modules.get(name), "__dict__", None) is source
        source_context = get_context(source)
        context = self.context if source_context is None else copier.copy_context(source_context)
        if id(source) in copier.memo:
            return copier.namespaces[id(source)]
        module = context.modules.get(name) if is_loaded else None
        if module is None:
            module = create_module_copy(source, context)
        copier.namespaces[id(source)] = module
        copier.record_copy(source, vars(module))
        if is_loaded:
            context.modules[name] = module
        if source_context is not None:  # it holds only what its run has reached
            self._copy_variables(source, module, get_variables(source))
        return module

    def _copy_variables(
        self, source: dict[str, Any], module: ModuleCopy, names: Iterable[str]
    ) -> None:
        target = vars(module)
        new_values = {name: source[name] for name in names if name in source and name not in target}
        target.update(new_values)
        for name, value in new_values.items():
            if type(value) is LAZY_IMPORT_TYPE:
                try:
                    value = value.resolve()
                except ImportError:  # it is raised again if the function uses the name
                    continue
            target[name] = self.copier.copy_named(name, value)
            if get_kind(value) not in CODE_KINDS and is_user_module_name(target["__name__"]):
                self.variables.append(CopiedVariable(target["__name__"], name, value, target))

    def _is_constant_class(self, cls: type) -> bool:
        """Return whether `cls` is a value type that stays one class for all runs.

        Other code recognises its instances by their exact class: `except`, the `__eq__` of a
        dataclass, and the caches and registries of JAX and numba.
        """
        if issubclass(cls, BaseException) or hasattr(cls, "__members__"):
            return True
        jax = sys.modules.get("jax")
        is_value_type = (
            issubclass(cls, tuple)
            or (dataclasses.is_dataclass(cls) and cls.__dataclass_params__.frozen)  # type: ignore[attr-defined]
            or (jax is not None and jax.tree_util.is_tree_node(cls))
        )
        return is_value_type and not self._can_reach_state(cls, set())

    def _can_reach_state(self, value: Any, visited: set[int]) -> bool:
        """Return whether code reaches mutable data, or a variable that could be rebound."""
        kind = get_kind(value)
        if id(value) in visited or kind is Kind.CONSTANT:
            return False
        visited.add(id(value))
        parts: list[Any]
        match kind:
            case Kind.CLASS if self.is_user_code(value.__module__):
                members = class_copies.get_members(value).items()
                parts = [m for name, m in members if _is_handwritten(name, m)] + [*value.__bases__]
            case Kind.FUNCTION if self.is_user_code(value.__globals__.get("__name__")):
                source, names = value.__globals__, get_names(value.__code__).globals
                parts = [source.get(name) for name in names if name not in value.__builtins__]
                parts += [x for cell in value.__closure__ or () for x in _get_contents(cell)]
                if any(get_kind(part) not in CODE_KINDS for part in parts):
                    return True
                parts += [value.__defaults__, value.__kwdefaults__, *vars(value).values()]
            case Kind.FUNCTION | Kind.DESCRIPTOR:
                parts = [getattr(value, name, None) for name in ("__wrapped__", "fget", "func")]
            case Kind.TUPLE:
                parts = list(value)
            case Kind.MODULE:
                return self.is_user_code(value.__name__)
            case _:
                return kind is not Kind.CLASS
        return any(self._can_reach_state(part, visited) for part in parts)


def _is_handwritten(name: str, member: Any) -> bool:
    """Return whether a class member is neither metadata nor generated for a dataclass or tuple."""
    if is_dunder(name) or name.startswith("_field"):
        code = getattr(member, "__code__", None)
        return code is not None and code.co_qualname == member.__qualname__
    return True


def _get_contents(cell: CellType) -> list[Any]:
    try:
        return [cell.cell_contents]
    except ValueError:  # the cell is empty
        return []


def _is_library_closure(function: FunctionType) -> bool:
    """Return whether a library created the closure for the user, as a decorator does."""
    if not function.__closure__:
        return False
    module = sys.modules.get(function.__module__)
    return is_user_module_name(function.__module__) or (
        getattr(module, function.__name__, None) is not function
    )
