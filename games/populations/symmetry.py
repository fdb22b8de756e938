"""Whether a game's players come from one population, or from one each."""

import numpy as np

from regretlab.core.checks import Floats, validate_bool
from regretlab.games.normal_form import NormalForm
from regretlab.games.solve.certificates import compute_quantile_above


def is_symmetric(game: NormalForm) -> bool:
    """Whether permuting the players preserves the game, up to rounding and a constant per player.

    The constant lets a table of win rates count, although its second player is paid −A.
    """
    if len(set(game.shape)) > 1:
        return False
    first = game.payoffs[0]
    return all(
        _has_constant_difference(game.payoffs[i].swapaxes(0, i), first)
        and (i == 1 or _has_constant_difference(first.swapaxes(1, i), first))
        for i in range(1, game.players)
    )


def _has_constant_difference(A: Floats, B: Floats) -> bool:
    """Whether A − B is constant, up to each entry's rounding and 1e-12 of the typical spread."""
    spread = compute_quantile_above(abs(B - np.quantile(B, 0.5, method="lower")), 0, 0.25)
    errors = 1e-12 * spread + 4 * np.spacing(np.maximum(abs(A), abs(B)))
    differences = A - B
    return bool((differences - errors).max() <= (differences + errors).min())


def is_single_population(game: NormalForm, separate: bool | None) -> bool:
    """Whether all players come from one population. By default, if `game` is symmetric."""
    if separate is None:
        return is_symmetric(game)
    if not validate_bool("separate", separate) and not is_symmetric(game):
        raise ValueError(
            f"separate=False requires a symmetric game; got {game.name}. To read a square "
            "table as one, load it with payoffs=symmetric"
        )
    return not separate
