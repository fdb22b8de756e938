"""The 43 bots of the International RoShamBo Programming Competitions, played through OpenSpiel."""

import ctypes
import os
import threading
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from regretlab.agents.base import Agent, DoesNotFit, Outcome, View
from regretlab.core.checks import import_optional, validate_choice
from regretlab.games import load

ROUNDS_PER_EPISODE = 1000

# fmt: off
PUBLISHED_SCORES = {
    "actr_lag2_decay": (146.3, 236.9), "adddriftbot2": (-41.9, 283.9),
    "addshiftbot3": (-78.1, 342.4), "antiflatbot": (-648.5, 999.0), "antirotnbot": (121.4, 58.6),
    "biopic": (196.4, 36.7), "boom": (169.1, 27.9), "copybot": (-475.3, 997.0),
    "debruijn81": (10.2, 301.7), "driftbot": (-49.6, 263.5), "flatbot3": (-72.0, 416.5),
    "foxtrotbot": (-51.1, 407.4), "freqbot2": (-341.7, 999.0), "granite": (149.2, 241.8),
    "greenberg": (288.16, 3.648), "halbot": (212.4, 176.2), "inocencio": (17.6, 579.9),
    "iocainebot": (255.0, 5.0), "marble": (148.8, 241.0), "markov5": (111.2, 18.7),
    "markovbails": (111.2, 17.6), "mixed_strategy": (114.1, 83.5), "mod1bot": (203.2, 90.2),
    "multibot": (56.1, 307.1), "peterbot": (-174.2, 928.0), "phasenbott": (232.2, 111.7),
    "pibot": (4.5, 81.0), "piedra": (146.1, 41.4), "predbot": (167.1, 267.7),
    "r226bot": (-212.7, 399.8), "randbot": (0.3, 1.2), "robertot": (177.7, 50.2),
    "rockbot": (-610.2, 1000.0), "rotatebot": (-602.6, 998.1), "russrocker4": (172.3, 529.8),
    "shofar": (152.0, 16.9), "sunCrazybot": (-83.6, 578.1), "sunNervebot": (138.1, 45.5),
    "sweetrock": (146.2, 41.2), "switchalot": (-83.0, 315.6), "switchbot": (-173.2, 497.2),
    "textbot": (-73.4, 185.0), "zq_move": (124.9, 368.7),
}
"""Each bot's population return and exploitability, to about 0.1: the mean of its row, and its
largest loss, in the cross-table of Lanctot and others (2023). OpenSpiel holds that table as
`open_spiel/data/paper_data/pbe_rrps/bot_table_file.txt`."""
# fmt: on

_PURE_STRATEGIES = np.eye(3).tolist()
_RANDOM_LOCK = threading.Lock()


@dataclass(eq=False)
class RoShamBo(Agent):
    """A bot from the RoShamBo competitions, for up to 1,000 rounds of rock-paper-scissors.

    The bots draw from the C library's `random()`, which the whole process shares. It is seeded
    again for each throw, under a lock, so a run's draws do not depend on any other run.
    Needs the `open-spiel` extra. Lanctot and others (2023).

    Args:
        bot: One of the 43 names in `PUBLISHED_SCORES`.
    """

    name = "roshambo"
    kind = "opponent"
    reads_payoffs = False
    bot: str = "greenberg"

    def __post_init__(self) -> None:
        validate_choice("bot", self.bot, PUBLISHED_SCORES)

    def check_fit(self, view: View) -> None:
        rps = load("rps").view(0)
        if view.game.shape != (3, 3) or not np.allclose(view.scaled, (rps + 1) / 2):
            raise DoesNotFit(
                f"game must be rock-paper-scissors, in that action order; got {view.game.name}"
            )
        if view.rounds > ROUNDS_PER_EPISODE:
            raise DoesNotFit(f"rounds must be at most {ROUNDS_PER_EPISODE:,}; got {view.rounds:,}")
        if os.name != "posix":
            raise DoesNotFit(f"seeding the bots requires Linux or macOS; got os.name={os.name!r}")
        import_optional("pyspiel", "open-spiel")

    def reset(self, view: View) -> None:
        self._seeds = view.rng.integers(1, 2**31 - 1, ROUNDS_PER_EPISODE + 1).tolist()
        self._history: list[tuple[int, int]] = []
        self._episode: _Episode | None = None

    def strategy(self) -> list[float]:
        if self._episode is None:
            self._episode = _Episode(self.bot, self._seeds)
        return _PURE_STRATEGIES[self._episode.get_move(self._history)]

    def observe(self, outcome: Outcome) -> None:
        self._history.append((outcome.action, outcome.other))

    def __getstate__(self) -> dict[str, Any]:
        """OpenSpiel's bots cannot be copied, so a copy replays the history from the same seeds."""
        return vars(self) | {"_episode": None}


class _Episode:
    """One bot and its OpenSpiel state. `bot.step` must run exactly once for each throw."""

    def __init__(self, name: str, seeds: list[int]) -> None:
        pyspiel, game, self.srandom = _load_open_spiel()
        self.state, self.seeds, self.throw = game.new_initial_state(), seeds, 0
        with _RANDOM_LOCK:
            self.srandom(seeds[-1])
            # Even for a shorter run: greenberg reads 1,000 entries, whatever length it is given.
            self.bot = pyspiel.make_roshambo_bot(0, name, ROUNDS_PER_EPISODE)
        self._compute_move()

    def get_move(self, history: list[tuple[int, int]]) -> int:
        while self.throw < len(history):
            self.state.apply_actions(history[self.throw])
            self.throw += 1
            self._compute_move()
        return self.move

    def _compute_move(self) -> None:
        with _RANDOM_LOCK:
            self.srandom(self.seeds[self.throw])
            self.move: int = self.bot.step(self.state)


@cache
def _load_open_spiel() -> tuple[Any, Any, Any]:
    pyspiel = import_optional("pyspiel", "open-spiel")
    game = pyspiel.load_game(
        f"repeated_game(stage_game=matrix_rps(),num_repetitions={ROUNDS_PER_EPISODE})"
    )
    return pyspiel, game, ctypes.PyDLL(None).srandom
