"""Parses and formats names with settings, such as `giga:eta=0.5,decay=0`."""

import inspect
import re
from annotationlib import Format
from collections.abc import Callable, Mapping
from contextlib import suppress
from fractions import Fraction
from functools import lru_cache
from typing import Any

from regretlab.core.checks import make_choice_error

type SettingValue = bool | int | float | str | list[SettingValue] | None

_KEYWORDS = {"true": True, "false": False, "none": None}
_SETTING = re.compile(r"""(?:^|,)((?:='[^']*'|="[^"]*"|(?!,\s*[A-Za-z_][\w-]*\s*=).)*)""", re.S)
"""One setting, which ends at the comma before the next `key=` that is outside a quoted value."""
_TOKEN = re.compile(r"[\[\]]|\"[^\"]*\"|'[^']*'|[^\s,;\[\]]+")
_MAX_DEPTH = 4


def parse_name(text: str) -> tuple[str, dict[str, SettingValue]]:
    """Split a name from its settings. Brackets or several values make a list; quotes, a string.

    >>> parse_name("giga:eta=1/2,start=[1,0,0]")
    ('giga', {'eta': 0.5, 'start': [1, 0, 0]})
    >>> parse_name("cycle:actions=rock,paper")
    ('cycle', {'actions': ['rock', 'paper']})
    """
    name, _, settings_text = text.partition(":")
    settings: dict[str, SettingValue] = {}
    for setting in _SETTING.findall(settings_text) if settings_text.strip() else ():
        key, _, value = setting.partition("=")
        key = key.strip().replace("-", "_")
        if not key.isidentifier() or not _TOKEN.search(value):
            raise ValueError(f"in {text!r}: each setting must be key=value, not {setting!r}")
        unquoted = _TOKEN.sub(lambda token: "''" if _is_quoted(token[0]) else token[0], value)
        if re.search(r"[\s;][A-Za-z_][\w-]*\s*=", unquoted):
            raise ValueError(f"in {text!r}: settings must be separated by commas; got {setting!r}")
        if key in settings:
            raise ValueError(f"in {text!r}: {key} must be set once, but is set twice")
        settings[key] = _parse_value(f"in {text!r}: {key}", value)
    return name.strip(), settings


def format_name(name: str, settings: Mapping[str, object]) -> str:
    """Join a name and its settings. This is the inverse of `parse_name`."""
    settings_text = ",".join(f"{key}={_format_value(value)}" for key, value in settings.items())
    return f"{name}:{settings_text}" if settings_text else name


def call_factory[T](factory: Callable[..., T], name: str, settings: Mapping[str, object]) -> T:
    """Return `factory(**settings)`. An unknown or missing setting raises a `ValueError`."""
    _check_setting_keys(factory, name, tuple(settings))
    return factory(**settings)


@lru_cache
def _check_setting_keys(factory: Callable[..., object], name: str, keys: tuple[str, ...]) -> None:
    signature = inspect.signature(factory, annotation_format=Format.STRING)
    accepts_any_key = any(p.kind is p.VAR_KEYWORD for p in signature.parameters.values())
    for key in keys:
        if key not in signature.parameters and not accepts_any_key:
            raise make_choice_error(f"{name} setting", key, signature.parameters)
    try:
        signature.bind(**dict.fromkeys(keys))
    except TypeError as error:
        raise ValueError(f"{name}: {error}; write {name}:key=value") from None


def _parse_value(name: str, text: str) -> SettingValue:
    stack: list[list[SettingValue]] = [[]]
    for token in _TOKEN.findall(text):
        if token == "[":
            if len(stack) > _MAX_DEPTH:
                raise ValueError(f"{name} must nest at most {_MAX_DEPTH} lists, not {text!r:.80}")
            stack.append([])
        elif token == "]":
            items = stack.pop()
            if not stack:
                break
            stack[-1].append(items)
        else:
            stack[-1].append(_parse_scalar(token))
    if len(stack) != 1:
        raise ValueError(f"{name} must have balanced brackets, not {text!r:.80}")
    return stack[0][0] if len(stack[0]) == 1 else stack[0]


def _is_quoted(token: str) -> bool:
    return len(token) > 1 and token[0] == token[-1] and token[0] in "'\""


def _parse_scalar(token: str) -> SettingValue:
    if _is_quoted(token):
        return token[1:-1]
    for convert in (int, float, lambda ratio: float(Fraction(ratio))):
        with suppress(ValueError, ArithmeticError):
            return convert(token)
    return _KEYWORDS.get(token.lower(), token)


def _format_value(value: Any) -> str:
    match value := value.tolist() if hasattr(value, "tolist") else value:
        case list() | tuple():
            return f"[{','.join(map(_format_value, value))}]"
        case str() if _TOKEN.findall(value) != [value] or _parse_scalar(value) != value:
            return f'"{value}"' if "'" in value else f"'{value}'"
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
