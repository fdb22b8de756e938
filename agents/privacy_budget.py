"""One privacy budget for all the runs that a call plays on secret data.

n runs that are each μ/√n-GDP compose to μ-GDP. All agents with secret data in a call count towards
the same n: comparing their data to tell them apart would make the noise depend on that data.
"""

from collections.abc import Iterable, Sequence
from operator import attrgetter

from regretlab.agents.base import Agent
from regretlab.agents.rule import Rule

_get_totals = attrgetter("total_record_epsilon", "total_node_epsilon", "delta")


def count_seat_runs(agents: Sequence[Agent], runs: int) -> list[int]:
    """For each seat of a match, the runs that it may release on secret data.

    The engine may play a shadow copy of an agent with the user's own methods, which doubles them.
    """
    return [2 * runs if any(map(_can_have_shadow, agent.members)) else runs for agent in agents]


def allocate_budget(agents: Sequence[Agent], run_counts: Sequence[int]) -> list[Agent]:
    """The agents, calibrated for a call in which `agents[i]` plays `run_counts[i]` runs."""
    total = count_secret_runs(agents, run_counts)
    return [agent.split_budget(total) for agent in agents] if total else list(agents)


def count_secret_runs(agents: Sequence[Agent], run_counts: Sequence[int]) -> int:
    """The sum of `run_counts` over the agents that have secret data."""
    return sum(n for agent, n in zip(agents, run_counts, strict=True) if agent.has_secret_data)


def format_guarantees(
    agents: Sequence[Agent], run_counts: Sequence[int], rounds: int, seeded: bool
) -> tuple[str | None, ...]:
    """Each agent's guarantee for such a call as text, or None if it is not private."""
    total = count_secret_runs(agents, run_counts)
    members = [m for agent in agents for m in agent.members if m.has_secret_data] if total else []
    joint = list(filter(None, (member.guarantee(rounds, total, seeded) for member in members)))
    texts = []
    for agent, run_count in zip(agents, run_counts, strict=True):
        is_secret = total > 0 and agent.has_secret_data
        charged_runs = total if is_secret else run_count
        guarantee = agent.guarantee(rounds, charged_runs, seeded) if run_count else None
        text = str(guarantee) if guarantee else None
        if guarantee and is_secret:
            # The composition is no weaker than if the least noisy agent had played every run.
            record, node, delta = map(max, zip(*map(_get_totals, joint), strict=True))
            if (record, node, delta) != _get_totals(guarantee):
                text = (
                    f"{text}; if other teams in this call have the same shares, the totals are "
                    f"ε = {record:.4g} and {node:.4g} at δ = {delta:g}"
                )
        texts.append(text)
    return tuple(texts)


def check_copyable(owner: str, agents: Iterable[Agent]) -> None:
    """Raise `TypeError` if a pickle or a copy of `owner` would disclose an agent's secret data."""
    for agent in agents:
        if agent.has_secret_data:
            raise TypeError(
                f"{owner} with {agent.label} cannot be pickled or copied: a pickle would hold "
                "the shares and the gradients before noise, and two copies would reuse the same "
                "noise. Save a Match or trained(frozen=True) instead"
            )


def _can_have_shadow(agent: Agent) -> bool:
    return agent.has_secret_data and (not isinstance(agent, Rule) or agent.customised)
