"""Converts other libraries' games. Only libraries that are already imported are checked."""

import itertools
import sys
from typing import Any

import numpy as np

from regretlab.core.modules import get_imported_classes
from regretlab.games.files.nfg import parse_nfg
from regretlab.games.files.record import GAME_TREE_MESSAGE, GameRecord
from regretlab.games.size import check_game_size


def convert_external_game(source: Any) -> GameRecord | None:
    """Convert a game of nashpy, QuantEcon, pygambit or OpenSpiel. Return None for other types."""
    if isinstance(source, get_imported_classes("nashpy", "Game")):
        return GameRecord(source.payoff_matrices)
    if isinstance(source, get_imported_classes("quantecon.game_theory", "NormalFormGame")):
        return GameRecord(list(np.moveaxis(source.payoff_profile_array, -1, 0)))
    if isinstance(source, get_imported_classes("pygambit", "Game")):
        extensive = isinstance(source, get_imported_classes("pygambit", "ExtensiveGame"))
        if extensive or getattr(source, "is_tree", False):
            raise ValueError(
                f"this is {GAME_TREE_MESSAGE}; to play that form, load game.to_arrays()"
            )
        return parse_nfg(source.to_nfg())._replace(name=source.title or "game")
    if isinstance(source, get_imported_classes("pyspiel", "Game")):
        return _convert_open_spiel_game(source, sys.modules["pyspiel"])
    return None


def _convert_open_spiel_game(game: Any, pyspiel: Any) -> GameRecord:
    name, players = game.get_type().short_name, range(game.num_players())
    state = game.new_initial_state()
    if game.max_game_length() > 1 or not state.is_simultaneous_node():
        conversion = "pyspiel.extensive_to_tensor_game(game)"
        raise ValueError(f"{name} is {GAME_TREE_MESSAGE}; to play that form, load {conversion}")
    legal = [state.legal_actions(player) for player in players]
    shape = list(map(len, legal))
    check_game_size(shape)
    if isinstance(game, pyspiel.MatrixGame | pyspiel.TensorGame):
        payoffs = np.array([game.player_utilities(player) for player in players])
    else:  # such as blotto, which evaluates one joint action at a time
        returns = []
        for joint in itertools.product(*legal):
            (terminal := state.clone()).apply_actions(joint)
            returns.append(terminal.returns())
        payoffs = np.transpose(returns)
    actions = [[state.action_to_string(player, a) for a in legal[player]] for player in players]
    return GameRecord(list(payoffs.reshape(-1, *shape)), actions, name=name or "game")
