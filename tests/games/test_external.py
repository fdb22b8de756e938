"""Conversion of other libraries' games, checked against those libraries' own payoff lookups."""

import itertools

import numpy as np
import pytest
from quantecon.game_theory import NormalFormGame

from regretlab.games import MatrixGame, load

PAYOFFS = np.random.default_rng(0).integers(-9, 9, (3, 2, 3, 4)) / 4


@pytest.mark.parametrize("shape", [(2, 2), (2, 3, 4)])
def test_quantecon_game_is_converted(shape):
    reference = NormalFormGame(np.random.default_rng(1).random((*shape, len(shape))))
    for game in (load(reference), MatrixGame(reference)):
        for joint in np.ndindex(shape):
            assert game.payoffs[:, *joint].tolist() == list(reference[joint])


def test_pygambit_game_is_converted():
    gambit = pytest.importorskip("pygambit")
    reference = gambit.StrategicGame.from_arrays(*PAYOFFS, title="three")
    game = load(reference)
    assert np.array_equal(game.payoffs, PAYOFFS)
    assert (game.name, game.player_names) == ("three", tuple(reference.players))
    assert game.actions[1] == tuple(reference.get_strategies(game.player_names[1]))
    with pytest.raises(ValueError, match=r"game tree.*to_arrays"):
        load(gambit.ExtensiveGame(["a", "b"]))


def test_open_spiel_games_are_converted():
    pyspiel = pytest.importorskip("pyspiel")
    assert np.array_equal(load(pyspiel.create_tensor_game(list(PAYOFFS))).payoffs, PAYOFFS)
    rectangular = pyspiel.create_matrix_game(*PAYOFFS[:2, 0].tolist())
    assert np.array_equal(load(rectangular).payoffs, PAYOFFS[:2, 0])
    assert load(pyspiel.load_game("matrix_rps")).actions[1] == ("Rock", "Paper", "Scissors")
    for name in ("matrix_bos", "blotto(coins=3,fields=2,players=3)"):
        game = load(reference := pyspiel.load_game(name))
        for joint in itertools.product(*map(range, game.shape)):
            (state := reference.new_initial_state()).apply_actions(list(joint))
            assert game.payoffs[:, *joint].tolist() == state.returns()


@pytest.mark.parametrize("name", ["kuhn_poker", "goofspiel", "tic_tac_toe"])
def test_an_open_spiel_tree_is_refused(name):
    with pytest.raises(ValueError, match=f"{name} is a game tree, in which"):
        load(pytest.importorskip("pyspiel").load_game(name))
