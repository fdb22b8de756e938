"""The Lemke-Howson kernel against QuantEcon's implementation."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from quantecon.game_theory import NormalFormGame, Player, lemke_howson

from regretlab.games import MatrixGame
from regretlab.games.solve.lemke_howson import find_path_endpoints

SIZES, SEEDS = st.integers(1, 25), st.integers(0, 10**6)


@given(SIZES, SIZES, SEEDS)
def test_every_label_reaches_the_equilibrium_of_quantecon(rows, columns, seed):
    A, B = np.random.default_rng(seed).uniform(1, 2, (2, rows, columns))
    reference = NormalFormGame([Player(A), Player(B.T)])
    expected = [np.hstack(lemke_howson(reference, label)) for label in range(rows + columns)]
    actual = [np.hstack(profile) for profile in find_path_endpoints(A, B, 10**6)]
    np.testing.assert_allclose(actual, expected, atol=1e-9)


@given(SIZES, SIZES, SEEDS)
def test_every_label_reaches_an_equilibrium_of_a_degenerate_game(rows, columns, seed):
    game = MatrixGame(*np.random.default_rng(seed).integers(1, 3, (2, rows, columns)))
    gaps = [game.nash_gap(profile) for profile in find_path_endpoints(*game.payoffs, 10**6)]
    assert gaps == pytest.approx([0] * (rows + columns), abs=1e-9)


def test_max_pivots_bounds_all_paths_together():
    """In a coordination game each path ends at its label's pure equilibrium after two pivots."""
    A = 1 + np.eye(5)
    assert [x.argmax() for x, _ in find_path_endpoints(A, A, 7)] == [0, 1, 2]


def test_solving_a_general_sum_game_does_not_import_quantecon():
    code = (
        "import sys, numpy as np, regretlab.games as g; A = np.eye(14);"
        "assert g.MatrixGame(A, np.roll(A, 1, 0)).equilibria();"
        "assert 'quantecon' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
