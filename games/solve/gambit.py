"""Nash equilibria by Gambit's enumerations, from the `gambit` extra."""

import logging
import math

import numpy as np

from regretlab.core.checks import import_optional
from regretlab.games.normal_form import NormalForm
from regretlab.games.solve.certificates import is_certified
from regretlab.games.solve.search import Profile, prune_profile

_MAX_BIMATRIX_ACTIONS = 16
_MAX_SUPPORTS = 4000
_MAX_PLAYERS = 6


def enumerate_with_gambit(game: NormalForm) -> list[Profile]:
    """Two players' extreme equilibria, or the isolated ones of more, smallest support first."""
    if game.players == 2:
        is_small = sum(game.shape) <= _MAX_BIMATRIX_ACTIONS
    else:
        supports = math.prod(2**m - 1 for m in game.shape)
        is_small = game.players <= _MAX_PLAYERS and supports <= _MAX_SUPPORTS
    if not is_small:
        raise ValueError(
            f"{game.name}, of shape {game.shape}, is too large for solver='gambit'; the limit is "
            f"about 8×8, 4×4×4, or {_MAX_PLAYERS} players with two actions"
        )
    gambit = import_optional("pygambit", "gambit")
    gambit_game = gambit.StrategicGame.from_arrays(*game.payoffs)
    method = gambit.nash.enummixed_solve if game.players == 2 else gambit.nash.enumpoly_solve
    result = method(gambit_game)
    profiles = [
        prune_profile(game, [np.array([float(p) for _, p in strategy]) for strategy in profile])
        for profile in result.equilibria
    ]
    certified = [profile for profile in profiles if is_certified(game, profile)]
    if not result.success or len(certified) < len(profiles):
        logging.getLogger("regretlab").warning("Gambit did not solve some supports.")
    certified.sort(key=lambda p: (np.count_nonzero(np.hstack(p)), *-np.hstack(p).round(9)))
    return certified
