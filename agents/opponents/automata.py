"""Finite-state opponents: general automata, and memory-one strategies."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from regretlab.agents.base import DoesNotFit, View
from regretlab.agents.opponents.opponent import (
    Opponent,
    Strategy,
    TableOpponent,
    check_strategy,
    get_other_seat,
    resolve_action,
    resolve_strategy,
    validate_list,
)
from regretlab.agents.rule import State
from regretlab.core.checks import (
    MAX_PAYOFFS,
    Floats,
    make_choice_error,
    validate_finite_array,
    validate_integer,
    validate_probabilities,
)
from regretlab.core.jit import kernel
from regretlab.core.lanes import Number, Vector, take

_ROW_FORMAT = "[strategy, next state], as in table=[[0,[0,1]],[1,1]]"


@dataclass(frozen=True, eq=False)
class Automaton(Opponent):
    """A finite-state machine: each state plays a strategy, and each round leads to a next state.

    Args:
        table: A list of states, which are then numbered from 0, or a dictionary of named ones.
            Play starts in the first. A state is a pair: an action or mixed strategy, and the next
            state. That is one state; or one for each action of the other, in a list or a dictionary
            by action; or a list [own action][other's action], which can react to its own trembles.
            With more players, lists run over the others' joint actions. By default it is random.
        states: The number of states of a random table. Each plays one action, and can reach all
            the others.
        seed: The seed of a random table.

    >>> tit_for_two_tats = Automaton({
    ...     "calm": ("cooperate", {"cooperate": "calm", "defect": "wary"}),
    ...     "wary": ("cooperate", {"cooperate": "calm", "defect": "angry"}),
    ...     "angry": ("defect", {"cooperate": "calm", "defect": "angry"}),
    ... })
    >>> Automaton([[0, [0, 1]], [1, 1]]).label  # grim
    'automaton:table=[[0,[0,1]],[1,1]]'
    """

    name = "automaton"
    table: Sequence[Sequence[Any]] | Mapping[Any, Sequence[Any]] | None = None
    states: int = 3
    seed: int = 0

    def __post_init__(self) -> None:
        validate_integer("states", self.states, 1, 10**5)
        validate_integer("seed", self.seed, 0)
        if self.table is not None:
            self._parse_table()

    @staticmethod
    def update(s: State) -> None:
        s.state = take(s.transitions, s.state * s.outcomes + s.other * len(s.x) + s.action, 0)
        _copy_row(s.x, s.strategies, s.state)

    def machine(self, view: View) -> tuple[Floats, Floats]:
        """The table as two arrays.

        Args:
            view: The game from its seat.

        Returns:
            The strategies, as [state, action], and the index of each next state, as
            [state, own action, the others' joint action].
        """
        shape = (view.actions, view.others)
        _check_size(view, int(self.states) if self.table is None else len(self.table))
        if self.table is None:
            return self._sample_machine(view)
        strategies, transitions = zip(*self._parse_table(), strict=True)
        return (
            np.array([resolve_strategy(view, strategy) for strategy in strategies]),
            np.array([np.broadcast_to(_resolve_transition(view, t), shape) for t in transitions]),
        )

    def check_fit(self, view: View) -> None:
        self.machine(view)

    def first_strategy(self, view: View) -> Floats:
        return self.machine(view)[0][0]

    def memory(self, view: View) -> dict[str, ArrayLike]:
        return {"state": 0.0}

    def constants(self, view: View) -> dict[str, ArrayLike]:
        strategies, transitions = self.machine(view)
        return {
            "strategies": strategies.ravel(),
            "transitions": transitions.transpose(0, 2, 1).ravel(),
            "outcomes": float(transitions[0].size),
        }

    def _sample_machine(self, view: View) -> tuple[Floats, Floats]:
        rng, count = np.random.default_rng(int(self.seed)), int(self.states)
        transitions = rng.integers(count, size=(count, 1, view.others))
        cycle = rng.permutation(count)  # a Hamiltonian cycle makes the graph strongly connected
        transitions[cycle, 0, rng.integers(view.others, size=count)] = np.roll(cycle, 1)
        strategies = rng.integers(view.actions, size=(count, 1)) == np.arange(view.actions)
        return 1.0 * strategies, transitions.repeat(view.actions, axis=1).astype(np.float64)

    def _parse_table(self) -> list[tuple[Strategy, Any]]:
        """Each state's strategy and transition, with indices in place of the states' names."""
        table = self.table
        rows = (
            table if isinstance(table, Mapping) else dict(enumerate(validate_list("table", table)))
        )
        if not rows:
            raise ValueError(f"table must not be empty; got {table!r}")
        indices = {name: float(index) for index, name in enumerate(rows)}
        for name, row in rows.items():
            if not isinstance(row, list | tuple) or len(row) != 2:
                raise ValueError(f"state {name!r} of table must be {_ROW_FORMAT}; got {row!r:.80}")
            check_strategy(f"the strategy of state {name!r}", row[0])
        return [(row[0], _index_states(row[1], indices)) for row in rows.values()]


class MixedResponder(TableOpponent):
    """Its table holds the next mixed strategy, as [own action, the others' action, probability]."""

    @staticmethod
    def update(s: State) -> None:
        _copy_row(s.x, s.table, s.other * len(s.x) + s.action)

    def constants(self, view: View) -> dict[str, ArrayLike]:
        return {"table": np.transpose(self.build_table(view), (1, 0, 2)).ravel()}


@dataclass(frozen=True, eq=False)
class MemoryOne(MixedResponder):
    """Plays a mixed strategy that depends on the last round's joint action.

    Args:
        table: `table[own][other]` is the next strategy. With two actions, a flat list gives the
            probability of action 0 after each outcome, so `table=1,0,1,0` is tit-for-tat. By
            default it is random.
        first: The action or mixed strategy of round 1.
        seed: The seed of a random table.
    """

    name = "memory-one"
    table: ArrayLike | None = None
    first: Strategy = 0
    seed: int = 0

    def __post_init__(self) -> None:
        check_strategy("first", self.first)
        validate_integer("seed", self.seed, 0)
        if self.table is not None:
            self._validate_table()

    def first_strategy(self, view: View) -> Floats:
        return resolve_strategy(view, self.first)

    def build_table(self, view: View) -> Floats:
        m, k = view.actions, view.others
        _check_size(view, m)
        if self.table is None:
            return np.random.default_rng(int(self.seed)).dirichlet(np.ones(m), (m, k))
        if (table := self._validate_table()).shape != (m, k, m):
            raise DoesNotFit(f"table must have shape {(m, k, m)}; got {table.shape}")
        return table

    def _validate_table(self) -> Floats:
        table = validate_finite_array("table", self.table)
        if table.ndim == 1 and len(table) % 2 == 0:
            table = np.stack([table, 1 - table], axis=-1).reshape(2, len(table) // 2, 2)
        if table.ndim != 3 or not table.size:
            raise ValueError(
                "table must be [own action][other's action][probabilities], or for two actions the "
                f"probability of action 0 after each outcome; got {self.table!r:.80}"
            )
        return np.apply_along_axis(partial(validate_probabilities, "each row of table"), 2, table)


@kernel
def _copy_row(x: Vector, table: Floats, row: Number) -> None:
    start = row * len(x)
    for a in range(len(x)):
        x[a] = take(table, start, a)


def _check_size(view: View, entries_per_outcome: int) -> None:
    if (size := entries_per_outcome * view.actions * view.others) > MAX_PAYOFFS:
        raise DoesNotFit(f"table would have {size:,} entries, past the limit of {MAX_PAYOFFS:,}")


def _index_states(transition: object, indices: Mapping[Any, float]) -> Any:
    """`transition`, with each state's name replaced by its index."""
    if isinstance(transition, Mapping):
        return {action: _index_states(state, indices) for action, state in transition.items()}
    if isinstance(transition, list | tuple | np.ndarray):
        return [_index_states(state, indices) for state in transition]
    if not isinstance(transition, Hashable) or transition not in indices:
        raise make_choice_error("next state", transition, map(str, list(indices)[:100]))
    return indices[transition]


def _resolve_transition(view: View, transition: Any) -> Floats:
    """One state's next states, in a shape that broadcasts to [own action, the others' action]."""
    if isinstance(transition, dict):
        seat = get_other_seat(view)
        by_index = {resolve_action(view, key, seat): state for key, state in transition.items()}
        for action, label in enumerate(view.game.actions[seat]):
            if action not in by_index:
                raise DoesNotFit(f"a state of table has no next state for the other's {label!r}")
        transition = [by_index[action] for action in sorted(by_index)]
    states = validate_finite_array("next states", transition)
    shapes = [(), (view.others,), (view.actions, view.others)]
    if states.shape not in shapes:
        raise DoesNotFit(f"a state's next states must have a shape in {shapes}; got {states.shape}")
    return states
