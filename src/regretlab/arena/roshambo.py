"""The RoShamBo benchmark: one agent against the 43 bots (Lanctot and others, 2023)."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from regretlab.agents.base import Agent
from regretlab.agents.loading import as_agent
from regretlab.agents.opponents.roshambo import PUBLISHED_SCORES, ROUNDS_PER_EPISODE, RoShamBo
from regretlab.arena.statistics import Interval, compute_mean_scores, compute_worst_scores
from regretlab.core.checks import Floats, validate_choice, validate_integer
from regretlab.engine.batches.match_spec import MatchSpec
from regretlab.engine.play import play
from regretlab.engine.python_agents.call_counts import MATCHES, CallCounts, get_call_rates
from regretlab.engine.python_agents.call_limit import Workload, check_call_limit
from regretlab.engine.python_agents.call_policy import CallPolicy
from regretlab.engine.scheduling.scheduler import Job, Progress, run_jobs
from regretlab.engine.scheduling.workers import resolve_worker_count
from regretlab.engine.terms import Terms
from regretlab.games import load

BOTS = tuple(PUBLISHED_SCORES)
MAX_EPISODES = 10**5


@dataclass(frozen=True, eq=False)
class Benchmark:
    """Every episode of one agent against the bots. Each `Interval` is at 95%."""

    agent: str
    seed: int | None
    bots: tuple[str, ...]
    returns: Floats
    """[episode, bot]: the agent's wins minus its losses, in 1,000 throws."""
    regrets: Floats
    """[episode, bot]: the agent's regret R(h)."""

    @property
    def episodes(self) -> int:
        return len(self.returns)

    @cached_property
    def population_return(self) -> Interval:
        """The mean return over the bots."""
        return _estimate_mean(self.returns)

    @cached_property
    def exploitability(self) -> Interval:
        """The best bot's mean return against the agent.

        This is the published definition. A maximum of noisy means is biased up, and the interval's
        lower limit corrects for that.
        """
        return _estimate_maximum(-self.returns)

    @cached_property
    def aggregate(self) -> Interval:
        """Population return minus exploitability."""
        negated = -self.returns - self.returns.mean(axis=1, keepdims=True)
        estimate, low, high = _estimate_maximum(negated)
        return Interval(-estimate, -high, -low)

    @property
    def place(self) -> int | None:
        """1 + the published bots with a higher aggregate, or None if some bot was not played."""
        if set(self.bots) != set(BOTS):
            return None
        aggregates = (mean - exploitability for mean, exploitability in PUBLISHED_SCORES.values())
        return 1 + sum(aggregate > self.aggregate.estimate for aggregate in aggregates)

    def against(self, bots: Sequence[str]) -> Benchmark:
        """The same episodes, against only some of the bots.

        Args:
            bots: Their names.
        """
        names = _validate_bots(bots, self.bots)
        columns = [self.bots.index(name) for name in names]
        returns, regrets = self.returns[:, columns], self.regrets[:, columns]
        return Benchmark(self.agent, self.seed, names, returns, regrets)

    def summary(self) -> dict[str, Any]:
        """The measures, each with an `_interval`, and those against each bot."""
        totals = ("population_return", "exploitability", "aggregate")
        rows = []
        for index, bot in enumerate(self.bots):
            arrays = {"return": self.returns[:, [index]], "regret": self.regrets[:, [index]]}
            intervals = {name: _estimate_mean(values) for name, values in arrays.items()}
            rows.append({"bot": bot} | _flatten_intervals(intervals))
        return {
            "agent": self.agent,
            "episodes": self.episodes,
            "seed": self.seed,
            **_flatten_intervals({name: getattr(self, name) for name in totals}),
            "place": self.place,
            "bots": rows,
        }


def benchmark(
    agent: Any,
    episodes: int = 20,
    *,
    bots: Sequence[str] = BOTS,
    seed: int | None = None,
    workers: int | None = None,
    max_calls: int | None = None,
    progress: Progress | None = None,
) -> Benchmark:
    """Play `episodes` episodes against each bot, each from a fresh copy of the agent.

    Episode i is run i of `play("rps", agent, "roshambo:bot=...", rounds=1000, seed=seed)`.

    Args:
        agent: A name, a function, a class or an object.
        episodes: Episodes of 1,000 throws against each bot, up to 100,000.
        bots: The names of those to play; by default all 43.
        seed: As in `play`.
        workers: Cores to use; by default all.
        max_calls: As in `play`, for all the bots together.
        progress: Called with each increment of the completed fraction.
    """
    agent, workers = as_agent(agent), resolve_worker_count(workers)
    bots = _validate_bots(bots, BOTS)
    episodes = validate_integer("episodes", episodes, maximum=MAX_EPISODES)
    agent = agent.split_budget(episodes * len(bots))
    match_spec = MatchSpec(load("rps"), [agent, RoShamBo(bots[0])], Terms(ROUNDS_PER_EPISODE))
    rate = get_call_rates(match_spec)[0]

    def count_calls(episodes: int = episodes) -> CallCounts:
        calls = len(bots) * rate.count_calls(ROUNDS_PER_EPISODE, episodes)
        return {agent.label: Counter({MATCHES: calls})}

    workload = Workload(count_calls, [agent], CallPolicy(), "episodes", range(1, episodes + 1))
    check_call_limit(workload, max_calls)
    arguments = agent, episodes, seed, max_calls
    jobs = [Job(_play_bot, (bot, *arguments), True, f"a match against {bot}") for bot in bots]
    results: dict[int, Floats] = {}
    run_jobs(jobs, results.__setitem__, workers, progress=progress or (lambda fraction: None))
    returns, regrets = np.stack([results[index] for index in range(len(bots))], axis=-1)
    return Benchmark(agent.label, seed, bots, returns, regrets)


def _play_bot(
    bot: str, agent: Agent, runs: int, seed: int | None, max_calls: int | None, progress: Progress
) -> Floats:
    """[(return, regret), episode]."""
    options: dict[str, Any] = {"rounds": ROUNDS_PER_EPISODE, "runs": runs, "seed": seed}
    options |= {"checkpoints": 1, "workers": 1, "max_calls": max_calls, "progress": progress}
    match = play("rps", agent, RoShamBo(bot), **options)
    return np.stack([np.rint(match.payoff[0, :, -1] * ROUNDS_PER_EPISODE), match.regret[0, :, -1]])


def _validate_bots(bots: Sequence[str], choices: Sequence[str]) -> tuple[str, ...]:
    if not (names := [bots] if isinstance(bots, str) else list(bots)):
        raise ValueError(f"bots must hold at least one name, not {bots!r}")
    return tuple(dict.fromkeys(validate_choice("bot", name, choices) for name in names))


def _estimate_mean(values: Floats) -> Interval:
    """The mean of [episode, bot] values."""
    return Interval(*compute_mean_scores([values[:, None]]).compute_intervals()[:, 0].tolist())


def _estimate_maximum(values: Floats) -> Interval:
    """The maximum over bots of the mean of [episode, bot] values."""
    _, low, high = compute_worst_scores([values[:, None]]).compute_intervals()[:, 0].tolist()
    return Interval(float(values.mean(axis=0).max()), low, high)


def _flatten_intervals(measures: dict[str, Interval]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, (estimate, low, high) in measures.items():
        flat |= {name: estimate, f"{name}_interval": [low, high]}
    return flat
