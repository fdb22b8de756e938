"""Pickles agents with all the state that their code reaches.

cloudpickle gives each function its own closure cells, separates a module's attributes from its
functions' globals, and an array from its views. One piece of state would silently become two, so
this pickler preserves those links. It also carries class copies and the marks of `mark_shared`.
"""

import builtins
import io
import pickle
import weakref
from annotationlib import Format, ForwardRef, get_annotations
from enum import Enum
from functools import partial
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

from regretlab.agents.base import Agent
from regretlab.core.functions import LAZY_IMPORT_TYPE
from regretlab.core.modules import get_imported_classes
from regretlab.engine.python_agents.isolation import can_reach_shared_object, class_copies
from regretlab.engine.python_agents.isolation.array_views import (
    create_view,
    get_base,
    get_view_layout,
)
from regretlab.engine.python_agents.isolation.changes import REPORTED_VARIABLES
from regretlab.engine.python_agents.isolation.module_copies import (
    IDENTITY_NAMES,
    ModuleCopy,
    get_context,
    get_module_state,
)
from regretlab.engine.python_agents.isolation.sharing import SHARED_OBJECTS, mark_shared
from regretlab.engine.python_agents.isolation.tensor_views import (
    MemoryOwners,
    attach_array,
    attach_tensor,
    get_layout,
)

MAX_LOCAL_JOB_BYTES = 2**28
_IS_DEFINED_HERE = weakref.WeakKeyDictionary[type, bool]()
"""For each class that was pickled by value: whether it was defined here, or unpickled."""


def serialize_state(value: Any, allow_shared: bool = True) -> bytes:
    """Return bytes from which `pickle.loads` restores `value`.

    Raises:
        PicklingError: `allow_shared` is false, and an agent reaches a shared object or the result
            exceeds 256 MiB. Either is better played in the calling process.
    """
    file = io.BytesIO() if allow_shared else _LimitedBuffer()
    pickler = _StatePickler(file, allow_shared)
    pickler.dump(_Call(_restore_marks, value, _Marks(pickler), set(REPORTED_VARIABLES)))
    return file.getvalue()


class _LimitedBuffer(io.BytesIO):
    def write(self, data: Any) -> int:
        if self.tell() + memoryview(data).nbytes > MAX_LOCAL_JOB_BYTES:
            raise pickle.PicklingError(f"the job exceeds {MAX_LOCAL_JOB_BYTES:,} bytes")
        return super().write(data)


class _Call:
    """Unpickles as `function(*arguments)`."""

    def __init__(self, function: Any, *arguments: Any) -> None:
        self.function, self.arguments = function, arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return self.function, self.arguments


class _Marks:
    """Unpickles as the list of the shared objects that were pickled before it."""

    def __init__(self, pickler: _StatePickler) -> None:
        self.pickler = pickler

    def __reduce__(self) -> tuple[Any, ...]:
        pickled_ids = self.pickler.memo.copy() if SHARED_OBJECTS else {}
        return list, ([value for key, value in SHARED_OBJECTS.items() if key in pickled_ids],)


class _StatePickler(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO, allow_shared: bool) -> None:
        super().__init__(file)
        self._allow_shared = allow_shared
        self._memory_owners = MemoryOwners()
        self._modules: dict[int, _Call] = {}

    def reducer_override(self, value: Any) -> Any:
        if type(value) is CellType:
            return self._reduce_cell(value)
        # A Parameter pickles its data as a plain tensor, which then passes through here.
        if type(value) in (np.ndarray, *get_imported_classes("torch", "Tensor")):
            return self._reduce_array(value)
        if type(value) is ForwardRef:  # it holds the namespace of its class
            return ForwardRef, (value.__forward_arg__,)
        if isinstance(value, ModuleType):
            return self._reduce_module(value)
        if isinstance(value, type) and class_copies.get_original_class(value) is not value:
            return self._reduce_class_copy(value)
        if type(value) is FunctionType:
            return self._reduce_function(value)
        if type(value) is LAZY_IMPORT_TYPE:
            try:
                return _return_argument, (value.resolve(),)
            except ImportError:
                return _return_argument, (None,)
        if not self._allow_shared and isinstance(value, Agent) and can_reach_shared_object(value):
            raise pickle.PicklingError(f"{value.label} reaches a shared object")
        reduced = super().reducer_override(value)
        if isinstance(value, type) and reduced is not NotImplemented and len(reduced) == 6:
            _IS_DEFINED_HERE.setdefault(value, True)
            if "__slots__" in vars(value) and not issubclass(value, Enum | tuple):
                reduced[1][3]["__slots__"] = value.__slots__  # type: ignore[attr-defined]
            return *reduced[:5], partial(_set_class_state, reduced[5])
        return reduced

    def _reduce_array(self, array: Any) -> Any:
        """Pickle an array or tensor as a view, if another object holds its memory."""
        is_numpy = type(array) is np.ndarray
        base = get_base(array) if is_numpy else None
        if base is not None and base.dtype == array.dtype and base.flags.writeable:
            return create_view, (base, *get_view_layout(array, base))
        if base is not None or (owner := self._memory_owners.find_owner(array)) is None:
            return NotImplemented  # including a view of a raw buffer, such as the engine's state
        if is_numpy:
            return attach_array, (owner, *get_layout(array, owner))
        constructor, arguments = array.__reduce_ex__(self.proto)[:2]
        return attach_tensor, (_Call(constructor, *arguments), owner, *get_layout(array, owner))

    def _reduce_function(self, function: FunctionType) -> Any:
        try:
            reduced = super().reducer_override(function)
        except NameError:  # an annotation names something imported under TYPE_CHECKING
            reduced = super().reducer_override(_quote_annotations(function))
        if reduced is NotImplemented:  # pickled by name
            return reduced
        namespace = _Call(vars, self._get_empty_module(function.__globals__))
        arguments = function.__code__, namespace, function.__closure__
        set_state = partial(_set_function_state, reduced[5])
        return _create_function, arguments, reduced[2], None, None, set_state

    def _get_empty_module(self, namespace: dict[str, Any]) -> _Call:
        """Return the one object that unpickles as the module with the globals `namespace`."""
        if id(namespace) not in self._modules:
            identity = {name: namespace[name] for name in IDENTITY_NAMES if name in namespace}
            is_copy = get_context(namespace) is not None
            self._modules[id(namespace)] = _EmptyModule(namespace, identity, is_copy)
        return self._modules[id(namespace)]

    def _reduce_module(self, module: ModuleType) -> Any:
        if not isinstance(module, ModuleCopy):
            reduced = self.dispatch_table[ModuleType](module)
            if len(reduced[1]) == 1:  # pickled by name
                return reduced if type(module) is ModuleType else NotImplemented
        arguments = (self._get_empty_module(vars(module)),)
        return _return_argument, arguments, get_module_state(vars(module)), None, None, _set_globals

    def _reduce_cell(self, cell: CellType) -> Any:
        try:
            return _create_cell, (), (cell.cell_contents,), None, None, _set_contents
        except ValueError:  # the cell is empty
            return _create_cell, ()

    def _reduce_class_copy(self, cls: type) -> Any:
        original, bases = class_copies.get_original_class(cls), class_copies.get_declared_bases(cls)
        members, set_members = class_copies.get_members(cls), class_copies.set_members
        arguments: Any = original, bases, {}
        return class_copies.create_class_copy, arguments, members, None, None, set_members


class _EmptyModule(_Call):
    """A module copy holds only what its run reaches, so all of it is pickled."""

    def __init__(self, namespace: dict[str, Any], identity: dict[str, Any], is_copy: bool) -> None:
        super().__init__(_create_module, identity, is_copy)
        self.namespace, self.is_copy = namespace, is_copy

    def __reduce__(self) -> tuple[Any, ...]:
        state = get_module_state(self.namespace) if self.is_copy else None
        return self.function, self.arguments, state, None, None, _set_globals


def _create_module(identity: dict[str, Any], is_copy: bool) -> ModuleType:
    module = ModuleCopy() if is_copy else ModuleType("")
    vars(module).update(identity)
    return module


def _set_globals(module: ModuleType, variables: dict[str, Any]) -> None:
    vars(module).update(variables)


def _create_function(code: CodeType, namespace: dict[str, Any], closure: Any) -> FunctionType:
    namespace.setdefault("__builtins__", vars(builtins))
    return FunctionType(code, namespace, closure=closure)


def _set_function_state(set_state: Any, function: Any, state: Any) -> None:
    set_state(function, state)
    function.__globals__["__builtins__"] = function.__builtins__  # cloudpickle replaces it


def _quote_annotations(function: FunctionType) -> FunctionType:
    """Return an equal function whose annotations are strings."""
    quoted = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    for name in "__name__ __qualname__ __module__ __defaults__ __kwdefaults__ __dict__".split():  # noqa: SIM905
        setattr(quoted, name, getattr(function, name))
    quoted.__annotations__ = get_annotations(function, format=Format.STRING)
    return quoted


def _set_class_state(set_state: Any, cls: type, state: Any) -> None:
    """A class that returns from a worker keeps its methods, and so their live globals."""
    if not _IS_DEFINED_HERE.setdefault(cls, False):
        set_state(cls, state)


def _create_cell() -> CellType:
    return CellType()


def _set_contents(cell: CellType, contents: tuple[Any]) -> None:
    (cell.cell_contents,) = contents


def _return_argument[T](value: T) -> T:
    return value


def _restore_marks[T](value: T, shared_objects: list[Any], reported: set[Any]) -> T:
    REPORTED_VARIABLES.update(reported)
    for shared_object in shared_objects:
        mark_shared(shared_object)
    return value
