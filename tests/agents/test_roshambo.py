"""The competition bots: the same moves as in OpenSpiel, and a random stream for each run."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import regretlab as rl
from regretlab.agents import DoesNotFit, Outcome, View, as_agent
from regretlab.agents.opponents.roshambo import PUBLISHED_SCORES, RoShamBo

pyspiel = pytest.importorskip("pyspiel")

RPS = rl.games.load("rps")


def play_actions(*agents, rounds=200, runs=2, seed=0, game=RPS):
    return rl.play(game, *agents, rounds=rounds, runs=runs, seed=seed, history=True).actions


def create_bot(bot, key):
    agent = RoShamBo(bot)
    agent.reset(View(RPS, 1, 1000, key))
    return agent


def play_throw(agent, other):
    action = int(np.argmax(agent.strategy()))
    agent.observe(Outcome(action, other, 0.0, None))
    return action


def test_the_published_bots_are_those_of_open_spiel():
    assert list(PUBLISHED_SCORES) == pyspiel.roshambo_bot_names()
    assert abs(sum(score for score, _ in PUBLISHED_SCORES.values())) < 5  # the game is zero-sum


@pytest.mark.parametrize("seat", [0, 1])
@pytest.mark.parametrize("bot", ["copybot", "freqbot2", "rotatebot", "textbot"])
def test_a_deterministic_bot_plays_as_it_does_in_open_spiel(bot, seat):
    agents = ["uniform", "uniform"]
    agents[seat] = f"roshambo:bot={bot}"
    game = pyspiel.load_game("repeated_game(stage_game=matrix_rps(),num_repetitions=1000)")
    state, native = game.new_initial_state(), pyspiel.make_roshambo_bot(seat, bot)
    for pair in play_actions(*agents, rounds=1000, runs=1)[0].tolist():
        assert native.step(state) == pair[seat]
        state.apply_actions(pair)


@pytest.mark.parametrize("bot", PUBLISHED_SCORES)
def test_interleaved_runs_do_not_disturb_each_other(bot):
    others = np.random.default_rng(0).integers(3, size=150).tolist()
    reference = create_bot(bot, 0.25)
    expected = [play_throw(reference, other) for other in others]
    first, second = create_bot(bot, 0.25), create_bot(bot, 0.75)
    assert [(play_throw(first, other), play_throw(second, 0))[0] for other in others] == expected


def test_threads_do_not_disturb_each_other():
    def play_bots(seed):
        return play_actions("roshambo:bot=randbot", "roshambo:bot=biopic", rounds=1000, seed=seed)

    with ThreadPoolExecutor(4) as pool:
        assert np.array_equal(list(pool.map(play_bots, range(4))), list(map(play_bots, range(4))))


def test_every_seed_seat_and_run_has_its_own_stream():
    played = [play_actions(*["roshambo:bot=randbot"] * 2, seed=seed) for seed in (0, 1)]
    streams = np.swapaxes(played, -1, -2).reshape(8, -1)
    assert len(np.unique(streams, axis=0)) == 8


def test_seeding_each_throw_keeps_a_bots_odds():
    thrown = play_actions("uniform", "roshambo:bot=r226bot", rounds=1000, runs=10)[..., 1]
    pairs = np.bincount((3 * thrown[:, :-1] + thrown[:, 1:]).ravel()) / thrown[:, 1:].size
    assert pairs == pytest.approx(np.outer(*[[0.2, 0.2, 0.6]] * 2).ravel(), abs=0.015)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda a: pickle.loads(pickle.dumps(a))])
def test_a_copy_in_mid_episode_makes_the_same_moves(duplicate):
    agent = create_bot("iocainebot", 0.5)
    for t in range(50):
        play_throw(agent, t * t % 3)
    assert agent.strategy() == agent.strategy()
    clone = duplicate(agent)
    assert [play_throw(clone, t % 2) for t in range(50)] == [
        play_throw(agent, t % 2) for t in range(50)
    ]


def test_a_short_run_is_the_start_of_an_episode():
    episode = play_actions("uniform", "roshambo", rounds=1000, runs=1)
    assert np.array_equal(play_actions("uniform", "roshambo", rounds=30, runs=1), episode[:, :30])


def test_rescaled_payoffs_are_still_the_game():
    rescaled = rl.games.MatrixGame(*(1000 * RPS.payoffs + 7))
    assert np.array_equal(
        play_actions("uniform", "roshambo", game=rescaled), play_actions("uniform", "roshambo")
    )


@pytest.mark.parametrize(
    "game", ["biased-rps", "matching-pennies", "jordan", rl.games.MatrixGame(-RPS.payoffs[0])]
)
def test_another_game_is_refused(game):
    game = rl.games.load(game)
    with pytest.raises(DoesNotFit, match="game must be rock-paper-scissors"):
        rl.play(game, *["roshambo"] * game.players, rounds=10)


def test_a_long_run_and_an_unknown_bot_are_refused():
    with pytest.raises(DoesNotFit, match="rounds must be at most 1,000; got 1,001"):
        rl.play("rps", "uniform", "roshambo", rounds=1001)
    with pytest.raises(ValueError, match="did you mean 'greenberg'"):
        as_agent("roshambo:bot=greenburg")


def test_a_bot_plays_in_a_tournament_and_in_gymnasium():
    import gymnasium

    terms = {"rounds": 100, "runs": 2, "workers": 1}
    bot = "roshambo:bot=rockbot"
    results = rl.tournament(["rps"], ["fixed:strategy=[0,1,0]"], opponents=[bot], **terms)
    assert results.leaderboard()["worst_regret_rate"].notna().all()
    env = gymnasium.make("regretlab:RepeatedGame-v0", game="rps", opponent=bot, rounds=100)
    env.reset(seed=0)
    assert sum(env.step(1)[1] for _ in range(100)) == 100
