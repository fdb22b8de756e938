"""A run's own copy of a user's module: the globals of its copied functions."""

import builtins
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

from regretlab.core.modules import is_user_module

_SELF = "__module_copy__"
_CONTEXT = "__copy_context__"
IDENTITY_NAMES = ("__name__", "__file__", "__package__", "__path__")


@dataclass
class CopyContext:
    """What the module copies of one run need in order to copy more variables during play.

    Attributes:
        copy_later: Copies a value that the run reaches only at run time.
        modules: The run's copy of each module, by name.
    """

    copy_later: Callable[[Any, CopyContext], Any]
    modules: dict[str, ModuleCopy] = field(default_factory=dict)


class ModuleCopy(ModuleType):
    """Holds the variables that reachable code names. Any other is copied on first access."""

    def __init__(self) -> None:
        super().__init__("")
        vars(self)[_SELF] = self
        vars(self)["__builtins__"] = vars(builtins) | {"__import__": _import_copy}

    def __getattr__(self, name: str) -> Any:
        original = sys.modules.get(vars(self)["__name__"])
        if original is None or name.startswith("__"):
            raise AttributeError(f"module {vars(self)['__name__']!r} has no attribute {name!r}")
        context = vars(self)[_CONTEXT]
        return vars(self).setdefault(name, context.copy_later(getattr(original, name), context))


def create_module_copy(namespace: dict[str, Any], context: CopyContext) -> ModuleCopy:
    """Create an empty copy of the module whose globals are `namespace`."""
    module = ModuleCopy()
    vars(module).update({name: namespace[name] for name in IDENTITY_NAMES if name in namespace})
    vars(module)[_CONTEXT] = context
    return module


def get_context(namespace: dict[str, Any]) -> CopyContext | None:
    """Return the context of a module copy's globals, or None for an original's."""
    return namespace.get(_CONTEXT)


def get_variables(namespace: dict[str, Any]) -> dict[str, Any]:
    """Return the user's variables among a module's globals."""
    return {k: v for k, v in namespace.items() if not is_dunder(k)}


def is_dunder(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


def get_module_state(namespace: dict[str, Any]) -> dict[str, Any]:
    """Return what a pickle of the module has to hold."""
    return {k: v for k, v in namespace.items() if k not in (_SELF, "__builtins__")}


def _import_copy(name: str, globals: Any = None, *args: Any, **kwargs: Any) -> ModuleType:
    """An `import` statement inside a copied function gives the run's copy of a user's module."""
    module = builtins.__import__(name, globals, *args, **kwargs)
    context = get_context(globals or {})
    if context is None or not is_user_module(module):
        return module
    return context.modules.get(module.__name__) or context.copy_later(module, context)
