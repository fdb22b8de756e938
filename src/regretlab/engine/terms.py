"""The match parameters that every interface accepts. `kernels/` implements them."""

import annotationlib
import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, TypedDict

import numpy as np

from regretlab.core.checks import (
    MAX_ROUNDS,
    Floats,
    Ints,
    validate_bool,
    validate_choice,
    validate_float,
    validate_integer,
    validate_positive,
)


def _declare_term(default: Any, description: str, unsupported_reason: str = "") -> Any:
    """`unsupported_reason` says why an environment cannot support the term, if it cannot."""
    return field(
        default=default,
        metadata={"description": description, "unsupported_reason": unsupported_reason},
    )


@dataclass(frozen=True)
class Terms:
    """The parameters of a repeated game. A term at its default has no effect.

    >>> Terms(rounds=1e3, tremble=0.05).changed
    {'tremble': 0.05}
    """

    rounds: int = _declare_term(10_000, "Rounds in each run.")
    noise: float = _declare_term(
        0.0,
        "Standard deviation of Gaussian noise on the payoffs that agents observe. Regret stays on "
        "the true ones.",
    )
    tremble: float = _declare_term(
        0.0,
        "Probability that a player's action is replaced by one of its others. Everyone sees the "
        "action played. Regret includes a player's own trembles; expected regret does not.",
    )
    discount: float = _declare_term(
        1.0,
        "Round t weighs discount**(t - 1) in the mean payoff, as if play went on after each round "
        "with this probability. Regret is not discounted.",
    )
    alternate: bool = _declare_term(
        False,
        "Seats update in turn, each against the new strategies of those before it, as solvers do.",
        unsupported_reason="a step is one simultaneous move, so no seat can wait for an update",
    )
    average: float = _declare_term(
        0.0,
        "Round t weighs t**average in the average strategies.",
        unsupported_reason="it weighs the average strategies, which only a match reports",
    )

    def __post_init__(self) -> None:
        vars(self).update(
            rounds=validate_integer("rounds", self.rounds, maximum=MAX_ROUNDS),
            noise=validate_float("noise", self.noise, 0, 1e100),
            tremble=validate_float("tremble", self.tremble, 0, 1),
            discount=validate_positive("discount", self.discount, 1),
            alternate=validate_bool("alternate", self.alternate),
            average=validate_float("average", self.average, 0, 20),
        )

    @classmethod
    def from_keywords(cls, rounds: int, keywords: Mapping[str, Any]) -> Terms:
        """Build the terms from an interface's `keywords`. An unknown one raises a `ValueError`."""
        for name in keywords:
            validate_choice("keyword", name, TERM_DESCRIPTIONS)
        return cls(rounds, **keywords)

    @property
    def changed(self) -> dict[str, Any]:
        """The terms other than `rounds` that differ from their defaults, as keywords."""
        return {
            t.name: value for t in fields(self)[1:] if (value := vars(self)[t.name]) != t.default
        }

    def check_for_environment(self) -> None:
        """Raise a `ValueError` for any changed term that only a match supports."""
        for term in fields(self):
            if term.name in self.changed and (reason := term.metadata["unsupported_reason"]):
                raise ValueError(
                    f"{term.name} has no meaning in an environment: {reason}. "
                    f"It must be {term.default}; got {self.changed[term.name]}"
                )

    def compute_expected_length(self, rounds: Ints | int) -> Floats:
        """Σ discount**(t − 1) for t = 1 to `rounds`: the expected length under a random end."""
        if self.discount == 1:
            return np.asarray(rounds, np.float64)
        return np.expm1(rounds * math.log(self.discount)) / math.expm1(math.log(self.discount))


class TermKeywords(TypedDict, total=False):
    """`Terms` for type checkers. Each interface has its own default for `rounds`."""

    noise: float
    tremble: float
    discount: float
    alternate: bool
    average: float


TERM_DESCRIPTIONS = {term.name: term.metadata["description"] for term in fields(Terms)}


def expand_term_keywords[T: Callable[..., Any]](target: T) -> T:
    """Replace `**terms` by its keywords in the signature of `target`, for `help` and Sphinx."""
    function: Any = target.__init__ if isinstance(target, type) else target  # type: ignore[misc]
    signature = inspect.signature(function, annotation_format=annotationlib.Format.FORWARDREF)
    *parameters, _ = signature.parameters.values()
    parameters += [
        inspect.Parameter(
            t.name, inspect.Parameter.KEYWORD_ONLY, default=t.default, annotation=t.type
        )
        for t in fields(Terms)[1:]
    ]
    function.__signature__ = signature.replace(parameters=parameters)
    return target
