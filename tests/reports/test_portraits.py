import numpy as np
import pytest
from matplotlib.figure import Figure
from plot_helpers import get_legend_labels, get_marker_points

import regretlab as rl
from regretlab.reports.populations import plot_portrait


def draw_portrait(source, **settings):
    return plot_portrait(source, Figure().subplots(), **settings)


def get_paths(ax):
    return np.array(ax.collections[0].get_segments())


def test_the_triangle_has_closed_orbits_that_turn_from_rock_to_paper():
    ax = draw_portrait("rps")
    assert get_marker_points(ax, "*") == pytest.approx(np.array([[0.5, 3**0.5 / 6]]))
    path_x, path_y = get_paths(ax).T
    scissors = path_y / (3**0.5 / 2)
    paper = path_x - scissors / 2
    assert np.ptp(scissors * paper * (1 - scissors - paper), axis=0).max() < 1e-8
    arrows = ax.collections[1]
    x, y = (arrows.get_offsets() - get_marker_points(ax, "*")).T
    assert len(x) == 21 and (x * arrows.V - y * arrows.U > 0).all()


def test_square_has_player_0_on_the_x_axis():
    ax = draw_portrait("battle-of-the-sexes")
    mixed = rl.games.load("battle-of-the-sexes").equilibria()[2]
    assert get_marker_points(ax, "*")[2] == pytest.approx([mixed[0][0], mixed[1][0]])
    side = np.sign(
        get_paths(ax)[:, 0].sum(axis=1).round(9) - 1
    )  # the diagonal separates the basins
    ends = np.array([[0, 0], get_marker_points(ax, "*")[2], [1, 1]])[side.astype(int) + 1]
    assert get_paths(ax)[:, -1] == pytest.approx(ends, abs=0.005)


def test_one_population_shows_only_symmetric_equilibria():
    assert get_marker_points(draw_portrait("chicken"), "*")[:, 1] == pytest.approx([2 / 3])
    assert len(get_marker_points(draw_portrait("chicken", separate=True), "*")) == 3


def test_a_large_game_is_drawn_against_time_or_on_a_face():
    ax = draw_portrait("bertrand")
    assert len(ax.lines) == 10 and "10 that rise highest" in ax.get_ylabel()
    prices = rl.games.load("bertrand").actions[0]
    ax = draw_portrait("bertrand", actions=[prices[9], 2, 5])
    assert [text.get_text() for text in ax.texts] == [prices[9], prices[2], prices[5]]
    assert get_marker_points(ax, "*") == pytest.approx(np.array([[1, 0]]))


def test_hedge_with_small_steps_follows_the_replicator_dynamics():
    learner = "hedge:eta=0.002,decay=0,feedback=strategy"
    hedge = get_paths(draw_portrait("biased-rps", learner=learner, time=1000))
    assert hedge[:, -1] == pytest.approx(
        get_paths(draw_portrait("biased-rps", time=2))[:, -1], abs=2e-3
    )
    assert abs(hedge[:, -1] - hedge[:, 0]).max() > 0.2


def test_a_match_shows_every_run_of_each_player():
    grid = rl.games.simplex_grid(3, 5)
    match = rl.play("rps", rl.agents.Hedge(start=rl.each(grid)), "hedge", rounds=20)
    ax = draw_portrait(match)
    assert get_paths(ax)[:, 0, 1] == pytest.approx(grid[:, 2] * 3**0.5 / 2)
    assert "player 1" in get_legend_labels(ax)
    with pytest.raises(ValueError, match="time must be None if source is a Match; got 3"):
        draw_portrait(match, time=3)


def test_invalid_learner_and_actions_are_rejected():
    with pytest.raises(ValueError, match="start setting"):
        draw_portrait("rps", learner="tit-for-tat")
    with pytest.raises(ValueError, match="different actions"):
        draw_portrait("rps", actions=["rock", "rock"])
