"""`regretlab list`."""

import inspect

import click

from regretlab.cli import options
from regretlab.reports.terminal import print_json, print_table


@click.command("list")
@options.json_option
def listing(as_json: bool) -> None:
    """List the built-in games and agents."""
    from regretlab.agents import registry
    from regretlab.games import catalogue

    games = [{"name": name, "description": text} for name, text in catalogue().items()]
    agents = [
        {
            "name": name,
            "kind": agent.kind,
            "feedback": agent.feedback,
            "settings": list(inspect.signature(agent).parameters),
            "description": (inspect.getdoc(agent) or "").partition("\n")[0],
        }
        for name, agent in sorted(registry().items(), key=lambda item: item[1].kind == "opponent")
    ]
    if as_json:
        print_json({"games": games, "agents": agents})
        return
    print_table("Games", ["name", "description"], [list(game.values()) for game in games])
    print_table(
        "Agents (give settings as name:key=value,key=value)",
        ["name", "kind", "description", "settings"],
        [[a["name"], a["kind"], a["description"], " ".join(a["settings"])] for a in agents],
    )
