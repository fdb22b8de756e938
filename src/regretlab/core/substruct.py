"""Substructs: the states of several copies of one rule, stored inside another rule's struct."""

from typing import Any

from regretlab.core.functions import register_compiler_module

register_compiler_module()

PER_COPY_PREFIX, SHARED_PREFIX = "each_", "all_"


def get_substruct(s: Any, index: int) -> Any:
    """Return the state of copy `index`, in a kernel or in Python. `index` has no bounds check.

    Its field `name` is the first that exists of `s.each_name[index]`, `s.all_name` and `s.name`.
    """
    return _InterpretedSubstruct(s, index)


class _InterpretedSubstruct:
    def __init__(self, parent: Any, index: int) -> None:
        vars(self).update(_parent=parent, _index=index)

    def __getattr__(self, name: str) -> Any:
        if hasattr(self._parent, PER_COPY_PREFIX + name):
            return getattr(self._parent, PER_COPY_PREFIX + name)[self._index]
        return getattr(self._parent, self._get_shared_name(name))

    def __setattr__(self, name: str, value: Any) -> None:
        if hasattr(self._parent, PER_COPY_PREFIX + name):
            getattr(self._parent, PER_COPY_PREFIX + name)[self._index] = value
        else:
            setattr(self._parent, self._get_shared_name(name), value)

    def _get_shared_name(self, name: str) -> str:
        return SHARED_PREFIX + name if hasattr(self._parent, SHARED_PREFIX + name) else name
