"""Revenue counts in welfare: in the solvers, matches, files and stored tournaments."""

import pickle

import numpy as np
import pytest

import regretlab as rl
from regretlab.games import MatrixGame, load, welfare


@pytest.mark.parametrize(("name", "price"), [("first", 4), ("second", 2)])
def test_auction_welfare_is_the_value_of_the_winner(name, price):
    game = load(f"{name}-price-auction:values=5,4,9")
    outcomes = np.eye(6**3).reshape(*game.shape, *game.shape)
    assert game.revenue[1, 4, 2] == price
    assert welfare(game, outcomes[1, 4, 2]) == pytest.approx(4)
    assert welfare(game, outcomes[3, 0, 3]) == pytest.approx((5 + 9) / 2)


@pytest.mark.parametrize("coarse", [False, True])
def test_second_price_auction_has_a_finite_price_of_anarchy(coarse):
    """The bids (5, 4) and (0, 5) are both Nash equilibria, so either bidder can win."""
    game = load("second-price-auction")
    assert game.welfare_range(coarse) == pytest.approx((4, 5))
    assert game.price_of_anarchy(coarse) == pytest.approx(5 / 4)


def test_revenue_selects_among_the_equilibria_of_a_constant_sum_game():
    game = MatrixGame(np.zeros((2, 2)), revenue=[[2, 8], [1, 3]])
    assert game.correlated_equilibrium("welfare").tolist() == [[0, 1], [0, 0]]
    assert game.correlated_equilibrium("-welfare").tolist() == [[0, 0], [1, 0]]
    assert game.price_of_anarchy() == pytest.approx(8)


@pytest.mark.parametrize(("discount", "runs"), [(1, 1), (0.9, 17)])
def test_match_revenue_is_the_mean_over_the_history(discount, runs):
    rng = np.random.default_rng(0)
    game = MatrixGame(*rng.random((3, 2, 3, 4)), revenue=rng.random((2, 3, 4)))
    match = rl.play(game, *["hedge"] * 3, rounds=40, runs=runs, discount=discount, history=True)
    outcomes, weights = tuple(np.moveaxis(match.actions, -1, 0)), discount ** np.arange(40)
    for actual, table in [
        (match.revenue, game.revenue),
        (match.welfare, game.payoffs.sum(axis=0) + game.revenue),
    ]:
        means = (table[outcomes] * weights).cumsum(axis=1) / weights.cumsum()
        assert actual == pytest.approx(means[:, match.rounds - 1])
    measures = match.final_measures()
    assert measures["revenue"] == pytest.approx(match.revenue[:, -1].mean())


def test_match_without_revenue_reports_none():
    match = rl.play("chicken", "hedge", "hedge", rounds=10, runs=1)
    assert match.revenue is None and "revenue" not in match.final_measures()


def test_pickle_and_npz_keep_revenue_and_nfg_logs_its_omission(tmp_path, caplog):
    game = load("first-price-auction")
    game.save(tmp_path / "game.npz")
    for copy in (pickle.loads(pickle.dumps(game)), load(tmp_path / "game.npz")):
        assert np.array_equal(copy.revenue, game.revenue) and not copy.revenue.flags.writeable
    assert "omits" not in caplog.text
    game.save(tmp_path / "game.nfg")
    assert "omits the game's revenue" in caplog.text


def test_stored_tournament_keeps_revenue(tmp_path):
    games = {f"{bids} bids": load(f"first-price-auction:bids={bids}") for bids in (6, 40)}
    rl.tournament(games, ["hedge", "uniform"], rounds=5, runs=2, attack=False, out=tmp_path)
    stored = rl.load_results(tmp_path).games
    for name, game in games.items():
        assert np.array_equal(stored[name].revenue, game.revenue)
        assert np.array_equal(stored[name].payoffs, game.payoffs)


@pytest.mark.parametrize(
    ("revenue", "message"),
    [([1, 2], r"shape \(1, 2\); got shape \(2,\)"), ([[0, np.nan]], "finite"), ([[0, 1e200]], "±")],
)
def test_invalid_revenue_is_refused(revenue, message):
    with pytest.raises(ValueError, match=f"revenue must .*{message}"):
        MatrixGame([[1, 2]], revenue=revenue)
