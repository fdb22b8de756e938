"""Gambit's .nfg format. Its payoff form lists numbers; its outcome form lists named outcomes.

Both run through the joint actions with player 0's action changing fastest.
"""

import math
import re
from collections.abc import Sequence
from urllib.parse import unquote

import numpy as np

from regretlab.core.checks import Floats
from regretlab.games.files.numbers import parse_float
from regretlab.games.files.record import GAME_TREE_MESSAGE, GameRecord
from regretlab.games.size import check_game_size

_TOKEN = re.compile(r'[\s,]*+("(?:[^"\\]|\\.)*+"|[{}"]|[^\s,{}"]+|\Z)', re.S)
_NUMBER_TOKEN = re.compile(r"[^\s,]+")
# Gambit rejects or alters these in a label: all but printable ASCII, a space at an end or after
# another, and a backslash before another, a quote or the end. Also a literal percent escape.
_UNSAFE_CHARACTER = re.compile(r'[^ -~]|^ | \Z|(?<= ) |\\(?=[\\"]|\Z)|%(?=[0-9A-Fa-f]{2})')
_ENCODING_COMMENT = "Some characters in the labels are percent-encoded."
_CHUNK = re.compile(r".{1,1000000}[^\s,]*", re.S)


def parse_nfg(text: str) -> GameRecord:
    """The game in an .nfg file's text.

    >>> parse_nfg('NFG 1 R "" { "a" "b" } { 1 2 }  1 2  3/2 4').payoffs
    [array([[1. , 1.5]]), array([[2., 4.]])]
    """
    tokens = _Tokenizer(text)
    if tokens.lookahead == "EFG":
        raise ValueError(f"this is {GAME_TREE_MESSAGE}; export it from Gambit as .nfg")
    signature = " ".join(tokens.pop_token() for _ in range(3))
    if signature not in ("NFG 1 R", "NFG 1 D"):
        raise ValueError(f'an .nfg file must start with "NFG 1 R"; got {signature!r:.40}')
    tokens.read_string()
    players = tokens.read_string_list()
    tokens.require_token("{")
    actions: list[list[str] | None] = []
    shape = []
    while not tokens.skip_token("}"):
        labels = tokens.read_string_list() if tokens.lookahead == "{" else None
        actions.append(labels)
        shape.append(tokens.read_action_count() if labels is None else len(labels))
    if len(shape) != len(players):
        raise ValueError(f"{len(players)} players are named, but {len(shape)} have actions")
    check_game_size(shape)
    if tokens.lookahead.startswith('"') and tokens.read_string() == _ENCODING_COMMENT:
        players = list(map(unquote, players))
        actions = [labels and list(map(unquote, labels)) for labels in actions]
    if tokens.skip_token("{"):
        outcomes = _parse_outcomes(tokens, len(players))
        indices = tokens.read_remaining_numbers(math.prod(shape), "outcome numbers")
        unknown = indices[(indices % 1 != 0) | (indices < 0) | (indices >= len(outcomes))]
        if len(unknown):
            raise ValueError(f"outcome {unknown[0]:g} is used, but {len(outcomes) - 1} are listed")
        flat = outcomes[indices.astype(np.int64)].ravel()
    else:
        flat = tokens.read_remaining_numbers(len(players) * math.prod(shape), "payoffs")
    payoffs = flat.reshape((len(players), *shape), order="F")
    return GameRecord(list(payoffs), actions, players)


def format_nfg(game: GameRecord, outcomes: bool = False) -> str:
    """The text of an .nfg file that Gambit reads, in the payoff form or the outcome form."""
    assert game.actions and game.player_names
    labels = [*game.player_names, *(label for names in game.actions for label in names or ())]
    header = [
        f"NFG 1 R {_quote_label(game.name)} {_format_label_list(game.player_names)}",
        "{ " + "\n  ".join(map(_format_label_list, game.actions)) + " }",
        f'"{_ENCODING_COMMENT if any(map(_UNSAFE_CHARACTER.search, labels)) else ""}"\n',
    ]
    rows = [
        [np.format_float_positional(u, trim="-") for u in row]
        for row in np.transpose(game.payoffs).reshape(-1, len(game.payoffs))
    ]
    if outcomes:
        outcome_lines = [f'{{ "" {", ".join(row)} }}' for row in rows]
        body = ["{", *outcome_lines, "}", " ".join(map(str, range(1, len(rows) + 1)))]
    else:
        body = [" ".join(row) for row in rows]
    return "\n".join([*header, *body, ""])


class _Tokenizer:
    """A cursor whose `lookahead` is the next token, or "" at the end."""

    def __init__(self, text: str) -> None:
        self._text, self._start, self._end, self.lookahead = text, 0, 0, ""
        self.pop_token()

    def pop_token(self) -> str:
        match = _TOKEN.match(self._text, self._end)
        assert match
        token, self.lookahead = self.lookahead, match[1]
        self._start, self._end = match.span(1)
        return token

    def skip_token(self, token: str) -> bool:
        return self.lookahead == token and bool(self.pop_token())

    def require_token(self, token: str) -> None:
        if not self.skip_token(token):
            raise self.make_error(repr(token))

    def read_string(self) -> str:
        if len(self.lookahead) < 2 or self.lookahead[0] != '"':
            raise self.make_error("a name between double quotes")
        return re.sub(r'\\(["\\])', r"\1", self.pop_token()[1:-1])

    def read_string_list(self) -> list[str]:
        self.require_token("{")
        strings = []
        while not self.skip_token("}"):
            strings.append(self.read_string())
        return strings

    def read_action_count(self) -> int:
        if not (self.lookahead.isdecimal() and len(self.lookahead) < 100):
            raise self.make_error("a number of actions")
        return int(self.pop_token())

    def read_number(self) -> float:
        value = parse_float(self.lookahead)
        if not math.isfinite(value):
            raise self.make_error("a finite number")
        self.pop_token()
        return value

    def read_remaining_numbers(self, count: int, description: str) -> Floats:
        """All remaining numbers, converted in chunks to bound memory."""
        parts = [np.empty(0)]
        for chunk in _CHUNK.finditer(self._text, self._start):
            parts.append(np.array([parse_float(word) for word in _NUMBER_TOKEN.findall(chunk[0])]))
            if not np.isfinite(parts[-1]).all():
                self._end = chunk.start()
                self.pop_token()
                while True:  # raises at the invalid token, with its line number
                    self.read_number()
        values = np.concatenate(parts)
        if len(values) != count:
            raise ValueError(f"{count:,} {description} expected, {len(values):,} found")
        return values

    def make_error(self, expected: str) -> ValueError:
        line = self._text.count("\n", 0, self._start) + 1
        actual = f"{self.lookahead!r:.40}" if self.lookahead else "the end of the file"
        return ValueError(f"line {line}: expected {expected}, found {actual}")


def _parse_outcomes(tokens: _Tokenizer, players: int) -> Floats:
    """[outcome, player]. Outcome 0 is implicit, with zero payoffs."""
    payoffs = [0.0] * players
    while not tokens.skip_token("}"):
        tokens.require_token("{")
        tokens.read_string()
        payoffs.extend(tokens.read_number() for _ in range(players))
        tokens.require_token("}")
    return np.reshape(payoffs, (-1, players))


def _quote_label(text: str) -> str:
    encoded = _UNSAFE_CHARACTER.sub(lambda match: "%" + match[0].encode().hex("%").upper(), text)
    return '"' + encoded.replace('"', '\\"') + '"'


def _format_label_list(labels: Sequence[str] | None) -> str:
    return f"{{ {' '.join(map(_quote_label, labels or ()))} }}"
