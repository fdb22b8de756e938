"""Chen and Li's (2021) sensor experiment, with the published noise and with calibrated noise."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from regretlab.convex import Box, PrivateDBOCG, PrivateDOGD
from regretlab.convex.privacy import (
    EXACT_NOISE,
    LANES_NOISE,
    MAX_EPSILON,
    MIN_EPSILON,
    Privacy,
    compute_gdp_epsilon,
)
from regretlab.convex.streams import NOT_PRIVATE_NOTE, compute_log_spaced_rounds
from regretlab.core.checks import MAX_ROUNDS, MAX_RUNS, Ints, validate_integer
from regretlab.core.text import format_count
from regretlab.engine.scheduling.scheduler import Job, run_jobs
from regretlab.engine.scheduling.workers import resolve_worker_count
from regretlab.experiments.findings import Findings, JsonObject
from regretlab.experiments.sensor_trials import RADIUS, SensorLearner, TrialResults, run_trials
from regretlab.reports.convex import Curve, Panel

NODES = 5
GRADIENT_BOUND = 26.0
"""The maximum of |k(kx − o)| on [−5, 5], so clipping to it has no effect."""
_LINE_STYLES = {"published": "-", "private-dogd": ":", "private-dbocg": "-."}
_COLUMNS = {
    "method": "method",
    "epsilon": "nominal ε",
    "true_epsilon": "true ε,\nrecord",
    "node_epsilon": "true ε,\nnode",
    "block": "block",
    "regret_rate": "R/T",
    "regret_rate_error": "± s.e.",
    "slope": "log-log\nslope",
    "mean_estimate": "mean\nestimate",
}


class _ExactDOGD(PrivateDOGD):
    """Calibrated to ideal Gaussian noise, which is valid here because the readings are simulated.

    The published noise is often too small for any truncated generator to give a finite ε.
    """

    noise_source = EXACT_NOISE


class _ExactDBOCG(PrivateDBOCG):
    noise_source = EXACT_NOISE


class _Variant(NamedTuple):
    """One row of the results: a method at a nominal ε."""

    method: str
    epsilon: float
    learner: SensorLearner


def _compute_true_epsilon(nominal_epsilon: float, delta: float) -> float:
    """The ε of the published noise. One record shifts a message by up to 2Gα_t, so μ = 2Gε."""
    return compute_gdp_epsilon(2 * GRADIENT_BOUND * nominal_epsilon, delta)


def create_published_learner(epsilon: float, rounds: int, delta: float = 1e-5) -> PrivateDOGD:
    """A learner with the published noise α_t/ε, for α_t = 1/√t and the nominal `epsilon`."""
    true_epsilon = _compute_true_epsilon(epsilon, delta)
    if not MIN_EPSILON <= true_epsilon <= MAX_EPSILON:
        raise ValueError(
            f"epsilon must give the published noise a true ε from {MIN_EPSILON:g} to "
            f"{MAX_EPSILON:g}; got {epsilon:g}, which gives {true_epsilon:g}"
        )
    create = partial(_ExactDOGD, Box(-RADIUS, RADIUS), "ring", NODES, clip=GRADIENT_BOUND, eta=1)
    return create(epsilon=true_epsilon, delta=delta, rounds=rounds)


def sensors(
    rounds: int = 10_000,
    runs: int = 100,
    seed: int | None = None,
    epsilons: Sequence[float] = (0.05, 0.1),
    delta: float = 1e-5,
    block: int | None = None,
    workers: int | None = None,
) -> Findings:
    """Five sensors on a ring estimate θ = 1, with published and with calibrated noise.

    The calibrated learners run with their default settings, at each nominal ε and at each true ε
    of the published noise.

    Args:
        rounds: The number of rounds in a trial.
        runs: The number of trials.
        seed: The seed of the readings and the noise. By default the readings use seed 0, and the
            noise comes from system entropy.
        epsilons: The nominal values of ε.
        delta: The δ of every ε.
        block: The block size of the calibrated learners, instead of their defaults.
        workers: The maximum number of threads. By default the number of available cores.
    """
    rounds, runs = (
        validate_integer("rounds", rounds, maximum=MAX_ROUNDS),
        validate_integer("runs", runs, maximum=MAX_RUNS),
    )
    seed = None if seed is None else validate_integer("seed", seed, 0)
    workers = resolve_worker_count(workers)
    nominal = sorted({float(Privacy(epsilon, delta).epsilon) for epsilon in epsilons})
    if not nominal:
        raise ValueError(f"epsilons must contain at least one value; got {epsilons!r}")
    variants = _create_variants(nominal, delta, rounds, block)
    checkpoints = np.union1d(compute_log_spaced_rounds(rounds, 60), [max(1, rounds // 10)])
    jobs = [
        Job(run_trials, (learner, checkpoints, runs, seed, method == "published"), False, method)
        for method, _, learner in variants
    ]
    results: dict[int, TrialResults] = {}
    run_jobs(jobs, results.__setitem__, workers)
    trials = [results[index] for index in range(len(jobs))]
    return Findings(
        title=f"{NODES} sensors estimate 1 "
        f"({format_count(rounds, 'round')}, mean of {format_count(runs, 'trial')})",
        settings={"rounds": rounds, "runs": runs, "nodes": NODES, "delta": delta},
        results=[_build_row(*pair, checkpoints) for pair in zip(variants, trials, strict=True)],
        columns=_COLUMNS,
        panels=_build_panels(variants, trials, checkpoints, len(nominal)),
        notes=_build_notes(variants, delta, seed),
    )


def _create_variants(
    epsilons: list[float], delta: float, rounds: int, block: int | None
) -> list[_Variant]:
    """The published learner at each ε, then both calibrated ones at each nominal and true ε."""
    variants = [
        _Variant("published", epsilon, create_published_learner(epsilon, rounds, delta))
        for epsilon in epsilons
    ]
    Privacy(epsilons[-1], delta, source=LANES_NOISE).mu(
        rounds
    )  # raises past the generator's limits
    network = Box(-RADIUS, RADIUS), "ring", NODES
    for epsilon in epsilons + [_compute_true_epsilon(nominal, delta) for nominal in epsilons]:
        dogd_block = 1 if block is None else block
        dogd = _ExactDOGD(*network, epsilon=epsilon, delta=delta, rounds=rounds, block=dogd_block)
        dbocg = _ExactDBOCG(*network, epsilon=epsilon, delta=delta, rounds=rounds, block=block)
        variants.append(_Variant("private-dogd", epsilon, dogd))
        variants.append(_Variant("private-dbocg", epsilon, dbocg))
    return variants


def _build_notes(variants: list[_Variant], delta: float, seed: int | None) -> list[str]:
    """Trials have disjoint readings, but all variants share them, so their μ values compose."""
    total_mu = math.hypot(*(2 * v.learner.clip / v.learner.sigma for v in variants))
    return [
        f"Each true ε is for exact Gaussian noise, at δ = {delta:g}. It covers one entire trial, "
        "and all of its row's trials, since no two share a reading. The rows do share readings: "
        f"together they have ε = {compute_gdp_epsilon(total_mu, delta):.4g} for one record.",
        *([] if seed is None else ["Whoever knows the seed can remove the noise."]),
        "The constant estimate 0 has R/T = 3.33.",
        NOT_PRIVATE_NOTE,
    ]


def _build_row(variant: _Variant, trials: TrialResults, checkpoints: Ints) -> JsonObject:
    """The slope is that of log regret against log rounds, from round T/10 to round T."""
    rounds, guarantee, regrets = (
        int(checkpoints[-1]),
        variant.learner.guarantee,
        trials.final_regrets,
    )
    assert guarantee
    start = int(np.searchsorted(checkpoints, rounds // 10))
    growth = trials.regret[-1] / trials.regret[start]
    slope = math.log(growth, rounds / checkpoints[start]) if rounds > 1 and growth > 0 else None
    error = regrets.std(ddof=1) / len(regrets) ** 0.5 / rounds if len(regrets) > 1 else None
    return {
        "method": variant.method,
        "epsilon": variant.epsilon,
        "true_epsilon": float(f"{guarantee.record_epsilon:.10g}"),
        "node_epsilon": guarantee.node_epsilon,
        "delta": guarantee.delta,
        "block": variant.learner.block,
        "regret_rate": float(regrets.mean() / rounds),
        "regret_rate_error": error,
        "slope": slope,
        "mean_estimate": float(trials.estimates[-1].mean()),
        "node_estimates": trials.estimates[-1].tolist(),
    }


def _build_panels(
    variants: list[_Variant], trials: list[TrialResults], checkpoints: Ints, epsilon_count: int
) -> list[Panel]:
    """`variants` is in the order of `_create_variants`. Each nominal ε has one colour."""
    n, curves = epsilon_count, []
    for i, (method, epsilon, learner) in enumerate(variants):
        assert learner.guarantee
        label = f"true ε = {learner.guarantee.record_epsilon:.3g}"
        label = f"published ε = {epsilon:g} ({label})" if i < n else f"{method}, {label}"
        colour, rates = i if i < n else (i - n) // 2 % n, trials[i].regret / checkpoints
        curves.append(Curve(label, checkpoints, rates, colour, _LINE_STYLES[method]))
    estimates = [
        *(Curve(f"node {i}", checkpoints, y, i) for i, y in enumerate(trials[n - 1].estimates.T)),
        Curve("true value", checkpoints, np.ones(len(checkpoints)), None, "--"),
    ]
    title = f"Published noise, nominal ε = {variants[n - 1].epsilon:g}"
    rate = "regret / rounds (raw data, not private)"
    return [
        Panel("Published noise", "round", rate, curves[:n]),
        Panel(title, "round", "mean estimate", estimates, y_scale="linear"),
        Panel("Calibrated to the nominal ε", "round", rate, curves[n : 3 * n]),
        Panel("Calibrated to the published noise's true ε", "round", rate, curves[3 * n :]),
    ]
