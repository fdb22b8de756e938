import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import regretlab as rl
from regretlab.agents import Cycle, DoesNotFit, MemoryOne, as_agent
from regretlab.games import MatrixGame

TWO_BY_THREE = MatrixGame([[1, 2, 3], [3, 1, 0]])
THREE_PLAYERS = MatrixGame(*np.random.default_rng(0).normal(size=(3, 2, 2, 2)))


def play_actions(game, *agents, rounds=6):
    """[player, round]: the actions of one run."""
    return rl.play(game, *agents, rounds=rounds, runs=1, history=True).actions[0].T.tolist()


@pytest.mark.parametrize(
    ("opponent", "expected"),
    [
        ("uniform", [1 / 3] * 3),
        ("fixed", [1 / 2, 1 / 3, 1 / 6]),
        ("fixed:strategy=0.2,0,0.8", [0.2, 0, 0.8]),
        ("fixed:strategy=paper", [0, 1, 0]),
        ("fixed:strategy=2", [0, 0, 1]),
    ],
)
def test_a_mixed_opponent_draws_from_its_strategy(opponent, expected):
    actions = play_actions("rps", "uniform", opponent, rounds=20_000)[1]
    np.testing.assert_allclose(np.bincount(actions, minlength=3) / 20_000, expected, atol=0.015)


def test_nash_plays_its_strategy_of_the_indexed_equilibrium():
    game = rl.games.load("battle-of-the-sexes")
    for index, (x, y) in enumerate(game.equilibria()):
        match = rl.play(game, f"nash:index={index}", f"nash:index={index}", rounds=3, runs=1)
        np.testing.assert_allclose(np.concatenate(match.last_strategy), [x, y])


@pytest.mark.parametrize(
    ("opponent", "expected"),
    [
        ("cycle", [0, 1, 2, 0, 1, 2]),
        ("cycle:actions=scissors,0", [2, 0, 2, 0, 2, 0]),
        ("cycle:actions=paper", [1] * 6),
        ("switching", [0, 0, 1, 1, 2, 2]),
        ("switching:at=1", [0, 1, 1, 1, 1, 1]),
        ("switching:strategies=scissors,[0,1,0]", [2, 2, 2, 1, 1, 1]),
        ("switching:strategies=2,0,at=1,2,5", [2, 0, 2, 2, 2, 0]),
        ("alternating", [1, 0, 2, 1, 0, 2]),
    ],
)
def test_oblivious_opponent_plays_the_expected_sequence(opponent, expected):
    assert play_actions("rps", "uniform", opponent)[1] == expected


def test_alternating_alternates_in_matching_pennies():
    assert play_actions("matching-pennies", "uniform", "alternating")[1] == [1, 0] * 3


def test_cycle_replays_a_long_recording():
    recording = np.random.default_rng(0).integers(3, size=100_000)
    assert play_actions("rps", Cycle(recording), "uniform", rounds=100_000)[0] == recording.tolist()


@pytest.mark.parametrize(
    ("opponent", "expected"),
    [
        ("tit-for-tat", [0, 0, 0, 1, 0, 1]),
        ("tit-for-tat:first=1", [1, 0, 0, 1, 0, 1]),
        ("memory-one:table=1,0,1,0", [0, 0, 0, 1, 0, 1]),
        ("grim", [0, 0, 0, 1, 1, 1]),
        ("memory-one:table=1,0,0,0", [0, 0, 0, 1, 1, 1]),
        ("win-stay-lose-shift", [0, 0, 0, 1, 1, 0]),
        ("memory-one:table=1,0,0,1", [0, 0, 0, 1, 1, 0]),
        ("win-stay-lose-shift:aspiration=100", [0, 1, 0, 1, 0, 1]),
    ],
)
@pytest.mark.parametrize("seat", [0, 1])
def test_reactive_opponent_plays_the_expected_sequence(opponent, expected, seat):
    agents = [opponent, "cycle:actions=0,0,1,0,1,1"][:: 1 - 2 * seat]
    assert play_actions("prisoners-dilemma", *agents)[seat] == expected


def test_tit_for_tat_copies_by_label():
    game = MatrixGame(np.eye(3), actions=[["a", "b", "c"], ["c", "a", "b"]])
    assert play_actions(game, "cycle", "tit-for-tat", rounds=4)[1] == [0, 1, 2, 0]


def test_grim_punishes_any_other_player():
    assert play_actions(THREE_PLAYERS, "grim", "grim", "cycle:actions=0,1,0", rounds=4)[1] == [
        0,
        0,
        1,
        1,
    ]


@given(payoffs=arrays(float, (3, 2, 3, 4), elements=st.integers(-2, 2)))
def test_best_response_breaks_ties_by_lowest_index(payoffs):
    game = MatrixGame(*payoffs / 10 + 0.7)
    first, own, last = play_actions(game, "uniform", "best-response", "uniform", rounds=30)
    assert own[1:] == payoffs[1][first, :, last].argmax(axis=1)[:-1].tolist()


def test_memory_one_reads_its_table_by_own_action_then_the_others():
    table = np.random.default_rng(0).dirichlet(np.ones(3), (3, 2))
    options = {"rounds": 40, "runs": 4, "history": True, "checkpoints": range(1, 41)}
    match = rl.play(TWO_BY_THREE, "uniform", MemoryOne(table), **options)
    other, own = np.moveaxis(match.actions[:, :-1], -1, 0)
    np.testing.assert_allclose(match.strategy_path[1][:, 1:], table[own, other])


@pytest.mark.parametrize(
    ("game", "opponent", "reason"),
    [
        (TWO_BY_THREE, "tit-for-tat", "must be square; got 2 and 3 actions"),
        (THREE_PLAYERS, "tit-for-tat", "two players"),
        (THREE_PLAYERS, "alternating", "two players"),
        (MatrixGame([[1, 2]]), "grim", "cooperate and punish must differ"),
        ("rps", "fixed:strategy=0.5,0.5", "must have 3 probabilities; got 2"),
        ("rps", "cycle:actions=rock,papr", "did you mean 'paper'"),
        ("rps", "cycle:actions=0,3", "from 0 to 2, not 3"),
        ("rps", "switching:strategies=0,[1,0]", "must have 3 probabilities; got 2"),
        ("rps", "memory-one:table=1,0,1,0", "shape"),
        ("rps", "nash:index=1", "index must be below 1"),
    ],
)
def test_incompatible_game_raises_does_not_fit(game, opponent, reason):
    others = ["uniform"] * (rl.games.load(game).players - 1)
    with pytest.raises(DoesNotFit, match=reason):
        rl.play(game, opponent, *others, rounds=1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("fixed:strategy=0.5,0.6", "sum to 1"),
        ("cycle:actions=[]", "not be empty"),
        ("cycle:actions=0,-1", "at least 0"),
        ("cycle:actions=1,true", "whole number"),
        ("cycle:actions=[0,1],2", "whole number"),
        ("switching:at=5,5", "increasing"),
        ("memory-one:table=1,0,2,0", "non-negative"),
        ("memory-one:table=1,0,1", "table must be"),
        ("win-stay-lose-shift:aspiration=high", "finite number"),
    ],
)
def test_invalid_setting_is_rejected(text, message):
    with pytest.raises(ValueError, match=message):
        as_agent(text)


@pytest.mark.parametrize("name", ["tit-for-tat", "grim", "win-stay-lose-shift"])
def test_a_reciprocator_cooperates_when_defection_is_listed_first(name):
    own = np.array([[1, 5], [0, 3]])
    assert (rl.play((own, own.T), name, name, rounds=5, runs=1).payoff == 3).all()


def test_grim_contributes_the_maximum_and_punishes_with_zero():
    agents = "grim", "grim", "cycle:actions=2,2,1,2"
    match = rl.play("public-goods:levels=3", *agents, rounds=5, runs=1, history=True)
    assert match.actions[0, :, 0].tolist() == [2, 2, 2, 0, 0]
