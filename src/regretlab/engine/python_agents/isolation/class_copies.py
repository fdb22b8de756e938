"""A run's own copy of a user's class.

The copy of `class Mine(Base)` has the method resolution order

    Mine (copy), Bypass, Mine, Base (copy), Bypass, Base, ...

Inheriting from the original keeps `isinstance(agent, Mine)` true and the instance layout equal.
Each `Bypass` forwards lookups past the original, so `super()` reaches the copy of `Base`.
"""

import copyreg
import functools
from collections.abc import Iterable
from types import GetSetDescriptorType, MemberDescriptorType
from typing import Any

_ORIGINAL = "__original_class__"
_NOT_MEMBERS = frozenset(
    f"""{_ORIGINAL} __slots__ __module__ __doc__ __firstlineno__ __static_attributes__ __slotnames__
    __annotate_func__ __annotations_cache__ __abstractmethods__ _abc_impl""".split()
)


class ClassCopy(type):
    """The metaclass of every copy. Instances of the original count as instances of the copy."""

    def __instancecheck__(cls, instance: Any) -> bool:
        return cls.__subclasscheck__(type(instance))

    def __subclasscheck__(cls, subclass: type) -> bool:
        if _ORIGINAL in vars(cls):
            return issubclass(subclass, vars(cls)[_ORIGINAL])
        return type.__subclasscheck__(cls, subclass)


class _Forwarder:
    """Looks `name` up in the classes that follow `original` in the method resolution order."""

    def __init__(self, original: type, name: str) -> None:
        self.original, self.name = original, name

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        if instance is None and self.original not in owner.__mro__:  # the bypass is inspected
            return self
        return getattr(super(self.original, owner if instance is None else instance), self.name)


def get_original_class(cls: type) -> type:
    """Return the class that `cls` is a copy of, or else `cls`."""
    return vars(cls).get(_ORIGINAL, cls) if isinstance(cls, ClassCopy) else cls


def get_declared_bases(cls: type) -> tuple[type, ...]:
    """Return the bases of `cls`, without those that only make it a copy."""
    return cls.__bases__[2:] if _ORIGINAL in vars(cls) else cls.__bases__


def get_members(cls: type) -> dict[str, Any]:
    """Return the methods and class attributes of `cls`, without Python's own bookkeeping."""
    return {
        name: member
        for name, member in vars(cls).items()
        if name not in _NOT_MEMBERS
        and type(member) not in (MemberDescriptorType, GetSetDescriptorType)
    }


def has_plain_layout(cls: type) -> bool:
    """Return whether an instance has a `__dict__`, and no slots or fields in C."""
    return cls.__basicsize__ == object.__basicsize__ and bool(cls.__dictoffset__)


def create_class_copy(original: type, bases: Iterable[type], members: dict[str, Any]) -> type:
    """Create a copy without running a metaclass, `__init_subclass__` or `__set_name__` again."""
    namespace = {
        name: member for name, member in members.items() if not hasattr(member, "__set_name__")
    }
    namespace |= {
        _ORIGINAL: original,
        "__slots__": (),
        "__module__": original.__module__,
        "__qualname__": original.__qualname__,
        "__doc__": original.__doc__,
    }
    bypass = _create_bypass(original, tuple(get_members(original)))
    metaclass = _create_metaclass(type(original))
    cls = type.__new__(metaclass, original.__name__, (bypass, original, *bases), namespace)
    set_members(cls, {name: members[name] for name in members.keys() - namespace.keys()})
    return cls


def set_members(cls: type, members: dict[str, Any]) -> None:
    for name, member in members.items():
        type.__setattr__(cls, name, member)


@functools.lru_cache(256)
def _create_bypass(original: type, names: tuple[str, ...]) -> type:
    namespace: dict[str, Any] = {name: _Forwarder(original, name) for name in names}
    namespace["__module__"] = original.__module__
    namespace["__init_subclass__"] = lambda cls, **keywords: None
    if not has_plain_layout(original):  # assigning `__class__` requires equal layouts
        namespace["__slots__"] = ()
    return type("Bypass", (), namespace)


@functools.cache
def _create_metaclass(original: type) -> type[type]:
    """Plain `pickle` stores a class by name, so it stores a copy as its original."""
    metaclass = type.__new__(type, "ClassCopy", (ClassCopy, original), {})
    copyreg.pickle(metaclass, lambda cls: (get_original_class, (vars(cls)[_ORIGINAL],)))
    return metaclass
