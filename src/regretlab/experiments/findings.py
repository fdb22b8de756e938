"""The result of an experiment, for the terminal, JSON and plots."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from regretlab.core.checks import validate_integer
from regretlab.reports.convex import Panel

type JsonObject = dict[str, Any]
"""Values that the command prints as a JSON object. The keys depend on the experiment."""


@dataclass(frozen=True)
class Findings:
    """The result of an experiment.

    Attributes:
        title: The heading of its table and figure.
        settings: The parameters that it ran with.
        results: One row for each method.
        columns: The keys of `results` that the table shows, mapped to their headings.
        panels: The panels of its figure.
        notes: Sentences to print below the table.
        measures: Statistics of the entire experiment, which are top-level keys in JSON output.
    """

    title: str
    settings: JsonObject
    results: list[JsonObject]
    columns: dict[str, str]
    panels: list[Panel]
    notes: list[str]
    measures: JsonObject = field(default_factory=dict)


def create_data_rng(seed: int | None) -> np.random.Generator:
    """The random generator of an experiment's data. A `seed` of None means 0."""
    return np.random.default_rng(0 if seed is None else validate_integer("seed", seed, 0))
