"""Seeds the global generators of `random`, NumPy and torch (CPU) for one run at a time.

Runs that overlap in threads use `context_generators.py` instead.
"""

import contextlib
import pickle
import random
import sys
import threading
from collections.abc import Iterator
from contextvars import ContextVar
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

GLOBAL_GENERATOR_LOCK = threading.RLock()
_TORCH_SEED: ContextVar[int | None] = ContextVar("torch_seed", default=None)
"""The seed for torch's generator, in case the current run is the first to import torch."""


class _GeneratorStates(NamedTuple):
    python: Any
    numpy: Any
    torch: bytes | None
    """None while torch is not loaded."""


@contextlib.contextmanager
def acquire_global_generators() -> Iterator[None]:
    """Let runs use the global generators, and restore the caller's states on exit."""
    with GLOBAL_GENERATOR_LOCK, contextlib.ExitStack() as cleanup:
        cleanup.callback(_set_states, _get_states(), None)
        cleanup.callback(_TORCH_SEED.reset, _TORCH_SEED.set(None))
        if "torch" not in sys.modules:
            sys.meta_path.insert(0, hook := _TorchImportHook())
            cleanup.callback(sys.meta_path.remove, hook)
        yield


class GlobalDraws:
    """One run's own states of the global generators, to be used while they are borrowed."""

    def __init__(self, first_key: float, second_key: float) -> None:
        self._python_seed, self._numpy_seed = derive_seeds(first_key, second_key)
        self._torch_seed = self._python_seed + self._numpy_seed[1]
        self._states: _GeneratorStates | None = None

    def restore_states(self) -> None:
        """Set the generators to this run's saved states, or seed them."""
        _TORCH_SEED.set(self._torch_seed)
        if self._states is None:
            random.seed(self._python_seed)
            np.random.seed(self._numpy_seed)  # noqa: NPY002
            _set_torch_state(None, self._torch_seed)
        else:
            _set_states(self._states, self._torch_seed)

    @contextlib.contextmanager
    def use_generators(self) -> Iterator[None]:
        """`restore_states`, and save the generators' states on exit."""
        self.restore_states()
        try:
            yield
        finally:
            self._states = _get_states()

    def has_drawn(self) -> bool:
        """Whether anything was drawn since `restore_states`. It also resets the generators."""
        current = pickle.dumps(_get_states())
        self.restore_states()
        return current != pickle.dumps(_get_states())


def derive_seeds(first_key: float, second_key: float) -> tuple[int, tuple[int, int]]:
    """The seeds of `random` and `np.random` for two keys in [0, 1)."""
    return int(first_key * 2**52), divmod(int(second_key * 2**52), 2**32)


def get_torch_generator() -> Any:
    """torch's global CPU generator, or None if torch is not loaded."""
    return getattr(sys.modules.get("torch"), "default_generator", None)


def serialize_torch_state(generator: Any) -> bytes:
    """A generator's state in a form that can be unpickled without importing torch."""
    return generator.get_state().numpy().tobytes()


class _TorchImportHook:
    """Seeds torch when an agent imports it during a run, as it may in a fresh worker process."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == "torch" else None
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_seed(module: ModuleType) -> None:
                states = _get_states()  # the import's own draws must not count in this run
                execute(module)
                if (seed := _TORCH_SEED.get()) is not None:
                    _set_states(states._replace(torch=None), seed)

            spec.loader.exec_module = execute_and_seed  # type: ignore[method-assign]
        return spec


def _get_states() -> _GeneratorStates:
    generator = get_torch_generator()
    torch_state = None if generator is None else serialize_torch_state(generator)
    return _GeneratorStates(random.getstate(), np.random.get_state(), torch_state)  # noqa: NPY002


def _set_states(states: _GeneratorStates, torch_seed: int | None) -> None:
    random.setstate(states.python)
    np.random.set_state(states.numpy)  # noqa: NPY002
    _set_torch_state(states.torch, torch_seed)


def _set_torch_state(state: bytes | None, seed: int | None) -> None:
    """Restore `state`; without it, use `seed`; without either, seed from the system."""
    if (generator := get_torch_generator()) is None:
        return
    if state is not None:
        generator.set_state(sys.modules["torch"].from_numpy(np.frombuffer(state, np.uint8).copy()))
    elif seed is not None:
        generator.manual_seed(seed)
    else:
        generator.seed()
