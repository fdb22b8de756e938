"""Tracking a drifting target, for which dynamic regret is more informative than static regret."""

import math

import numpy as np

from regretlab.convex import (
    OCG,
    Ball,
    GreedyProjection,
    LazyProjection,
    LeastSquares,
    best_path,
    run,
)
from regretlab.convex.bounds import greedy_bound, zinkevich_dynamic_bound
from regretlab.core.checks import MAX_ROUNDS, check_memory_limit, validate_float, validate_integer
from regretlab.core.text import format_count
from regretlab.experiments.findings import Findings, create_data_rng
from regretlab.reports.convex import Curve, Panel

_ORBIT_RADIUS, _MAX_NOISE = 0.8, 0.1
_GRADIENT_BOUND = 1 + _ORBIT_RADIUS + _MAX_NOISE
_COLUMNS = {
    "method": "method",
    "loss": "loss",
    "regret": "static\nregret",
    "bound": "static\nbound",
    "dynamic_regret": "dynamic\nregret",
    "dynamic_bound": "dynamic\nbound",
}


def tracking(rounds: int = 2000, laps: float = 2.0, seed: int | None = None) -> Findings:
    """Track a target that orbits in the unit disc, from one noisy random projection per round.

    Dynamic regret is against the best path whose length is at most that of the target's so far.

    Args:
        rounds: The number of measurements.
        laps: The total number of revolutions of the target.
        seed: The seed of the data. By default 0.
    """
    rounds, laps = (
        validate_integer("rounds", rounds, maximum=MAX_ROUNDS),
        validate_float("laps", laps, 0, 1e12),
    )
    check_memory_limit("the measurements", 256 * rounds, "use fewer rounds")
    rng, disc = create_data_rng(seed), Ball(1, dim=2)
    angular_speed, angles = 2 * math.pi * laps / rounds, rng.uniform(0, 2 * math.pi, rounds)
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    readings = _ORBIT_RADIUS * np.cos(angles - angular_speed * np.arange(rounds))
    readings += rng.uniform(-_MAX_NOISE, _MAX_NOISE, rounds)
    speed = 2 * _ORBIT_RADIUS * abs(math.sin(angular_speed / 2))
    D, G = disc.diameter, _GRADIENT_BOUND
    fixed_eta = math.sqrt((D**2 + 2 * D * speed * (rounds - 1)) / rounds) / G  # minimises the bound
    learners = {
        "greedy, 1/√t": GreedyProjection(disc, eta=1),
        "greedy, fixed step": GreedyProjection(disc, eta=fixed_eta, decay=0),
        "lazy": LazyProjection(disc, gradient_bound=G),
        "ocg": OCG(disc, gradient_bound=G),
    }
    losses = LeastSquares(directions, readings)
    runs = {name: run(learner, losses, checkpoints=16) for name, learner in learners.items()}
    checkpoints = runs["lazy"].rounds
    lengths = speed * (checkpoints - 1)
    paths = [
        best_path(disc, LeastSquares(directions[:t], readings[:t]), length)
        for t, length in zip(checkpoints, lengths.tolist(), strict=True)
    ]
    dynamic_regrets = {name: runs[name].loss - [path.loss for path in paths] for name in runs}
    results = [
        {
            "method": name,
            "loss": result.loss[-1],
            "regret": result.regret[-1],
            "bound": learners[name].bound(G),
            "dynamic_regret": dynamic_regrets[name][-1],
            "dynamic_bound": learners[name].bound(G, float(lengths[-1])),
            "dynamic_regret_error": paths[-1].error,
            "approximate": paths[-1].approximate,
        }
        for name, result in runs.items()
    ]
    static_bound = greedy_bound(checkpoints, D, G, 1, 0.5)
    published_bound = zinkevich_dynamic_bound(checkpoints, D, G, fixed_eta, lengths)
    tighter_bound = greedy_bound(checkpoints, D, G, fixed_eta, 0, lengths)
    static_curves = [
        *(Curve(name, checkpoints, runs[name].regret, i) for i, name in enumerate(runs)),
        Curve("Zinkevich's bound, 1/√t", checkpoints, static_bound, 0, "--"),
    ]
    dynamic_curves = [
        *(Curve(name, checkpoints, dynamic_regrets[name], i) for i, name in enumerate(runs)),
        Curve("Zinkevich's bound, fixed step", checkpoints, published_bound, 1, "--"),
        Curve("tighter bound", checkpoints, tighter_bound, 1, ":"),
    ]
    notes = [f"Zinkevich's dynamic bound for the fixed step is {published_bound[-1]:.4g}."]
    dynamic_title = "Dynamic regret"
    if paths[-1].approximate:
        dynamic_title += " (approximate)"
        notes.append(
            f"Dynamic regret is approximate: the best path is constant within blocks of "
            f"{paths[-1].block} rounds, so the true value is at most {paths[-1].error:.4g} higher."
        )
    duration = format_count(rounds, "round")
    return Findings(
        title=f"Tracking a target that travels {lengths[-1]:.4g} in {duration}",
        settings={"rounds": rounds, "laps": laps, "path_length": lengths[-1]},
        results=results,
        columns=_COLUMNS,
        panels=[
            Panel("Static regret", "round", "regret", static_curves),
            Panel(dynamic_title, "round", "regret against the best path", dynamic_curves),
        ],
        notes=notes,
    )
