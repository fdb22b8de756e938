"""`regretlab roshambo AGENT`."""

import math
from typing import Any

import click

from regretlab.cli import options
from regretlab.cli.output import run_with_progress
from regretlab.core.text import format_count
from regretlab.reports.terminal import print_json, print_table

_MEASURES = ("population_return", "exploitability", "aggregate")


@click.command()
@click.argument("agent")
@options.make_count_option("--episodes", 20, "Episodes of 1,000 throws against each bot.")
@click.option("--bot", "bots", multiple=True, help="Play only this bot. May be repeated.")
@options.seed_option
@options.workers_option
@options.add_call_limit_options
@options.json_option
def roshambo(agent: str, bots: tuple[str, ...], as_json: bool, **settings: Any) -> None:
    """Score an agent against the 43 RoShamBo competition bots.

    AGENT is a name such as context-hedge, or your own, as in my_agents.py:Mine.
    """
    from regretlab.arena.roshambo import BOTS, benchmark

    result = run_with_progress(
        "Playing the bots", benchmark, agent, bots=bots or BOTS, as_json=as_json, **settings
    )
    if as_json:
        print_json(result.summary())
    else:
        _print_tables(result.summary())


def _print_tables(summary: dict[str, Any]) -> None:
    bots = sorted(summary["bots"], key=lambda row: -row["return"])
    print_table(
        "Against each bot",
        ["bot", "return", "95% interval", "regret", "95% interval"],
        (
            [row["bot"], *_format_estimate(row, "return"), *_format_estimate(row, "regret")]
            for row in bots
        ),
    )
    print_table(
        f"{summary['agent']} against {format_count(len(bots), 'bot')}, "
        f"{format_count(summary['episodes'], 'episode')} each",
        ["measure", "estimate", "95% interval"],
        ([name.replace("_", " "), *_format_estimate(summary, name)] for name in _MEASURES),
    )
    if summary["place"]:
        _print_ranking(summary)
    if len(bots) > 1:
        click.echo("Exploitability is the largest of noisy means: it errs high with few episodes.")


def _print_ranking(summary: dict[str, Any]) -> None:
    """Print the top three bots, and the agent with its neighbours in the ranking."""
    from regretlab.agents.opponents.roshambo import PUBLISHED_SCORES

    rows: list[Any] = [
        [bot, mean_return, exploitability, round(mean_return - exploitability, 1)]
        for bot, (mean_return, exploitability) in PUBLISHED_SCORES.items()
    ]
    rows.sort(key=lambda row: row[-1], reverse=True)
    rank = summary["place"]
    rows.insert(rank - 1, [f"{summary['agent']} (measured)", *(summary[k] for k in _MEASURES)])
    print_table(
        f"Place {rank} of {len(rows)}, among the bots as published by Lanctot and others (2023)",
        ["place", "agent", "return", "exploitability", "aggregate"],
        (
            [position, name, *(round(score, 1) for score in scores)]
            for position, (name, *scores) in enumerate(rows, 1)
            if position <= 3 or abs(position - rank) <= 1
        ),
    )


def _format_estimate(row: dict[str, Any], name: str) -> tuple[float, str | None]:
    low, high = row[f"{name}_interval"]
    return round(row[name], 1), None if math.isnan(low) else f"{low:z.1f} to {high:z.1f}"
