"""Recognises the standard random generators, and gives each copy of one a new stream."""

import copy
import random
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from regretlab.core.modules import get_imported_classes

_GENERATOR_TYPES = (np.random.BitGenerator, np.random.SeedSequence, random.Random)


class Reseedable:
    """A class of ours whose draws come from keys rather than from a generator."""

    def reseed(self, seed: int) -> None:
        """Make all later draws depend on `seed`."""
        raise NotImplementedError


def is_random_generator(cls: type) -> bool:
    """Return whether instances hold a stream directly. A NumPy `Generator` only wraps one."""
    bases = (*_GENERATOR_TYPES, np.random.RandomState, *get_imported_classes("torch", "Generator"))
    return issubclass(cls, bases) and not issubclass(cls, random.SystemRandom)


def is_jax_key(array: Any) -> bool:
    """Return whether a JAX array is a typed key, or the two unsigned words that `PRNGKey` gives."""
    dtypes = sys.modules["jax"].dtypes
    typed = dtypes.issubdtype(array.dtype, dtypes.prng_key)
    return bool(typed or (array.dtype == np.uint32 and array.shape == (2,)))


def create_stream_seed(key: float, index: int) -> np.random.SeedSequence:
    """Return the seed of a copy's generator `index`. It differs from all that `view.rng` spawns."""
    return np.random.SeedSequence(int(key * 2**53), spawn_key=(2**32 - 1, index))


def derive_key(key: float) -> float:
    """Return a key in [0, 1) whose streams are independent of those of `key`."""
    return to_integer_seed(create_stream_seed(key, 0)) % 2**53 / 2**53


def to_integer_seed(seed: np.random.SeedSequence) -> int:
    """Convert `seed` for libraries that take a signed 64-bit integer."""
    return int(seed.generate_state(1, np.uint64)[0]) >> 1


def reseed_owner(owner: Any, create_seed: Callable[[], np.random.SeedSequence]) -> None:
    """Reseed a copied object whose random stream is not held in a standard generator."""
    if isinstance(owner, Reseedable):
        owner.reseed(to_integer_seed(create_seed()))
    elif isinstance(owner, get_imported_classes("gymnasium", "Space")) and not owner._np_random:
        owner.seed(to_integer_seed(create_seed()))  # it would seed itself from the system


def reseed_generator(generator: Any, seed: np.random.SeedSequence) -> Any:
    """Return a new generator of the same type as `generator`, which is not modified."""
    if isinstance(generator, np.random.SeedSequence):
        return seed
    if isinstance(generator, np.random.BitGenerator):
        return type(generator)(seed)
    if isinstance(generator, np.random.RandomState):
        return type(generator)(np.random.MT19937(seed))
    if isinstance(generator, random.Random):
        result = copy.copy(generator)
        vars(result).update(copy.deepcopy(vars(generator)))
        result.seed(to_integer_seed(seed))
        return result
    if isinstance(generator, get_imported_classes("torch", "Generator")):
        return type(generator)(device=generator.device).manual_seed(to_integer_seed(seed))
    keys = sys.modules["jax"].random
    words = keys.key_data(generator)
    new_words = seed.generate_state(words.size).reshape(words.shape)
    if generator.dtype == np.uint32:
        return sys.modules["jax"].numpy.asarray(new_words)
    return keys.wrap_key_data(new_words, impl=keys.key_impl(generator))
