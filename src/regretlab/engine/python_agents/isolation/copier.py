"""Copies data as `copy.deepcopy` does, and hands functions, classes and modules to `CodeCopier`."""

import copy
import copyreg
import functools
import gc
import operator
import sys
import threading
import weakref
from collections import Counter
from types import FunctionType, MappingProxyType, MethodType
from typing import Any

import numpy as np

from regretlab.agents.base import Agent, AgentError
from regretlab.core.modules import is_built_in_module
from regretlab.engine.python_agents.isolation import generators
from regretlab.engine.python_agents.isolation.array_views import (
    create_view,
    get_base,
    get_view_layout,
)
from regretlab.engine.python_agents.isolation.caches import FunctionCache
from regretlab.engine.python_agents.isolation.class_copies import get_original_class
from regretlab.engine.python_agents.isolation.code_copier import CodeCopier
from regretlab.engine.python_agents.isolation.kinds import (
    ATOMIC_TYPES,
    CODE_KINDS,
    DICT_VIEWS,
    Kind,
    get_kind,
    has_only_dict,
    is_client,
    iterate_parts,
)
from regretlab.engine.python_agents.isolation.memory import COPY_MEMORY, check_copy_size
from regretlab.engine.python_agents.isolation.module_copies import CopyContext, ModuleCopy
from regretlab.engine.python_agents.isolation.sharing import SHARED_OBJECTS
from regretlab.engine.python_agents.isolation.tensor_views import (
    MemoryOwners,
    attach_array,
    attach_tensor,
    get_layout,
)

_LARGE_BYTES = 2**20
_ADVICE = """Create that state in reset(), or pass it to regretlab.mark_shared():

    class Mine(regretlab.agents.Agent):
        def reset(self, view):
            self.state = ...
        def strategy(self):
            return ...
        def observe(self, outcome):
            ..."""


class Copier:
    """Makes one copy. `key` seeds its random generators; with None they continue their streams.

    Attributes:
        memo: The copy of each object by the `id` of the original.
        sizes: The bytes copied under each variable's name.
    """

    def __init__(self, key: float | None, context: CopyContext | None = None) -> None:
        self.key = key
        self.memo: dict[int, Any] = {}
        self.namespaces: dict[int, ModuleCopy] = {}
        self.sizes: Counter[str] = Counter()
        self.found_shared_object = False
        self._originals: list[Any] = []  # kept alive so that no id in the memo is reused
        self._memory_owners = MemoryOwners()
        self._name = ""
        self._stream_count = 0
        self._late_copier = _LateCopier(key)
        self.code = CodeCopier(self, context or CopyContext(self._late_copier))

    def copy_root[T](self, root: T) -> T:
        """Copy an agent, or anything that holds agents."""
        try:
            result = self.copy(root)
            self.code.copy_module_attributes()
        except AgentError:
            raise
        except Exception as error:  # any object's copy hooks may have run
            cause = f"{type(error).__name__}: {error}"
            raise AgentError(f"its state cannot be copied ({cause}). {_ADVICE}") from error
        finally:
            del self.code.copier  # without this cycle, the memo is freed at once
        self._late_copier.copied_values += [(v.original, v.copy) for v in self.code.variables]
        COPY_MEMORY.register_copy(result, self.sizes)
        return result

    def copy(self, value: Any) -> Any:
        if type(value) in ATOMIC_TYPES:
            return value
        if id(value) in self.memo:
            return self.memo[id(value)]
        if id(value) in SHARED_OBJECTS:
            self.found_shared_object = True
            return self.record_copy(value, value)
        return self.record_copy(value, self._create_copy(value))

    def copy_named(self, name: str, value: Any) -> Any:
        """Copy a variable. Errors and sizes refer to it by `name`."""
        outer_name, self._name = self._name, name
        result = self.copy(value)
        self._name = outer_name
        return result

    def copy_attributes(self, attributes: dict[str, Any]) -> dict[str, Any]:
        """Copy an object's attributes. Those of a variable count towards that variable."""
        if self._name:
            return {name: self.copy(value) for name, value in attributes.items()}
        return {name: self.copy_named(name, value) for name, value in attributes.items()}

    def copy_context(self, context: CopyContext) -> CopyContext:
        """Copy the context of an earlier copy, with all the modules that it has imported."""
        if id(context) not in self.memo:
            modules = self.record_copy(context, CopyContext(self._late_copier)).modules
            modules.update({name: self.copy(m) for name, m in context.modules.items()})
            if self.key is None:
                self._late_copier.key = context.copy_later.key  # type: ignore[attr-defined]
        return self.memo[id(context)]

    def record_copy[T](self, original: Any, result: T) -> T:
        """Record `result` as the copy, unless a reference cycle has already produced one."""
        self._originals.append(original)
        return self.memo.setdefault(id(original), result)

    def _create_copy(self, value: Any) -> Any:
        match get_kind(value):
            case Kind.FUNCTION:
                return self.code.copy_function(value)
            case Kind.OBJECT:
                return self._copy_object(value)
            case Kind.CONTAINER:
                return self._copy_container(value)
            case Kind.TUPLE:
                if ATOMIC_TYPES.issuperset(map(type, value)):
                    return value
                return type(value)([self.copy(item) for item in value])
            case Kind.CLASS:
                return self.code.copy_class(value)
            case Kind.MODULE:
                return self.code.copy_module(value)
            case Kind.ARRAY:
                return self._copy_array(value)
            case Kind.METHOD if isinstance(value, MethodType):
                return MethodType(self.copy(value.__func__), self.copy(value.__self__))
            case Kind.METHOD:
                owner = self.copy(value.__self__)
                return value if owner is value.__self__ else getattr(owner, value.__name__)
            case Kind.DESCRIPTOR:
                return self._copy_descriptor(value)
            case Kind.CACHE if self.code.is_user_code(value.__module__):
                cache = self.record_copy(value, FunctionCache(value))
                vars(cache).update({name: self.copy(x) for name, x in vars(cache).items()})
                return cache
            case Kind.VIEW:
                return self._copy_view(value)
            case Kind.RANDOM_GENERATOR if self.key is None:
                return copy.deepcopy(value)
            case Kind.RANDOM_GENERATOR:
                return generators.reseed_generator(value, self._create_seed())
            case Kind.JAX_ARRAY if self.key is not None and generators.is_jax_key(value):
                return generators.reseed_generator(value, self._create_seed())
            case Kind.TENSOR:
                return self._copy_tensor(value)
            case Kind.RESOURCE if type(value) is threading.local:
                result = self.record_copy(value, threading.local())
                vars(result).update(self.copy_attributes(vars(value)))
                return result
            case Kind.RUNNING_ITERATOR:
                raise TypeError(f"{self._name} is a running {type(value).__name__}")
        return value

    def _copy_container(self, value: Any) -> Any:
        self._count_bytes(sys.getsizeof(value))
        result = self.record_copy(value, type(value)())
        if type(value) is list:
            result += self._copy_items(value)
        elif type(value) is set:
            result.update(self._copy_items(value))
        else:
            result.update(
                zip(self._copy_items(value), self._copy_items(value.values()), strict=True)
            )
        return result

    def _copy_items(self, items: Any) -> Any:
        if ATOMIC_TYPES.issuperset(map(type, items)):
            return items
        return [self.copy(item) for item in items]

    def _copy_array(self, array: np.ndarray) -> np.ndarray:
        """A view stays a view of the copy of its base. Read-only data is shared."""
        if (base := get_base(array)) is not None:
            if (base_copy := self.copy(base)) is base:
                return array
            return create_view(base_copy, *get_view_layout(array, base))
        if not array.flags.writeable and not array.dtype.hasobject:
            return array
        if (owner := self._memory_owners.find_owner(array)) is not None:
            return attach_array(self.copy(owner), *get_layout(array, owner))
        self._count_bytes(array.nbytes)
        result = self.record_copy(array, np.array(array, order="K"))
        if array.dtype == object:
            for index, item in np.ndenumerate(array):
                result[index] = self.copy(item)
        return result

    def _copy_tensor(self, tensor: Any) -> Any:
        if not tensor.is_leaf:  # its graph reaches the original's parameters
            return tensor.detach().clone().requires_grad_()
        if (owner := self._memory_owners.find_owner(tensor)) is None:
            self._count_bytes(tensor.numel() * tensor.element_size())
            return copy.deepcopy(tensor, self.memo)
        result = copy.deepcopy(tensor, self.memo)
        return attach_tensor(result, self.copy(owner), *get_layout(tensor, owner))

    def _copy_descriptor(self, value: Any) -> Any:
        if isinstance(value, property):
            getter, setter, deleter = map(self.copy, (value.fget, value.fset, value.fdel))
            return property(getter, setter, deleter, value.__doc__)
        if isinstance(value, functools.cached_property):
            result = functools.cached_property(self.copy(value.func))
            result.attrname = value.attrname
            return result
        return type(value)(self.copy(value.__func__))

    def _copy_view(self, view: Any) -> Any:
        if type(view) is weakref.ref:  # a strong reference, since nothing else may hold the copy
            return functools.partial(operator.getitem, [self.copy(view())], 0)
        if type(view) is np.ufunc:  # only one from `frompyfunc` holds a Python callable
            function = next(filter(callable, gc.get_referents(view)), None)
            return np.frompyfunc(self.copy(function), view.nin, view.nout) if function else view
        target = self.copy(gc.get_referents(view)[-1])
        if type(view) is MappingProxyType:
            return MappingProxyType(target)
        return getattr(target, DICT_VIEWS[type(view)])()

    def _copy_object(self, value: Any) -> Any:
        cls = type(value)
        if isinstance(value, Agent):
            self._add_agent_packages(value)
        is_built_in = is_built_in_module(cls.__module__)
        is_library_object = not (is_built_in or self.code.is_user_code(cls.__module__))
        if is_library_object and is_client(value):
            return value
        if hasattr(cls, "__deepcopy__"):
            result = self._call_deepcopy(value)
        elif has_only_dict(get_original_class(cls)):
            cls = self.copy(cls)
            if id(value) in self.memo:  # its class refers to it
                return self.memo[id(value)]
            result = self.record_copy(value, object.__new__(cls))
            vars(result).update(vars(value))
            if is_built_in and not self._name:  # an adapter, whose attribute names mean nothing
                vars(result).update({name: self.copy(x) for name, x in vars(value).items()})
            else:
                vars(result).update(self.copy_attributes(vars(value)))
        else:
            result = self._copy_by_reduce(value)
        if self.key is not None and result is not value:
            generators.reseed_owner(result, self._create_seed)
        return result

    def _add_agent_packages(self, agent: Agent) -> None:
        """An adapter of ours holds the user's function, or an object with a `strategy`."""
        self.code.add_agent_package(type(agent).__module__)
        if is_built_in_module(type(agent).__module__) and agent.batched_form is None:
            for part in getattr(agent, "__dict__", {}).values():
                if type(part) is FunctionType or hasattr(type(part), "strategy"):
                    self.code.add_agent_package(part.__module__ or "")

    def _call_deepcopy(self, value: Any) -> Any:
        """Use its own `__deepcopy__`, and correct what `copy.deepcopy` handles differently."""
        parts = {id(part): part for part, _ in iterate_parts(value)}
        for identity, part in parts.items():
            if identity in SHARED_OBJECTS or get_kind(part) in _PRECOPIED_KINDS:
                self.copy(part)  # deepcopy then finds it in the memo
        result = self.record_copy(value, copy.deepcopy(value, self.memo))
        if result is not value:
            for part in (result, *(part for part, _ in iterate_parts(result))):
                if id(part) not in parts:
                    self._replace_code(part, parts)
        return result

    def _replace_code(self, holder: Any, original_parts: dict[int, Any]) -> None:
        """Give an object from `copy.deepcopy` the copies of its class and of its functions."""
        kind = get_kind(holder)
        if kind is Kind.ARRAY:
            self._count_bytes(holder.nbytes)
        elif kind is Kind.OBJECT:
            self._replace_class(holder)
            holder = getattr(holder, "__dict__", None)
        if type(holder) in (dict, list):
            for key, item in list(holder.items() if type(holder) is dict else enumerate(holder)):
                if id(item) in original_parts and get_kind(item) in CODE_KINDS:
                    holder[key] = self.copy(item)

    def _copy_by_reduce(self, value: Any) -> Any:
        """Copy through the pickle protocol."""
        reducer = copyreg.dispatch_table.get(type(value))
        reduced: Any = reducer(value) if reducer else value.__reduce_ex__(4)
        if isinstance(reduced, str):
            return value
        constructor, arguments, state, items, pairs = (*reduced, None, None, None)[:5]
        constructor, arguments = self.copy(constructor), self.copy(arguments)
        if id(value) in self.memo:  # its class refers to it
            return self.memo[id(value)]
        # A constructor may modify a dictionary argument, since unpickling would give it a new one.
        arguments = [dict(part) if type(part) is dict else part for part in arguments]
        result = self.record_copy(value, constructor(*arguments))
        if type(result) is type(value):
            self._replace_class(result)
        if state is not None and hasattr(result, "__setstate__"):
            result.__setstate__(self.copy(state))
        elif state is not None:
            attributes, slots = state if isinstance(state, tuple) else (state, {})
            getattr(result, "__dict__", {}).update(self.copy_attributes(attributes or {}))
            for name, part in self.copy_attributes(slots).items():
                object.__setattr__(result, name, part)
        for item in items or ():
            result.append(self.copy(item))
        for key, item in pairs or ():
            result[self.copy(key)] = self.copy(item)
        self._count_bytes(sys.getsizeof(result))
        return result

    def _replace_class(self, instance: Any) -> None:
        if (cls := self.copy(type(instance))) is not type(instance):
            object.__setattr__(instance, "__class__", cls)

    def _count_bytes(self, size: int) -> None:
        self.sizes[self._name or "the agent"] += size
        COPY_MEMORY.reserve_bytes(size)
        if size >= _LARGE_BYTES:
            check_copy_size(self.sizes, self.sizes.total())

    def _create_seed(self) -> np.random.SeedSequence:
        assert self.key is not None
        self._stream_count += 1
        return generators.create_stream_seed(self.key, self._stream_count)


_PRECOPIED_KINDS = frozenset({Kind.RESOURCE, Kind.RANDOM_GENERATOR, Kind.JAX_ARRAY, Kind.MODULE})


class _LateCopier:
    """Copies what a run reaches only at run time, such as a module that a function imports."""

    def __init__(self, key: float | None) -> None:
        self.key = key
        self.copied_values: list[tuple[Any, Any]] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return _LateCopier, (self.key,)

    def __call__(self, value: Any, context: CopyContext) -> Any:
        if self.key is not None:
            self.key = generators.derive_key(self.key)
        copier = Copier(self.key, context)
        for original, value_copy in self.copied_values:
            copier.record_copy(original, value_copy)
        copier._late_copier = self
        return copier.copy_root(value)
