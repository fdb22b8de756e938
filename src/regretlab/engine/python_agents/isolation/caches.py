"""`functools.cache` and `lru_cache`, in a form whose entries can be copied and pickled."""

import functools
import gc
from collections import OrderedDict
from types import MethodType
from typing import Any

LruCacheWrapper: Any = type(functools.cache(len))
_KEYWORD_MARK = next(x for x in gc.get_referents(functools.cache(len)) if type(x) is object)
"""What separates positional from keyword arguments in the keys of functools."""


class _KeywordMark:
    """Replaces that separator, since a class keeps its identity when pickled."""


class FunctionCache:
    """A cache with the function, parameters and current entries of an `lru_cache` wrapper."""

    def __init__(self, wrapper: Any) -> None:
        vars(self).update(vars(wrapper))
        del vars(self)["cache_parameters"]
        self._parameters = wrapper.cache_parameters()
        self._hits, self._misses, self._maxsize, _ = wrapper.cache_info()
        self._entries = OrderedDict(
            (_convert_key(key), result) for key, result in _read_entries(wrapper)
        )

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        key = args
        if kwargs:
            key += (_KeywordMark, *(part for item in kwargs.items() for part in item))
        if self._parameters["typed"]:
            key += tuple(map(type, (*args, *kwargs.values())))
        entries = self._entries
        if key in entries:
            self._hits += 1
            entries.move_to_end(key)
            return entries[key]
        self._misses += 1
        result = entries[key] = vars(self)["__wrapped__"](*args, **kwargs)
        if self._maxsize is not None and len(entries) > self._maxsize:
            entries.popitem(last=False)
        return result

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def cache_info(self) -> Any:
        return functools._CacheInfo(self._hits, self._misses, self._maxsize, len(self._entries))

    def cache_parameters(self) -> dict[str, Any]:
        return dict(self._parameters)

    def cache_clear(self) -> None:
        self._entries.clear()
        self._hits = self._misses = 0


def _read_entries(wrapper: Any) -> list[tuple[Any, Any]]:
    """Return the (key, result) pairs, which only the garbage collector's references expose."""
    _, _, maxsize, size = wrapper.cache_info()
    fields = gc.get_referents(wrapper)[1:]  # the first is its type
    if maxsize is None:
        return list(fields[0].items())
    return [(fields[3 * i], fields[3 * i + 1]) for i in range(size)]  # least recently used first


def _convert_key(key: Any) -> tuple[Any, ...]:
    """functools uses a single `int` or `str` argument as the key itself."""
    if not isinstance(key, tuple):
        return (key,)
    return tuple(_KeywordMark if part is _KEYWORD_MARK else part for part in key)
