"""Experiments with linear losses: online shortest paths, and prediction with expert advice."""

import math
from os import PathLike
from pathlib import Path

import numpy as np

from regretlab.convex import (
    OCG,
    FeasibleSet,
    Flows,
    GreedyProjection,
    LazyProjection,
    Linear,
    Run,
    Simplex,
    run,
)
from regretlab.core.checks import (
    MAX_ROUNDS,
    Floats,
    check_memory_limit,
    validate_bool,
    validate_integer,
)
from regretlab.core.text import format_count
from regretlab.experiments.findings import Findings, JsonObject, create_data_rng
from regretlab.games import read_table
from regretlab.games.files.read_settings import format_setting, make_ambiguity_error
from regretlab.reports.convex import Curve, Panel, make_regret_curves

_LEARNERS = {"greedy": GreedyProjection, "lazy": LazyProjection, "ocg": OCG}
_REWARDS_OPTION = format_setting("rewards", True)
_ROUNDS_PER_DAY = 100
_MAX_GRID_SIZE = 100


def routing(rounds: int = 1000, size: int = 5, seed: int | None = None) -> Findings:
    """Route across a `size` × `size` directed grid, with periodic congestion and random delays.

    Args:
        rounds: The number of trips.
        size: The number of junctions on each side of the grid.
        seed: The seed of the travel times. By default 0.

    Returns:
        Each method's mean travel time, and its regret against the best fixed route.
    """
    rounds = validate_integer("rounds", rounds, maximum=MAX_ROUNDS)
    size = validate_integer("size", size, 2, _MAX_GRID_SIZE)
    junctions = [(i, j) for i in range(size) for j in range(size)]
    edges = [((i, j), v) for i, j in junctions for v in ((i + 1, j), (i, j + 1)) if max(v) < size]
    check_memory_limit(
        "the travel times", 48 * rounds * len(edges), "use fewer rounds or a smaller size"
    )
    rng = create_data_rng(seed)
    free_flow, congestion, phase = rng.random((3, len(edges)))
    time_of_day = np.arange(rounds)[:, None] / _ROUNDS_PER_DAY + phase
    times = 1 + free_flow + 2 * congestion * np.sin(math.pi * time_of_day) ** 4
    times += 3 * (rng.random(times.shape) < 0.05)
    roads = Flows(edges, junctions[0], junctions[-1])
    runs = _run_learners(roads, times)
    best_time = times.mean(axis=0) @ roads.linear_minimizer(times.mean(axis=0))
    return Findings(
        title=f"Routing over {len(edges):,} roads for {format_count(rounds, 'round')}",
        settings={"rounds": rounds, "size": size, "edges": len(edges), "best_mean_loss": best_time},
        results=[_build_row(name, result) for name, result in runs.items()],
        columns=_build_columns("loss", "mean travel time"),
        panels=_build_panels(runs, "mean travel time"),
        notes=[
            f"The best fixed route takes {best_time:.4g} on average. Each round, ocg finds one "
            "shortest path, while greedy and lazy solve a quadratic program."
        ],
    )


def experts(
    path: str | PathLike[str],
    rewards: bool = False,
    *,
    header: bool | None = None,
    index: bool | None = None,
    decimal: str | None = None,
    totals: str | None = None,
    sheet: str | None = None,
) -> Findings:
    """Learn weights on experts, from a table with a row per round and a column per expert.

    Args:
        path: A file that `regretlab.games.read_table` reads.
        rewards: Whether the values are rewards to maximise, instead of losses to minimise.
        header: Whether the first row names the experts.
        index: Whether the first column names the rounds.
        decimal: The decimal mark, "." or ",".
        totals: Which of the last "row" and last "column" to exclude: one, "both" or "neither".
        sheet: The name of a workbook's sheet.

    Returns:
        Each method's mean loss or reward, its regret against the best expert, and its weights.
    """
    values, labels, headings = read_table(
        path, header=header, index=index, decimal=decimal, totals=totals, sheet=sheet
    )
    (rounds, count), sign = values.shape, -1 if validate_bool("rewards", rewards) else 1
    names = list(headings or (f"expert {i + 1}" for i in range(count)))
    if count < 2:
        raise ValueError(f"{path}: the table must have at least 2 columns of experts; got {count}")
    if header is None and not headings and _has_label_row(values):
        problem = f"{path}: the first row is distinct integers far from the other values"
        raise make_ambiguity_error(problem, "header", True, False)
    if index is None and not labels and _has_label_row(values.T):
        problem = f"{path}: the first column is distinct integers far from the other values"
        raise make_ambiguity_error(problem, "index", True, False)
    is_counter = (np.diff(values, axis=0) == 1).all(axis=0)
    if index is None and rounds > 2 and is_counter.any():
        problem = f"{path}: column {names[is_counter.argmax()]!r} increases by 1 in every row"
        raise make_ambiguity_error(
            f"{problem}; a round index must be the first column", "index", True, False
        )
    runs, means = _run_learners(Simplex(count), sign * values), values.mean(axis=0)
    best, quantity = int((sign * means).argmin()), "reward" if rewards else "loss"
    sign_note = f"The values were read as losses; if higher is better, pass {_REWARDS_OPTION}."
    if rewards:
        sign_note = "The values were read as rewards: higher is better."
    return Findings(
        title=f"{Path(path).name}: {count:,} experts, {format_count(rounds, 'round')}",
        settings={
            "rounds": rounds,
            "rewards": rewards,
            "experts": names,
            "best_expert": names[best],
            f"best_mean_{quantity}": means[best],
        },
        results=[
            _build_row(name, result, quantity, sign)
            | {"favourite": names[result.x.argmax()], "weights": result.x.tolist()}
            for name, result in runs.items()
        ],
        columns=_build_columns(quantity, f"mean {quantity}") | {"favourite": "most weight on"},
        panels=_build_panels(runs, f"mean {quantity}", sign),
        notes=[f"The best expert in hindsight is {names[best]}, at {means[best]:.4g}.", sign_note],
    )


def _has_label_row(table: Floats) -> bool:
    """Whether the first row is distinct integers, mostly far outside the other rows' range."""
    first, rest = table[0], table[1:]
    if not rest.size or (first % 1).any() or not 1 < len(set(first)) == len(first):
        return False
    low, high = rest.min(), rest.max()
    return bool(np.mean((first < 2 * low - high) | (first > 2 * high - low)) > 0.5)


def _run_learners(domain: FeasibleSet, costs: Floats) -> dict[str, Run]:
    losses = Linear(costs)
    return {name: run(cls(domain), losses, checkpoints=60) for name, cls in _LEARNERS.items()}


def _build_columns(quantity: str, heading: str) -> dict[str, str]:
    regrets = {"regret": "regret", "regret_rate": "R/T", "bound": "bound"}
    return {"method": "method", f"mean_{quantity}": heading, **regrets}


def _build_row(name: str, result: Run, quantity: str = "loss", sign: int = 1) -> JsonObject:
    return {
        "method": name,
        f"mean_{quantity}": sign * result.loss[-1] / result.rounds[-1],
        "regret": result.regret[-1],
        "regret_rate": result.regret_rate[-1],
        "bound": result.bound[-1],
    }


def _build_panels(runs: dict[str, Run], y_label: str, sign: int = 1) -> list[Panel]:
    regrets, means = [], []
    for colour, (name, result) in enumerate(runs.items()):
        regrets += make_regret_curves(name, result, colour)
        means.append(Curve(name, result.rounds, sign * result.loss / result.rounds, colour))
    greedy = runs["greedy"]
    best_means = sign * (greedy.loss - greedy.regret) / greedy.rounds
    means.append(Curve("best in hindsight", greedy.rounds, best_means, None, "--"))
    return [
        Panel("Regret", "round", "regret", regrets),
        Panel(f"The {y_label} so far", "round", y_label, means, y_scale="linear"),
    ]
