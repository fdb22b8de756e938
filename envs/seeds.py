"""The seeding of episodes from an environment's `np_random`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.utils import seeding

from regretlab.core.checks import Ints

type EpisodeIds = tuple[Ints, Ints]
"""The seed and the run index of each copy's episode, which determine its random draws."""

_SEED_MODULUS = 2**63


class ReseededOnCopy:
    """Mixin: each copy of an environment that was never seeded gets its own `np_random`.

    SuperSuit pickles one environment many times, and Stable-Baselines3 resets those copies without
    a seed. A copy of an environment that was seeded, or was assigned an `np_random`, keeps it.
    """

    _np_random: np.random.Generator | None = None
    _np_random_seed: int | None = None
    _is_seeded = False

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if not self._is_seeded:
            self._np_random = None

    @property
    def np_random(self) -> np.random.Generator:
        """The generator that seeds episodes. Without a seed, the system seeds it on first use."""
        if self._np_random is None:
            self._np_random, self._np_random_seed = seeding.np_random()
        return self._np_random

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        self._np_random, self._np_random_seed, self._is_seeded = generator, -1, True

    def _seed_generator(self, seed: int) -> None:
        self._np_random, self._np_random_seed = seeding.np_random(seed)
        self._is_seeded = True


class EpisodeSeeds:
    """Derives the `EpisodeIds` of each reset from `np_random`.

    A reset without a seed takes one draw from that generator. If it is the k-th since a reset with
    the seed s, the episode is run k of a match with that seed. Any other draw is used as a seed.
    """

    def __init__(self, copy_count: int = 1) -> None:
        self._copy_count = copy_count
        self._seed: int | None = None

    def seed_ids(
        self, seeds: Sequence[int | None], default: EpisodeIds | None = None
    ) -> EpisodeIds:
        """The ids for a reset with a seed for each copy. The first seed also seeds `np_random`.

        A copy whose seed is None keeps its entry of `default`, which `draw_ids` returned.
        """
        self._initial = default or (np.empty(len(seeds), np.int64), np.empty(len(seeds), np.int64))
        self._seed, self._draw_count = next(seed for seed in seeds if seed is not None), 0
        self._stream: np.random.PCG64 | None = None
        for index, seed in enumerate(seeds):
            if seed is not None:
                self._initial[0][index], self._initial[1][index] = seed % _SEED_MODULUS, 0
        return self._initial

    def draw_ids(self, generator: np.random.Generator) -> EpisodeIds:
        """The ids for a reset without seeds."""
        draw = int(generator.bit_generator.random_raw())
        if offset := self._find_draw_index(draw):
            return self._initial[0].copy(), self._initial[1] + offset
        return draw // 4 + np.arange(self._copy_count), np.zeros(self._copy_count, np.int64)

    def _find_draw_index(self, draw: int) -> int:
        """The 1-based index of `draw` among the seed's draws up to the next one, or 0 if absent."""
        if self._seed is None:
            return 0
        if self._stream is None:
            self._stream = np.random.PCG64(self._seed)
            self._next_draw = self._stream.random_raw()
        if draw == self._next_draw:
            self._next_draw, self._draw_count = self._stream.random_raw(), self._draw_count + 1
            return self._draw_count
        if not self._draw_count:
            return 0
        matches = np.random.PCG64(self._seed).random_raw(self._draw_count) == draw  # if rewound
        return int(matches.argmax()) + 1 if matches.any() else 0
