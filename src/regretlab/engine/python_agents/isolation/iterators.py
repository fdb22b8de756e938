"""Restores copying and pickling of common `itertools` iterators, which Python 3.14 removed.

Their state has no public accessor, so it is read from the garbage collector's references.
"""

import copyreg
import gc
from collections.abc import Iterator
from itertools import chain, count, cycle, islice, repeat
from operator import length_hint
from typing import Any


def register_iterator_reducers() -> None:
    copyreg.pickle(count, _reduce_count)
    copyreg.pickle(cycle, _reduce_cycle)
    copyreg.pickle(repeat, _reduce_repeat)
    copyreg.pickle(chain, _reduce_chain)


def _get_fields(iterator: Iterator[Any]) -> list[Any]:
    return gc.get_referents(iterator)[1:]  # the first is its type


def _reduce_count(iterator: count[Any]) -> tuple[Any, ...]:
    fields = _get_fields(iterator)
    if len(fields) == 1:  # with an integer start and step 1, the position is a C integer
        fields.insert(0, int(repr(iterator).removeprefix("count(").removesuffix(")")))
    return count, tuple(fields)


def _reduce_cycle(iterator: cycle[Any]) -> tuple[Any, ...]:
    *source, saved_items = _get_fields(iterator)
    if source:
        return _restore_cycle, (source[0], list(saved_items))
    return cycle, (list(islice(iterator, len(saved_items))),)  # a full period keeps its position


def _restore_cycle(source: Iterator[Any], saved_items: list[Any]) -> cycle[Any]:
    iterator = cycle(source)
    _get_fields(iterator)[-1].extend(saved_items)
    return iterator


def _reduce_repeat(iterator: repeat[Any]) -> tuple[Any, ...]:
    (item,), remaining = _get_fields(iterator), length_hint(iterator, -1)
    return repeat, (item,) if remaining < 0 else (item, remaining)


def _reduce_chain(iterator: chain[Any]) -> tuple[Any, ...]:
    return _restore_chain, tuple(_get_fields(iterator))


def _restore_chain(iterables: Any = (), active: Any = ()) -> chain[Any]:
    return chain(active, chain.from_iterable(iterables))
