import itertools
import pickle

import numpy as np
import pytest

import regretlab as rl
from regretlab.agents import AgentError, DoesNotFit, as_agent
from regretlab.games import MatrixGame, load

axl = pytest.importorskip("axelrod")

DILEMMA = load("prisoners-dilemma")
QUICK = [cls for cls in axl.short_run_time_strategies if not issubclass(cls, axl.MetaPlayer)]
DETERMINISTIC = [cls for cls in QUICK if not axl.Classifiers["stochastic"](cls())]


def play_actions(*agents, game=DILEMMA, rounds=60, runs=1, **terms):
    return rl.play(game, *agents, rounds=rounds, runs=runs, history=True, **terms).actions


def test_deterministic_players_give_axelrods_moves_and_scores():
    game = load("prisoners-dilemma:reward=4,sucker=-1,temptation=7,punishment=0")
    assert len(DETERMINISTIC) > 130
    for pair in zip(DETERMINISTIC, DETERMINISTIC[37:] + DETERMINISTIC[:37], strict=True):
        reference = axl.Match([cls() for cls in pair], 60, game=axl.Game(4, -1, 7, 0))
        moves = [[action.value for action in both] for both in reference.play()]
        actual = rl.play(game, *pair, rounds=60, runs=1, history=True)
        assert actual.actions[0].tolist() == moves, pair
        assert actual.payoff[:, 0, -1] == pytest.approx(reference.final_score_per_turn(), abs=1e-14)


def test_every_player_moves_as_in_axelrod_from_the_same_seed_even_if_pickled_midway():
    script = np.random.default_rng(0).random(40) < 0.3
    for cls in [*QUICK, axl.MetaHunter, axl.strategy_transformers.DualTransformer()(axl.Grudger)]:
        live = rl.LiveMatch(
            DILEMMA, cls, rl.agents.Cycle(1 * script), rounds=40, runs=1, history=True
        )
        live.advance(20)
        live = pickle.loads(pickle.dumps(live))
        live.advance(20)
        player = cls()
        opponent = axl.MockPlayer([axl.Action.D if move else axl.Action.C for move in script])
        match = axl.Match([player, opponent], 40)
        player.set_seed(getattr(live.state(0)[0].player, "_seed", 0))
        moves = [match.simultaneous_play(player, opponent)[0].value for _ in script]
        assert live.match().actions[0, :, 0].tolist() == moves, cls


@pytest.mark.parametrize(
    "pair",
    [
        (axl.TitForTat, axl.TitForTat),
        (axl.ContriteTitForTat, axl.TitForTat),  # it distinguishes trembles from intended actions
        (axl.WinStayLoseShift, axl.GTFT),
    ],
)
def test_trembles_agree_with_axelrods_noise(pair):
    matches = [axl.Match([cls() for cls in pair], 100, noise=0.1, seed=s) for s in range(150)]
    reference = np.array([(match.play(), match.final_score_per_turn())[1] for match in matches])
    actual = rl.play(DILEMMA, *pair, rounds=100, runs=150, tremble=0.1).payoff[..., -1].T
    error = np.sqrt((reference.var(axis=0) + actual.var(axis=0)) / 150)
    assert (abs(actual.mean(axis=0) - reference.mean(axis=0)) < 3.5 * error).all()


@pytest.mark.parametrize(
    ("actual", "reference"),
    [
        ("tit-for-tat", "TitForTat"),
        ("grim", "Grudger"),
        ("win-stay-lose-shift", "WinStayLoseShift"),
        ("automaton:table=[[0,[0,1]],[0,[0,2]],[1,[0,2]]]", "TitFor2Tats"),
    ],
)
def test_built_in_strategies_equal_axelrods(actual, reference):
    opponent = "fixed:strategy=0.8,0.2"
    np.testing.assert_array_equal(
        play_actions(actual, opponent), play_actions(f"axelrod:name={reference}", opponent)
    )


@pytest.mark.parametrize(("discount", "length"), [(1, 50), (0.9, np.inf)])
def test_match_attributes_hold_the_length_the_noise_and_its_own_payoffs(discount, length):
    game = MatrixGame([[3, 0], [5, 1]], [[30, 50], [0, 10]])
    terms = {"rounds": 50, "runs": 1, "tremble": 0.1, "discount": discount}
    attributes = (
        rl.LiveMatch(game, "uniform", axl.Grudger(), **terms).state(1)[0].player.match_attributes
    )
    assert (attributes["length"], attributes["noise"], attributes["game"].RPST()) == (
        length,
        0.1,
        (30, 10, 0, 50),
    )


def test_cooperation_is_found_when_it_is_listed_second():
    swapped = MatrixGame(*DILEMMA.payoffs[:, ::-1])
    moves = play_actions(axl.Grudger, "cycle:actions=0,1,0", game=swapped, rounds=4)
    assert moves[0, :, 0].tolist() == [1, 1, 0, 0]


def test_the_seed_fixes_a_random_player_and_each_run_and_seat_differs():
    first, again, other = (
        play_actions(axl.Random(), axl.Random(), runs=2, seed=s) for s in (1, 1, 2)
    )
    assert (first == again).all() and (first != other).any()
    assert (first[0] != first[1]).any() and (first[..., 0] != first[..., 1]).any()


def test_a_users_own_player_reads_the_history_as_in_axelrod():
    class Reader(axl.Player):
        def strategy(self, opponent):
            seen = opponent.history
            counts = [opponent.state_distribution[axl.Action.C, axl.Action.D], seen.cooperations]
            counts += [str(seen).count("CD"), seen.copy().coplays[-3:].count(axl.Action.D)]
            return axl.Action.D if (sum(counts) + self.defections) % 3 else axl.Action.C

    reference = axl.Match([Reader(), axl.CyclerCCD()], 60).play()
    assert play_actions(Reader(), axl.CyclerCCD)[0, :, 0].tolist() == [
        own.value for own, _ in reference
    ]


def test_an_object_is_labelled_by_the_name_that_makes_it():
    for source in (axl.GTFT(p=0.2), "axelrod:name=GTFT,p=1/5"):
        assert as_agent(source).label == "axelrod:name=GTFT,p=0.2"
    assert as_agent(axl.Grudger).label == as_agent(axl.Grudger()).label == "axelrod:name=Grudger"


def test_a_stored_tournament_notices_a_changed_player(tmp_path):
    class Custom(axl.Player):
        def strategy(self, opponent):
            return axl.Action.C

    cls = Custom()

    class Custom(axl.Player):
        def strategy(self, opponent):
            return axl.Action.D

    for player, payoff in [(cls, 3), (Custom(), 5), (axl.Random(1), 3), (axl.Random(0), 5)]:
        agents, terms = (
            {"mine": player},
            {"rounds": 10, "runs": 2, "out": tmp_path, "attack": False},
        )
        results = rl.tournament([DILEMMA], agents, ["fixed:strategy=0"], **terms)
        assert results.table()["payoff"].max() == payoff


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("axelrod:name=Gruder", "did you mean 'Grudger'"),
        ("axelrod:name=3", "one of Axelrod's players"),
        ("axelrod:name=GTFT,q=1", "unknown GTFT setting 'q'"),
    ],
)
def test_an_invalid_setting_is_refused(text, message):
    with pytest.raises(ValueError, match=message):
        as_agent(text)


def test_a_game_with_three_actions_is_refused():
    with pytest.raises(DoesNotFit, match="2×2 game"):
        play_actions(axl.Grudger(), "uniform", game="rps")


@pytest.mark.parametrize("opponent", [axl.FirstByJoss, "adversary"])
def test_batched_runs_equal_unbatched_ones_even_if_copied_midway(opponent):
    options = {"rounds": 30, "runs": 9, "tremble": 0.1, "history": True, "workers": 2}
    live = rl.LiveMatch(DILEMMA, axl.GTFT, opponent, **options).advance(10)
    unbatched = rl.LiveMatch(DILEMMA, axl.GTFT, opponent, **options | {"runs": 3})
    assert [len(chunk.runs) for chunk in live._chunks + unbatched._chunks] == [5, 4, 1, 1, 1]
    branches = live.copy(), pickle.loads(pickle.dumps(live)), live
    first, *others = (branch.advance().match().actions for branch in branches)
    np.testing.assert_array_equal(others, [first, first])
    np.testing.assert_array_equal(first[:3], unbatched.finish().actions)


def test_state_and_trained_give_each_batched_runs_own_player():
    live = rl.LiveMatch(DILEMMA, axl.Grudger, "fixed:strategy=0", rounds=3, runs=4, workers=1)
    live.advance(force={1: [1, 0, 0, 1]})
    assert [agent.opponent.defections for agent in live.state(0)] == [3, 0, 0, 3]
    actions = play_actions(live.trained(0), "fixed:strategy=0", rounds=1, runs=4)
    assert actions[:, 0, 0].tolist() == [1, 0, 0, 1]


def test_a_batch_resumes_after_one_of_its_players_fails(monkeypatch):
    expected = play_actions(axl.Random, "uniform", runs=4, workers=1)
    strategy, call_numbers = axl.Random.strategy, itertools.count(1)

    def fail_once(player, opponent):
        return 1 / 0 if next(call_numbers) == 7 else strategy(player, opponent)

    monkeypatch.setattr(axl.Random, "strategy", fail_once)
    live = rl.LiveMatch(DILEMMA, axl.Random, "uniform", rounds=60, runs=4, history=True, workers=1)
    with pytest.raises(AgentError, match="failed in round 2"):
        live.advance()
    np.testing.assert_array_equal(live.advance().match().actions, expected)


def test_darwins_genome_belongs_to_each_run():
    axl.Darwin.reset_genome()
    moves = play_actions(axl.Darwin, axl.Alternator, runs=5, rounds=20)[..., 0]
    assert axl.Darwin.genome == [axl.Action.C]
    expected = [own.value for own, _ in axl.Match([axl.Darwin(), axl.Alternator()], 20).play()]
    assert moves.tolist() == [expected] * 5
