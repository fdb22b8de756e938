"""Train a small NumPy network against a pool of opponents, then rank it, attack included."""

import gymnasium
import numpy as np

import regretlab as rl

GAME, ROUNDS, COPIES, EPISODES, HIDDEN, STEP = "rps", 100, 256, 60, 32, 0.5
OBSERVATION = {"memory": 3, "observation": "one-hot"}
OPPONENTS = ["best-response", "cycle", "win-stay-lose-shift", "fictitious-play"]

envs = gymnasium.make_vec(
    "regretlab:RepeatedGame-v0",
    COPIES,
    game=GAME,
    opponent=rl.agents.Pool(OPPONENTS),
    rounds=ROUNDS,
    autoreset_mode="SameStep",
    **OBSERVATION,
)
rng, action_count = np.random.default_rng(0), envs.single_action_space.n
hidden_weights = rng.normal(0, 0.5, (*envs.single_observation_space.shape, HIDDEN))
output_weights = np.zeros((HIDDEN, action_count))


def compute_probabilities(observations):
    """[run, action]: probabilities, from which a match's seed draws the actions."""
    logits = np.tanh(observations @ hidden_weights) @ output_weights
    weights = np.exp(logits - logits.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


observations, _ = envs.reset(seed=0)
for _ in range(EPISODES * ROUNDS):  # REINFORCE on each round's own reward
    probabilities = compute_probabilities(observations)
    hidden = np.tanh(observations @ hidden_weights)
    actions = (np.log(probabilities) + rng.gumbel(size=probabilities.shape)).argmax(axis=1)
    next_observations, rewards, *_ = envs.step(actions)
    advantages = (rewards - rewards.mean())[:, None]
    gradient = (np.eye(action_count)[actions] - probabilities) * advantages / COPIES
    hidden_weights += STEP * observations.T @ (gradient @ output_weights.T * (1 - hidden**2))
    output_weights += STEP * hidden.T @ gradient
    observations = next_observations

policy = rl.envs.Policy(compute_probabilities, name="network", batched=True, **OBSERVATION)
results = rl.tournament(
    [GAME], [policy, "hedge", "context-hedge"], OPPONENTS, rounds=ROUNDS, pairings="opponents"
)
print("Payoffs and regret rates are scaled to the game's range: 0 is a loss, and 1 a win.\n")
print(results.pairwise("mean_payoff")[OPPONENTS].round(2), end="\n\n")
print(results.leaderboard()[["agent", "rank", "worst_regret_rate", "mean_payoff"]].round(2))
print("\nThe network's worst opponent:", results.worst_case(GAME, "network")["opponent"])
