"""Train Stable-Baselines3's PPO against GIGA, then enter the policy in a tournament.

It needs `pip install stable-baselines3`, which brings PyTorch, and takes a few minutes.
"""

import gymnasium
import torch
from stable_baselines3 import PPO

import regretlab as rl

GAME, ROUNDS, MEMORY = "biased-rps", 500, 4

torch.set_num_threads(1)
env = gymnasium.make(
    "regretlab:RepeatedGame-v0", game=GAME, opponent="giga", rounds=ROUNDS, memory=MEMORY
)
network = PPO("MlpPolicy", env, gamma=0.95, seed=0).learn(100_000).policy


@torch.no_grad()
def compute_probabilities(observation):
    """Return probabilities, so that the tournament's seed draws the actions."""
    tensor, _ = network.obs_to_tensor(observation)
    return network.get_distribution(tensor).distribution.probs[0].numpy()


ppo = rl.envs.Policy(compute_probabilities, memory=MEMORY, name="ppo")
print(rl.play(GAME, ppo, "giga", rounds=ROUNDS, runs=16).summary()[0])
results = rl.tournament(
    [GAME], [ppo, "giga", "hedge"], opponents=["adversary"], rounds=ROUNDS, runs=16
)
print(results.leaderboard()[["agent", "rank", "worst_regret_rate", "mean_payoff"]])
