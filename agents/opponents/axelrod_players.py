"""The players of the Axelrod library, as agents."""

import copy
import functools
import math
from collections import Counter
from collections.abc import Iterable
from types import ModuleType
from typing import Any, SupportsIndex

import numpy as np

from regretlab.agents.base import Agent, Outcome, View
from regretlab.agents.opponents.dilemma import Dilemma
from regretlab.agents.redaction import redact_settings
from regretlab.core.checks import (
    check_memory_limit,
    import_optional,
    make_choice_error,
    validate_choice,
)
from regretlab.core.modules import get_imported_classes
from regretlab.games import MatrixGame


class AxelrodPlayer(Agent):
    """A player from the Axelrod library, for 2×2 games. Needs the `axelrod` extra.

    Each run resets its own copy, seeds it from the match, and sets its match attributes: its
    payoffs, `tremble` as the noise, and the length, which with a `discount` is unknown. It sees the
    actions played, after trembles. Its C is action 0, unless the payoffs identify action 1 as the
    cooperative one. A player or its class can be passed directly; this wrapper serves for names.

    Args:
        name: The name of a class in that library, such as `Grudger`; or any player, or its class.
        **arguments: Passed on to that class, as in `axelrod:name=GTFT,p=0.2`.
    """

    name = "axelrod"
    kind = "opponent"
    reads_payoffs = False

    def __init__(self, name: Any = "TitForTat", **arguments: Any) -> None:
        player: Any = _find_player_class(name) if isinstance(name, str) else name
        if not is_axelrod_player(player):
            raise ValueError(f"name must be one of Axelrod's players; got {name!r:.80}")
        is_class = isinstance(player, type)
        cls = player if is_class else type(player)
        for key in arguments:
            validate_choice(f"{cls.__name__} setting", key, cls.init_params())
        # An instance is stored because a transformed player's class cannot be pickled.
        self.player = cls(**({} if is_class else player.init_kwargs) | arguments)

    @property
    def built_in(self) -> bool:
        """Whether the library exports its class, so that its label can recreate it."""
        return getattr(_import_axelrod(), type(self.player).__name__, None) is type(self.player)

    @property
    def batched_form(self) -> Agent | None:
        cls: type = type(self.player)
        is_library_player = super().built_in and self.built_in
        return _AxelrodBatch(self) if is_library_player and not _has_class_state(cls) else None

    @property
    def settings(self) -> dict[str, Any]:
        defaults = {key: repr(value) for key, value in self.player.init_params().items()}
        changed = {k: v for k, v in self.player.init_kwargs.items() if repr(v) != defaults.get(k)}
        return {"name": type(self.player).__name__} | changed

    @property
    def _redacted_settings(self) -> dict[str, Any]:
        if self.built_in:
            return self.settings
        cls = type(self.player)
        return redact_settings(self.settings, cls) | {"name": cls.__name__}

    def check_fit(self, view: View) -> None:
        Dilemma(view)
        check_memory_limit("its history", 32 * view.rounds, "play fewer rounds")

    def reset(self, view: View) -> None:
        axelrod, prototype = _import_axelrod(), self.player
        self.player = player = object.__new__(type(prototype))  # the constructor costs 100 rounds
        vars(player).update(vars(prototype))
        player.reset()
        payoffs = tuple(view.game.payoffs.ravel().tolist())
        game, self.own_plays, self.other_plays = _convert_game(view.seat, payoffs)
        player.set_match_attributes(
            length=view.rounds if view.discount == 1 else math.inf,
            game=game,
            noise=view.tremble,
        )
        if axelrod.Classifiers["stochastic"](player):
            player.set_seed(int(view.rng.integers(2**32)))
        if type(player.history) is axelrod.History:
            player._history = _History()
        is_default = type(player).update_history is axelrod.Player.update_history
        self.has_plain_history = is_default and self.built_in and type(player.history) is _History
        self.opponent = opponent = object.__new__(axelrod.Player)
        opponent.init_kwargs, opponent.match_attributes = {}, player.match_attributes
        opponent._history = _History()

    def strategy(self) -> int:
        action: int = self.own_plays.index(self.player.strategy(self.opponent))
        return action

    def observe(self, outcome: Outcome) -> None:
        self._record_plays(self.own_plays[outcome[0]], self.other_plays[outcome[1]])

    def _record_plays(self, own: Any, other: Any) -> None:
        if self.has_plain_history:  # `update_history`, inlined
            history = self.player._history
            list.append(history, own)
            history.coplays.append(other)
        else:
            self.player.update_history(own, other)
        history = self.opponent._history
        list.append(history, other)
        history.coplays.append(own)


class _AxelrodBatch(Agent):
    """The `batched_form` of an `AxelrodPlayer`, with a copy of it for each run."""

    batched = True

    def __init__(self, prototype: AxelrodPlayer) -> None:
        self.copies = [prototype]

    @property
    def members(self) -> tuple[Agent, ...]:
        return tuple(self.copies)

    @property
    def batched_form(self) -> Agent:
        return self

    def reset(self, view: View) -> None:
        self.copies = [copy.copy(self.copies[0]) for _ in view.keys]
        self.actions: list[int] = []
        for agent, key in zip(self.copies, view.keys, strict=True):
            agent.reset(view.for_run(key))

    def strategy(self) -> list[int]:
        """After an interrupted call, the next one skips the runs that have already chosen."""
        actions, get_index = self.actions, self.copies[0].own_plays.index
        for agent in self.copies[len(actions) :]:
            actions.append(get_index(agent.player.strategy(agent.opponent)))
        return actions

    def observe(self, outcome: Outcome) -> None:
        self.actions = []
        own_plays, other_plays = self.copies[0].own_plays, self.copies[0].other_plays
        actions, others = outcome.action.tolist(), outcome.other.tolist()
        for agent, action, other in zip(self.copies, actions, others, strict=True):
            agent._record_plays(own_plays[action], other_plays[other])


def is_axelrod_player(source: object) -> bool:
    """Whether it is a player of the Axelrod library, or a class of them. It imports nothing.

    Args:
        source: Anything.
    """
    cls = source if isinstance(source, type) else type(source)
    return issubclass(cls, get_imported_classes("axelrod", "Player"))


class _History(list[Any]):
    """Axelrod's `History`, with counters that are computed on demand.

    The original updates two counters in each round, which costs more than most strategies do.
    """

    def __init__(self, plays: Iterable[Any] = (), coplays: Iterable[Any] = ()) -> None:
        super().__init__(plays)
        self.coplays = list(coplays)
        self._defect = _import_axelrod().Action.D
        self._defections = self._counted = self._paired = 0
        self._pairs: Counter[tuple[Any, Any]] = Counter()

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        return _History, (self[:], self.coplays)

    def __str__(self) -> str:
        return "".join(map(str, self))

    def append(self, play: Any, coplay: Any) -> None:  # type: ignore[override]
        list.append(self, play)
        self.coplays.append(coplay)

    def extend(self, plays: Iterable[Any], coplays: Iterable[Any]) -> None:  # type: ignore[override]
        list.extend(self, plays)
        self.coplays.extend(coplays)

    def reset(self) -> None:
        _History.__init__(self)

    def copy(self) -> _History:
        return _History(self, self.coplays)

    def flip_plays(self) -> _History:
        return _History([play.flip() for play in self], self.coplays)

    @property
    def defections(self) -> int:
        if len(self) == self._counted + 1:  # most callers read it in every round
            self._defections += self[-1] is self._defect
        else:
            self._defections += self[self._counted :].count(self._defect)
        self._counted = len(self)
        return self._defections

    @property
    def cooperations(self) -> int:
        return len(self) - self.defections

    @property
    def state_distribution(self) -> Counter[tuple[Any, Any]]:
        self._pairs.update(zip(self[self._paired :], self.coplays[self._paired :], strict=True))
        self._paired = len(self)
        return self._pairs


@functools.lru_cache
def _has_class_state(player_class: type) -> bool:
    """Return whether it has a mutable class attribute beyond those that every player has."""
    names = set(dir(player_class)) - set(dir(_import_axelrod().Player))
    return any(isinstance(getattr(player_class, name), list | dict | set) for name in names)


@functools.lru_cache
def _convert_game(seat: int, payoffs: tuple[float, ...]) -> tuple[Any, ...]:
    """Axelrod's `Game` for this seat, and its `Action` for every action index of both players."""
    axelrod = _import_axelrod()
    game = Dilemma(View(MatrixGame(*np.reshape(payoffs, (2, 2, 2))), seat, 1))
    plays = axelrod.Action.C, axelrod.Action.D
    names = (plays[::-1] if is_swapped else plays for is_swapped in game.cooperate)
    return axelrod.Game(*game.own.ravel().tolist()), *names


@functools.cache
def _import_axelrod() -> ModuleType:
    return import_optional("axelrod", "axelrod")


def _find_player_class(name: str) -> type:
    players = {key: v for key, v in vars(_import_axelrod()).items() if is_axelrod_player(v)}
    if name not in players:
        raise make_choice_error("Axelrod player", name, sorted(players))
    return players[name]
