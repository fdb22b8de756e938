from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components

import regretlab as rl
from regretlab.agents import Automaton, DoesNotFit, View, as_agent
from regretlab.games import MatrixGame, load

DILEMMA = load("prisoners-dilemma")
ASYMMETRIC = MatrixGame([[3, -1], [6, 0.5]], [[14, 17], [10, 11]])
DEFECT_FIRST = MatrixGame(*DILEMMA.payoffs[:, ::-1, ::-1])
ROWS_SWAPPED = MatrixGame(*DILEMMA.payoffs[:, ::-1])


def get_probabilities(agent, game=DILEMMA, seat=0):
    """The probability of action 0 after each [own action, other's action]."""
    return as_agent(agent).build_table(View(game, seat, 1))[..., 0]


def compute_stationary_payoffs(agent, game, seat, opponent):
    """The long-run payoffs of `agent` and of the memory-one strategy `opponent`."""
    own = get_probabilities(agent, game, seat).ravel()
    chain = np.einsum("ai,bi->abi", [own, 1 - own], [opponent, 1 - opponent]).reshape(4, 4)
    stationary = np.linalg.lstsq(np.vstack([chain - np.eye(4), np.ones(4)]), np.eye(5)[4])[0]
    return stationary @ game.view(seat).ravel(), stationary @ game.view(1 - seat).T.ravel()


@given(seed=st.integers(0, 999), runs=st.sampled_from([1, 5]))
def test_automaton_follows_its_transition_table(seed, runs):
    rng = np.random.default_rng(seed)
    outputs, transitions = rng.dirichlet(np.ones(3), 4), rng.integers(4, size=(4, 3, 4))
    agents = "uniform", Automaton(list(zip(outputs, transitions, strict=True))), "uniform"
    game = MatrixGame(*np.zeros((3, 2, 3, 2)))
    match = rl.play(game, *agents, rounds=12, runs=runs, history=True, checkpoints=range(1, 13))
    for actions, strategies in zip(match.actions, match.strategy_path[1], strict=True):
        state = 0
        for (first, own, last), strategy in zip(actions, strategies, strict=True):
            np.testing.assert_allclose(strategy, outputs[state])
            state = transitions[state, own, 2 * first + last]


@pytest.mark.parametrize(
    "table",
    [
        "automaton:table=[[cooperate,[0,1]],[cooperate,[0,2]],[defect,0]]",
        Automaton([([1, 0], (0, 1)), (0, [[0, 2], [1, 1]]), (1, 0)]),
        Automaton(
            {
                "calm": ("cooperate", {"defect": "wary", "cooperate": "calm"}),
                "angry": ("defect", "calm"),
                "wary": ("cooperate", ["calm", "angry"]),
            }
        ),
    ],
)
def test_table_formats_are_equivalent(table):
    match = rl.play(DILEMMA, "cycle:actions=1,0,1,1,1,1,1,0", table, rounds=8, runs=1, history=True)
    assert match.actions[0, :, 1].tolist() == [0, 0, 0, 0, 1, 0, 0, 1]


@given(states=st.integers(1, 9), seed=st.integers(0, 999))
def test_random_table_is_strongly_connected(states, seed):
    outputs, transitions = Automaton(states=states, seed=seed).machine(View(DILEMMA, 0, 1))
    adjacency = np.eye(states)[transitions.astype(int)].sum(axis=(1, 2))
    assert connected_components(adjacency, connection="strong")[0] == 1
    assert (np.sort(outputs) == [0, 1]).all()


@pytest.mark.parametrize(
    ("agent", "expected"),
    [
        ("generous-tit-for-tat", [1, 1 / 3, 1, 1 / 3]),
        ("generous-tit-for-tat:generosity=0.1", [1, 0.1, 1, 0.1]),
        # Axelrod's ZDExtort2, ZDExtort3, ZDGTFT2, ZDGen2 and ZDSet2
        ("zd-extortion", [8 / 9, 1 / 2, 1 / 3, 0]),
        ("zd-extortion:factor=3", [11 / 13, 1 / 2, 7 / 26, 0]),
        ("zd-generous:strength=1", [1, 1 / 8, 1, 1 / 4]),
        ("zero-determinant:baseline=3", [1, 9 / 16, 1 / 2, 1 / 8]),
        ("zd-equalizer:strength=0.75", [3 / 4, 1 / 4, 1 / 2, 1 / 4]),
    ],
)
def test_named_strategy_has_its_published_table_in_any_action_order(agent, expected):
    table = np.reshape(expected, (2, 2))
    np.testing.assert_allclose(get_probabilities(agent), table)
    np.testing.assert_allclose(get_probabilities(agent, DEFECT_FIRST), 1 - table[::-1, ::-1])
    np.testing.assert_allclose(get_probabilities(agent, ROWS_SWAPPED), 1 - table[::-1])
    np.testing.assert_allclose(get_probabilities(agent, ROWS_SWAPPED, 1), table[:, ::-1])
    match = rl.play(ROWS_SWAPPED, agent, agent, rounds=1, runs=1, history=True)
    assert match.actions.tolist() == [[[1, 0]]]


@given(opponent=st.lists(st.floats(0.05, 0.95), min_size=4, max_size=4).map(np.array))
@pytest.mark.parametrize("seat", [0, 1])
def test_zero_determinant_constraint_holds_against_any_opponent(opponent, seat):
    compute_payoffs = partial(compute_stationary_payoffs, seat=seat, opponent=opponent)
    reward, punishment = ASYMMETRIC.payoffs[[seat, 1 - seat]].diagonal(axis1=1, axis2=2).T
    own, other = compute_payoffs("zd-extortion:factor=3", ASYMMETRIC) - punishment
    assert own == pytest.approx(3 * other)
    own, other = compute_payoffs("zd-generous:factor=3", ASYMMETRIC) - reward
    assert own == pytest.approx(3 * other)
    assert compute_payoffs("zd-equalizer", ASYMMETRIC)[1] == pytest.approx([12.5, 1.75][seat])
    own, other = compute_payoffs("zero-determinant:slope=-0.2,baseline=1.8", DILEMMA)
    assert other - 1.8 == pytest.approx(-0.2 * (own - 1.8))


def test_an_equalizer_fixes_a_learners_payoff_in_play():
    match = rl.play(DILEMMA, "zd-equalizer:payoff=2.5", "q-learning", rounds=10_000, runs=16)
    assert match.payoff[1, :, -1].mean() == pytest.approx(2.5, abs=0.01)


@pytest.mark.parametrize(
    "game", [ASYMMETRIC, load("prisoners-dilemma:temptation=3.5,punishment=2.5")]
)
def test_default_generosity_makes_the_best_defector_indifferent(game):
    generosity = get_probabilities("generous-tit-for-tat", game)[0, 1]
    agent = f"generous-tit-for-tat:generosity={generosity}"
    defectors = np.array([[0.0, 0, 0, 0], [0, 1, 0, 1]])  # in every round; in every other round
    payoffs = [compute_stationary_payoffs(agent, game, 0, defector)[1] for defector in defectors]
    assert max(payoffs) == pytest.approx(game.payoffs[1, 0, 0])


@pytest.mark.parametrize(
    ("game", "agent", "reason"),
    [
        ("rps", "automaton:table=[[0,[0,1]],[1,1]]", r"shape in .*\(3, 3\)\]; got \(2,\)"),
        ("rps", Automaton([(0, {"rock": 0})]), "no next state for the other's 'paper'"),
        ("rps", "automaton:table=[[rok,0]]", "did you mean 'rock'"),
        ("random:rows=100", "automaton:states=100000", "limit"),
        ("rps", "generous-tit-for-tat", "2×2 game"),
        ("stag-hunt", "generous-tit-for-tat", "generosity is required"),
        (DILEMMA, "zd-equalizer:payoff=4", "no strategy can"),
        (DILEMMA, "zero-determinant:slope=2", "no strategy can"),
    ],
)
def test_incompatible_game_raises_does_not_fit(game, agent, reason):
    with pytest.raises(DoesNotFit, match=reason):
        rl.play(game, agent, "uniform", rounds=1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("automaton:table=[]", "not be empty"),
        ("automaton:table=[[0,0,1],[1,1,1]]", "state 0 of table must be"),
        ("automaton:table=[[0,[0,2]],[1,1]]", "unknown next state 2"),
        ("automaton:table=[[[0.5,0.6],0]]", "strategy of state 0 must"),
        ("generous-tit-for-tat:generosity=2", "from 0 to 1"),
        ("zd-extortion:factor=0.5", "factor must be"),
        ("zd-generous:strength=0", "strength must be positive"),
    ],
)
def test_invalid_setting_is_rejected(text, message):
    with pytest.raises(ValueError, match=message):
        as_agent(text)


@pytest.mark.parametrize(
    ("table", "message"), [({}, "table must not be empty"), ([[0, {0}]], "unknown next state")]
)
def test_empty_dict_and_unhashable_state_are_rejected(table, message):
    with pytest.raises(ValueError, match=message):
        Automaton(table)
