"""Which settings of a user's agent are public, and the keyed digests that replace the others."""

import contextlib
import dataclasses
import enum
import functools
import hashlib
import hmac
import inspect
import json
import numbers
import os
import secrets
import typing
from annotationlib import Format, ForwardRef
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np

from regretlab.core.modules import is_built_in_module

PUBLIC_TYPES = (numbers.Number, np.bool_, enum.Enum, type(None))
_KEY_BYTES = 32
_DIGEST_LENGTH = 8
_MAX_DIGESTED_ITEMS = 40


class Redacted(str):
    """The placeholder for a value that is not public: a keyed digest, or `…` for an object."""


def redact_settings(settings: Mapping[str, Any], owner: Any) -> dict[str, Any]:
    """`settings`, with `Redacted` text in place of each value that is not public.

    A value is public if it is a number, a boolean, None or an enum; if its parameter's annotation
    lists it in a `Literal`; if `owner.public_settings` names it; or if a built-in class takes it.

    Args:
        settings: Values by parameter name.
        owner: The class or function that takes them.
    """
    return {k: v if _is_public(owner, k, v) else redact_value(v) for k, v in settings.items()}


def redact_value(value: Any) -> Redacted:
    """A keyed digest of text or of a small container of plain data. Otherwise `…`.

    Other objects get no digest: a label must not change with the state of a client or a model.
    """
    if isinstance(value, list | tuple | dict) and len(value) > _MAX_DIGESTED_ITEMS:
        return Redacted("…")
    try:
        text = json.dumps(value, default=_convert_to_json)
    except TypeError, ValueError, RecursionError:
        return Redacted("…")
    digest = hmac.new(get_user_key(), text.encode(), hashlib.sha256).hexdigest()
    return Redacted(f"#{digest[:_DIGEST_LENGTH]}")


@functools.cache
def get_user_key() -> bytes:
    """This user's key for digests, which is kept outside every results directory."""
    from regretlab.core.compiler.cache import get_cache_directory

    path, key = get_cache_directory() / "identity.key", secrets.token_bytes(_KEY_BYTES)
    with contextlib.suppress(OSError):  # without a writable directory it lasts for this process
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        if not path.exists() or path.stat().st_size < _KEY_BYTES:
            path.touch(mode=0o600)
            with path.open("ab") as file:  # concurrent processes all read the first key appended
                file.write(key)
        key = path.read_bytes()[:_KEY_BYTES]
    return key


def _convert_to_json(value: Any) -> Any:
    if isinstance(value, bytes | Path):
        return os.fsdecode(value)
    if isinstance(value, set | frozenset):
        return sorted(value)
    if isinstance(value, np.ndarray | np.generic) and value.size <= _MAX_DIGESTED_ITEMS:
        return value.tolist()
    raise TypeError(f"{type(value).__name__} is not plain data")


def _is_public(owner: Any, name: str, value: Any) -> bool:
    if isinstance(value, PUBLIC_TYPES):
        return True
    listed = getattr(owner, "public_settings", ())
    if name in ([listed] if isinstance(listed, str) else listed):
        return True
    if isinstance(owner, type) and name in _list_built_in_parameters(owner):
        return True
    return isinstance(value, str | bytes) and value in _list_literal_values(owner, name)


@functools.lru_cache
def _list_built_in_parameters(cls: type) -> frozenset[str]:
    bases = (base for base in cls.__mro__ if is_built_in_module(base.__module__))
    return frozenset(name for base in bases for name in inspect.signature(base).parameters)


def _list_literal_values(owner: Any, name: str) -> list[Any]:
    """The values in every `Literal` of one parameter's annotation."""
    function = owner.__init__ if inspect.isclass(owner) else owner
    # Evaluating an annotation runs the user's expression, which may raise anything.
    with contextlib.suppress(Exception):
        if dataclasses.is_dataclass(owner) and name in owner.__dataclass_fields__:
            annotation = owner.__dataclass_fields__[name].type
        else:
            signature = inspect.signature(function, annotation_format=Format.FORWARDREF)
            annotation = signature.parameters[name].annotation
        return list(_walk_literals(annotation, inspect.unwrap(function).__globals__))
    return []


def _walk_literals(annotation: Any, scope: dict[str, Any]) -> Iterator[Any]:
    if isinstance(annotation, str):
        annotation = ForwardRef(annotation)
    if isinstance(annotation, ForwardRef):  # `Literal` itself may be imported for type checks only
        names = {"Literal": Literal}
        annotation = annotation.evaluate(globals=scope, locals=names, format=Format.FORWARDREF)
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if isinstance(annotation, typing.TypeAliasType):
        yield from _walk_literals(annotation.__value__, scope)
    elif origin is Literal:
        yield from arguments
    elif origin in (typing.Union, Annotated):
        for argument in arguments[: 1 if origin is Annotated else None]:
            yield from _walk_literals(argument, scope)
