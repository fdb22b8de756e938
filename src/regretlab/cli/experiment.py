"""`regretlab experiment NAME`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from regretlab.cli.options import (
    COUNT,
    add_table_options,
    json_option,
    make_rounds_option,
    make_runs_option,
    plot_option,
    seed_option,
    workers_option,
)
from regretlab.cli.output import print_escaped, show_progress_bar
from regretlab.reports.terminal import print_json, print_table

if TYPE_CHECKING:
    from regretlab.experiments import Findings


@click.group(context_settings={"show_default": True})
def experiment() -> None:
    """Run an experiment on collusion or convex optimisation."""


@experiment.command()
@make_rounds_option(10_000)
@make_runs_option(100)
@click.option(
    "--epsilon",
    "epsilons",
    type=float,
    multiple=True,
    default=(0.05, 0.1),
    help="A record-level ε for the whole run. May be repeated.",
)
@click.option("--delta", type=float, default=1e-5, help="The whole run's δ.")
@click.option("--block", type=COUNT, help="Rounds between the calibrated learners' messages.")
@seed_option
@workers_option
@plot_option
@json_option
def sensors(**options: Any) -> None:
    """Private estimation: published noise, then calibrated noise."""
    _run_experiment("sensors", **options)


@experiment.command()
@click.argument("data", default="digits")
@make_rounds_option(None)
@click.option("--seconds", type=float, help="CPU time for each method.")
@click.option("--nodes", type=COUNT, default=8, help="Nodes in the network.")
@click.option("--graph", default="ring", help="ring, complete, grid, small-world or none.")
@click.option("--radius", type=float, help="The limit on the model's nuclear norm.")
@click.option("--batch", type=COUNT, help="Records for each node in each round.")
@click.option("--step-scale", type=float, default=1.0, help="Multiplies every default step.")
@click.option("--size", type=COUNT, default=256, help="Classes and features of synthetic data.")
@seed_option
@plot_option
@json_option
def classify(**options: Any) -> None:
    """Classification with and without projections.

    DATA is digits (the default), synthetic, or a LIBSVM file. Each method runs for 1,000 rounds,
    or for 3 CPU seconds on synthetic data, unless you give --rounds or --seconds.
    """
    _run_experiment("classify", **options)


@experiment.command()
@make_rounds_option(2000)
@click.option("--laps", type=float, default=2.0, help="Revolutions of the target.")
@seed_option
@plot_option
@json_option
def tracking(**options: Any) -> None:
    """A drifting target: static and dynamic regret."""
    _run_experiment("tracking", **options)


@experiment.command()
@make_rounds_option(1000)
@click.option("--size", type=COUNT, default=5, help="Vertices along each side of the grid.")
@seed_option
@plot_option
@json_option
def routing(**options: Any) -> None:
    """Online shortest paths in a grid with changing congestion."""
    _run_experiment("routing", **options)


@experiment.command()
@click.argument("path", metavar="FILE", type=click.Path(path_type=Path))
@click.option("--rewards/--losses", default=False, help="Whether the values are rewards.")
@add_table_options
@plot_option
@json_option
def experts(**options: Any) -> None:
    """Your own table of experts' losses or rewards.

    FILE has a row for each round and a column for each expert.
    """
    _run_experiment("experts", **options)


@experiment.command()
@make_runs_option(100)
@click.option("--alpha", type=float, default=0.15, help="The learning rate.")
@click.option("--cooling", type=float, default=4e-6, help="β in the exploration rate exp(−βt).")
@click.option("--discount", type=float, default=0.95, help="The discount factor.")
@click.option("--recall", type=int, default=1, help="Past rounds that a firm remembers.")
@click.option("--firms", type=COUNT, default=2, help="Firms in the market.")
@click.option("--prices", type=COUNT, default=15, help="Size of each firm's price grid.")
@click.option("--stable", type=COUNT, default=100_000, help="Unchanged rounds that end a run.")
@click.option("--rounds", type=COUNT, default=10**8, help="Maximum rounds in each run.")
@seed_option
@workers_option
@plot_option
@json_option
def collusion(plot: Path | None, as_json: bool, **settings: Any) -> None:
    """Tacit collusion between price-setting Q-learners."""
    from regretlab import experiments

    with show_progress_bar("Runs converged") as progress:
        findings = experiments.collusion(progress=progress, **settings)
    _report_findings("collusion", findings, plot, as_json)


def _run_experiment(name: str, plot: Path | None, as_json: bool, **settings: Any) -> None:
    from regretlab import experiments

    _report_findings(name, getattr(experiments, name)(**settings), plot, as_json)


def _report_findings(name: str, findings: Findings, plot: Path | None, as_json: bool) -> None:
    if plot:
        from regretlab.reports.convex import plot_panels
        from regretlab.reports.style import save_figure

        save_figure(plot_panels(findings.panels, findings.title), plot)
    if as_json:
        details = {key: getattr(findings, key) for key in ("settings", "results", "notes")}
        print_json({"experiment": name, **findings.measures, **details})
    else:
        rows = [[row[key] for key in findings.columns] for row in findings.results]
        print_table(findings.title, list(findings.columns.values()), rows)
        print_escaped(*findings.notes)
