"""The intermediate form that readers and catalogue builders return, and that writers take."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from regretlab.core.checks import Floats

GAME_TREE_MESSAGE = (
    "a game tree, in which moves are sequential or random; a game must have one simultaneous move, "
    "and a tree's strategic form can be exponentially larger"
)


class GameRecord(NamedTuple):
    """A game's payoffs and labels, not yet validated.

    Attributes:
        payoffs: One array for each player, or a single matrix.
        actions: Each player's labels, or None where the source has none.
        player_names: The players' names, if the source has them.
        name: The game's name.
        notes: What the reader inferred, for the log, such as "rows named".
        revenue: What non-players receive in each outcome, if the source has it.
    """

    payoffs: Sequence[Any]
    actions: Sequence[Sequence[str] | None] | None = None
    player_names: Sequence[str] | None = None
    name: str = "game"
    notes: Sequence[str] = ()
    revenue: Floats | None = None
