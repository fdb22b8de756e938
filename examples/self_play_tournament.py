"""Rank a learner of your own against the standard ones, with each also playing itself."""

import numpy as np

import regretlab as rl


class DiscountedHedge(rl.agents.Agent):
    """Plays a softmax of recent utilities."""

    def reset(self, view):
        self.scores, self.span = np.zeros(view.actions), view.span

    def strategy(self):
        weights = np.exp(self.scores - self.scores.max())
        return weights / weights.sum()

    def observe(self, outcome):
        self.scores = 0.98 * self.scores + 0.2 * outcome.utilities / self.span


results = rl.tournament(
    ["biased-rps", "stag-hunt"],
    ["giga", "hedge", "regret-matching", DiscountedHedge],
    rounds=500,
    runs=16,
)
columns = ["rank", "agent", "worst_regret_rate", "mean_payoff", "self_play_nash_gap"]
print(results.leaderboard()[columns].round(4).to_string(index=False), end="\n\n")
print(results.pairwise("mean_payoff").round(3), end="\n\n")
estimate, low, high = results.difference("DiscountedHedge", "hedge")
print(f"DiscountedHedge minus Hedge in worst regret rate: {estimate:.4f} [{low:.4f}, {high:.4f}]")
