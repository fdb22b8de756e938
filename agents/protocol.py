"""Validation of a user's agent against the methods that the engine calls.

An object with no learning method (`observe`, or `update` for a `Rule`) and with public methods
outside the protocol is refused: nothing would call those methods, so it could not learn. Setting
the learning method to None declares that this is intended.
"""

import functools
import inspect
import sys
from collections.abc import Collection
from typing import Any

from regretlab.agents.base import Agent, AgentError, Outcome
from regretlab.core.modules import is_built_in_module, is_user_module

PROTOCOL_METHODS = ("strategy", "observe", "reset", "check_fit", "bound", "freeze")
"""The methods that the engine calls on an object that does not subclass `Agent`."""

_NONCALLABLE_METHOD_TYPES = classmethod | functools.partialmethod | functools.singledispatchmethod


def validate_protocol(instance: Any, entry_point: Any = None) -> None:
    """Raise `AgentError` if an agent in Python cannot play, or cannot learn.

    Args:
        instance: The user's object.
        entry_point: The bound method that is called with the history, in place of `strategy`.
    """
    name = type(instance).__name__
    if entry_point is None and not implements_method(instance, "strategy"):
        methods = list_extra_methods(type(instance), PROTOCOL_METHODS)
        raise AgentError(
            f"{name} has no strategy() method. An agent chooses in strategy(self) and learns in "
            "observe(self, outcome)"
            + (f"; the engine never calls {format_methods(methods)}" if methods else "")
        )
    if implements_method(instance, "observe") or getattr(instance, "observe", ...) is None:
        return
    methods = list_extra_methods(type(instance), PROTOCOL_METHODS)
    if methods := [method for method in methods if getattr(instance, method) != entry_point]:
        raise AgentError(
            f"{name} has no observe() method, and the engine never calls "
            f"{format_methods(methods)}. An agent learns only in observe(self, outcome): give "
            "its learning method that name, or set observe = None in the class if it needs none"
        )


def implements_method(instance: Any, name: str) -> bool:
    """Whether `instance` has a method `name` other than the default of `Agent`."""
    method = getattr(instance, name, None)
    return callable(method) and getattr(method, "__func__", method) is not getattr(Agent, name)


def list_extra_methods(cls: type, protocol: Collection[str] = ()) -> list[str]:
    """The public methods that the user's classes add to `protocol` and to their library bases.

    An override, such as `forward` in a `torch.nn.Module`, belongs to the library's own protocol.
    A class in an installed package counts as the user's if that package defines its `strategy`.
    """
    packages = {_get_package(base) for base in cls.__mro__ if "strategy" in vars(base)}
    methods, inherited = set[str](), set(protocol)
    for base in cls.__mro__[:-1]:
        module = base.__module__
        if not is_built_in_module(module) and (
            _get_package(base) in packages or is_user_module(sys.modules.get(module))
        ):
            methods.update(name for name, value in vars(base).items() if _is_method(value))
        else:
            inherited.update(vars(base))
    return sorted(name for name in methods - inherited if not name.startswith("_"))


def format_methods(names: Collection[str]) -> str:
    """Method names for an error message, as in `act(), update()`."""
    return ", ".join(f"{name}()" for name in names)


def ignore_outcome(outcome: Outcome) -> None:
    """The no-op that replaces an `observe` of None."""


def _get_package(cls: type) -> str:
    return cls.__module__.partition(".")[0]


def _is_method(value: Any) -> bool:
    """False for a property, a nested class, and callable data such as a network."""
    if not callable(value):
        return isinstance(value, _NONCALLABLE_METHOD_TYPES)
    decorated = hasattr(value, "__wrapped__")
    return not inspect.isclass(value) and (decorated or hasattr(type(value), "__get__"))
