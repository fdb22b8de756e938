"""Gives each of several concurrent runs its own `random` and `np.random`.

Threads cannot swap one global state in and out. While such runs play, the functions of both
modules dispatch on a context variable, which also follows a call into its coroutines and
`asyncio.to_thread`. Code outside a run reaches the original functions.

Draws that bypass the dispatch cannot repeat. Those from NumPy's or torch's global generator are
refused. Those from `random`'s are not, because HTTP clients draw their retry jitter there.
"""

import contextlib
import pickle
import random
import threading
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import cached_property, wraps
from typing import Any

import numpy as np

from regretlab.engine.python_agents.global_generators import (
    GLOBAL_GENERATOR_LOCK,
    derive_seeds,
    get_torch_generator,
    serialize_torch_state,
)

_CURRENT_DRAWS: ContextVar[ContextDraws | None] = ContextVar("current_draws", default=None)


class ContextDraws:
    """One run's generators, with the streams that `GlobalDraws` gives for the same keys."""

    def __init__(self, first_key: float, second_key: float) -> None:
        self._python_seed, self._numpy_seed = derive_seeds(first_key, second_key)

    @cached_property
    def python(self) -> random.Random:
        return random.Random(self._python_seed)

    @cached_property
    def numpy(self) -> np.random.RandomState:
        return np.random.RandomState(self._numpy_seed)

    def use_generators(self) -> contextlib.AbstractContextManager[object]:
        """Serve this context's draws, provided that `dispatch_global_draws` is in effect."""
        return _CURRENT_DRAWS.set(self)


@contextlib.contextmanager
def dispatch_global_draws(concurrency: int) -> Iterator[Callable[[], None]]:
    """Dispatch on the context, and yield a check that raises if a draw has bypassed it.

    The check also runs on a normal exit.
    """
    numpy_state, torch_state = _serialize_shared_states()

    def check_shared_states() -> None:
        current_numpy, current_torch = _serialize_shared_states()
        if current_numpy != numpy_state:
            raise _make_draw_error("NumPy", "view.rng", concurrency)
        if current_torch and current_torch != (torch_state or _serialize_initial_torch_state()):
            raise _make_draw_error("torch", "the agent's own torch.Generator", concurrency)

    with _DISPATCHERS:
        yield check_shared_states
        check_shared_states()


class _Dispatchers:
    """Replaces both modules' functions for as long as any thread is inside this context."""

    def __init__(self) -> None:
        self._lock, self._user_count = threading.Lock(), 0
        self._restore = contextlib.ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._user_count:
                self._install_dispatchers(random, random.Random, "python")
                self._install_dispatchers(np.random, np.random.RandomState, "numpy")
            self._user_count += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._user_count -= 1
            if not self._user_count:
                self._restore.close()

    def _install_dispatchers(self, module: Any, generator_class: type, attribute: str) -> None:
        for name in module.__all__:
            if hasattr(generator_class, name):
                original = getattr(module, name)
                self._restore.callback(setattr, module, name, original)
                setattr(module, name, _make_dispatcher(original, attribute, name))


_DISPATCHERS = _Dispatchers()


def _make_dispatcher(original: Callable[..., Any], attribute: str, name: str) -> Callable[..., Any]:
    @wraps(original, assigned=("__name__", "__doc__"))
    def dispatch_draw(*args: Any, **kwargs: Any) -> Any:
        draws = _CURRENT_DRAWS.get()
        function = original if draws is None else getattr(getattr(draws, attribute), name)
        return function(*args, **kwargs)

    return dispatch_draw


def _serialize_shared_states() -> tuple[bytes, bytes | None]:
    """The states of NumPy's and torch's global generators, while no match has borrowed them."""
    with GLOBAL_GENERATOR_LOCK:
        generator = get_torch_generator()
        torch_state = None if generator is None else serialize_torch_state(generator)
        return pickle.dumps(np.random.get_bit_generator().state), torch_state


def _serialize_initial_torch_state() -> bytes:
    """The state that torch's global generator had on import, before any draw."""
    generator = get_torch_generator()
    return serialize_torch_state(type(generator)().manual_seed(generator.initial_seed()))


def _make_draw_error(library: str, alternative: str, concurrency: int) -> ValueError:
    return ValueError(
        f"concurrency must be 1 if {library}'s global generator is used directly during a match, "
        f"since concurrent runs would share it and the seed would not repeat them; got "
        f"{concurrency}. Draw from {alternative} instead"
    )
