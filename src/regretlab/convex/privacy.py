"""Exact calibration of Gaussian noise to the (ε, δ) of an entire run.

A Gaussian mechanism whose sensitivity is μ standard deviations of its noise is μ-GDP, which is
(ε, δ)-private if and only if δ ≥ Φ(μ/2 − ε/μ) − exp(ε) Φ(−μ/2 − ε/μ).
"""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass

from regretlab.core.checks import (
    MAX_ROUNDS,
    validate_choice,
    validate_float,
    validate_integer,
    validate_positive,
)

MIN_EPSILON, MAX_EPSILON = 1e-9, 1e9
LEVELS = ("record", "node")


@dataclass(frozen=True)
class NoiseSource:
    """The limits of a noise generator as an approximation of the Gaussian distribution."""

    tail_cutoff: float
    """The number of standard deviations up to which its tails are accurate. A message beyond this
    distance from a dataset's noiseless value excludes that dataset, for any ε."""
    min_delta: float
    """The minimum supported δ. An observer who guesses the generator's key can remove the noise, so
    this is thousands of times the success probability of one guess."""


EXACT_NOISE = NoiseSource(tail_cutoff=math.inf, min_delta=1e-100)
"""The ideal Gaussian distribution."""
NUMPY_NOISE = NoiseSource(tail_cutoff=11.7, min_delta=1e-30)
"""NumPy's ziggurat sampler is truncated at 12.2, and its seed has 128 bits."""
LANES_NOISE = NoiseSource(tail_cutoff=8.0, min_delta=1e-12)
"""`lanes.normal` is truncated at √(2 ln 2⁵²) = 8.49, and its key has 52 bits."""


@dataclass(frozen=True)
class Guarantee:
    """The privacy loss against an observer of every message, as values of ε at a common δ.

    An ε is infinite if the truncated tails of the noise generator permit no finite value.

    Attributes:
        record_epsilon: For one run, when one node's loss in one round is replaced.
        node_epsilon: For one run, when all of one node's losses are replaced.
        delta: The δ of every ε here.
        runs: The number of runs on the same data, each with independent noise.
        total_record_epsilon: `record_epsilon` for an observer of all those runs.
        total_node_epsilon: `node_epsilon` for an observer of all those runs.
        seeded: Whether the noise came from a seed. The guarantee is void if the seed is known.
        split: Whether it protects only the split of a public total between the nodes.
    """

    record_epsilon: float
    node_epsilon: float
    delta: float
    runs: int
    total_record_epsilon: float
    total_node_epsilon: float
    seeded: bool
    split: bool

    def __str__(self) -> str:
        parts = [
            f"ε = {self.record_epsilon:.4g} for one record and {self.node_epsilon:.4g} "
            f"for a whole node, at δ = {self.delta:g}, in one run"
        ]
        if self.runs > 1:
            parts.append(
                f"ε = {self.total_record_epsilon:.4g} and {self.total_node_epsilon:.4g} "
                f"in all {self.runs:,} runs together"
            )
        if self.split:
            parts.append("this hides the split between nodes, not the game")
        if self.seeded:
            parts.append("whoever knows the seed can remove the noise")
        return "; ".join(parts)


@dataclass(frozen=True)
class Privacy:
    """The privacy budget of `runs` runs, and the calibration of noise to it.

    Args:
        epsilon: The ε of the budget.
        delta: The δ of the budget.
        level: The unit of privacy: one "record", which is one node's loss in one round, or all the
            records of one "node".
        split: Whether the nodes' total is public. Neighbouring datasets then differ at two nodes,
            so the noise is √2 times as large.
        source: The noise generator. The probability mass of its truncated tails is deducted from
            δ, and a budget outside its limits is rejected.
        runs: The number of runs that share the budget. The noise grows as √runs.

    >>> budget = Privacy(0.1)
    >>> round(1 / budget.mu(1000), 4)
    30.7496
    >>> print(budget.guarantee(1000))
    ε = 0.1 for one record and 4.522 for a whole node, at δ = 1e-05, in one run
    """

    epsilon: float
    delta: float = 1e-5
    level: str = "record"
    _: KW_ONLY
    split: bool = False
    source: NoiseSource = EXACT_NOISE
    runs: int = 1

    def __post_init__(self) -> None:
        validate_positive("epsilon", self.epsilon)
        validate_float("epsilon", self.epsilon, MIN_EPSILON, MAX_EPSILON)
        if validate_positive("delta", self.delta, 0.5) < self.source.min_delta:
            raise ValueError(
                f"delta must be at least {self.source.min_delta:g}, because the noise generator's "
                f"key can be guessed; got {self.delta:g}"
            )
        validate_choice("privacy level", self.level, LEVELS)

    def mu(self, rounds: int, block: int = 1) -> float:
        """The μ of one record in one run.

        Args:
            rounds: The number of rounds in the run.
            block: The number of rounds whose gradients are summed into one message.

        Raises:
            ValueError: If the generator's truncated tails would use more than half of δ.
        """
        record_count, message_count = _count_affected_records(self.level, rounds, block)
        message_count *= validate_integer("runs", self.runs)
        remaining_delta = self._compute_remaining_delta(
            compute_gdp_mu(self.epsilon, self.delta), message_count
        )
        if remaining_delta < self.delta / 2:
            raise ValueError(
                "epsilon must be smaller, or delta larger, for a noise generator truncated at "
                f"{self.source.tail_cutoff:g} standard deviations; got epsilon={self.epsilon:g} "
                f"and delta={self.delta:g}"
            )
        total_mu = compute_gdp_mu(self.epsilon, remaining_delta)
        return total_mu / (record_count * math.sqrt(message_count))

    def sigma(self, clip: float, rounds: int, block: int = 1) -> float:
        """The standard deviation of the noise on each entry of a block's sum: 2C/μ, or 2√2 C/μ.

        Args:
            clip: C, the norm to which each gradient is clipped.
            rounds: The number of rounds in the run.
            block: The number of rounds whose gradients are summed into one message.
        """
        return 2 * clip * math.sqrt(self._changed_node_count) / self.mu(rounds, block)

    def guarantee(
        self, rounds: int, block: int = 1, runs: int = 1, seeded: bool = False
    ) -> Guarantee:
        """The guarantee of the calibrated noise at both levels. r runs compose to μ√r-GDP.

        Args:
            rounds: The number of rounds in a run.
            block: The number of rounds whose gradients are summed into one message.
            runs: The number of released runs on the same data.
            seeded: Whether their noise comes from a seed.
        """
        mu, runs = self.mu(rounds, block), validate_integer("runs", runs)

        def compute_epsilon(level: str, run_count: int) -> float:
            record_count, message_count = _count_affected_records(level, rounds, block)
            total_mu = mu * record_count * math.sqrt(message_count * run_count)
            delta = self._compute_remaining_delta(total_mu, message_count * run_count)
            return compute_gdp_epsilon(total_mu, delta) if delta >= self.delta / 2 else math.inf

        return Guarantee(
            record_epsilon=compute_epsilon("record", 1),
            node_epsilon=compute_epsilon("node", 1),
            delta=self.delta,
            runs=runs,
            total_record_epsilon=compute_epsilon("record", runs),
            total_node_epsilon=compute_epsilon("node", runs),
            seeded=bool(seeded),
            split=self.split,
        )

    @property
    def _changed_node_count(self) -> int:
        return 2 if self.split else 1

    def _compute_remaining_delta(self, mu: float, message_count: float) -> float:
        """δ minus the probability that a message lies outside the neighbouring dataset's support.

        `message_count` messages of each changed node shift by a total of μ standard deviations.
        """
        from scipy.special import ndtr

        count = message_count * self._changed_node_count
        return self.delta - 2 * count * float(ndtr(mu / math.sqrt(count) - self.source.tail_cutoff))


def compute_gdp_delta(mu: float, epsilon: float) -> float:
    """The minimum δ for which a μ-GDP mechanism is (ε, δ)-private."""
    from scipy.special import erfcx, ndtr

    low, high = epsilon / mu - mu / 2, epsilon / mu + mu / 2
    # The second term is exp(ε) Φ(−high), rewritten with high² − low² = 2ε to avoid overflow.
    return float(ndtr(-low) - math.exp(-low * low / 2) * erfcx(high / math.sqrt(2)) / 2)


def compute_gdp_mu(epsilon: float, delta: float) -> float:
    """The maximum μ for which a μ-GDP mechanism is (ε, δ)-private."""
    return _find_positive_root(lambda mu: compute_gdp_delta(mu, epsilon) - delta)


def compute_gdp_epsilon(mu: float, delta: float) -> float:
    """The minimum ε for which a μ-GDP mechanism is (ε, δ)-private."""
    if compute_gdp_delta(mu, 0.0) <= delta:
        return 0.0
    return _find_positive_root(lambda epsilon: delta - compute_gdp_delta(mu, epsilon))


def _find_positive_root(function: Callable[[float], float]) -> float:
    """The root of an increasing function, by Brent's method on a log scale."""
    from scipy.optimize import brentq

    return math.exp(brentq(lambda log_x: function(math.exp(log_x)), -100, 100, xtol=1e-14))


def _count_affected_records(level: str, rounds: int, block: int) -> tuple[int, float]:
    """For one unit of privacy: its records in one message, and the messages that contain any."""
    rounds = validate_integer("rounds", rounds, maximum=MAX_ROUNDS)
    record_count = min(validate_integer("block", block), rounds)
    return (record_count, rounds / record_count) if level == "node" else (1, 1)
