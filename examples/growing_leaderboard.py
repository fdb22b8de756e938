"""A leaderboard stored in a directory: each addition plays only its own matches."""

import regretlab as rl

games, agents = ["biased-rps"], ["giga", "hedge"]


def update_leaderboard(change):
    results = rl.tournament(games, agents, ["adversary"], rounds=2000, runs=32, out="leaderboard")
    print(f"{change}: played {results.played} matches")


update_leaderboard("two learners")
agents.append("regret-matching")
update_leaderboard("a third learner")
games.append("chicken")
update_leaderboard("a second game")
update_leaderboard("no change")

columns = ["rank", "agent", "worst_regret_rate", "mean_payoff"]
print(rl.load_results("leaderboard").leaderboard()[columns].round(4).to_string(index=False))
