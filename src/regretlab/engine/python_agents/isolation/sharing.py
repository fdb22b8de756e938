"""The registry of objects that all runs share."""

import sys
from typing import Any

SHARED_OBJECTS: dict[int, Any] = {}
"""The marked objects by `id`. The references are strong because lists have no weak ones."""


def mark_shared[T](value: T) -> T:
    """Make all runs use this one object, instead of a copy each, and return it.

    Use it for a log, a rate limiter, or a large model that the agent only reads. An agent that
    reaches a shared object plays in the calling process, unless the match has an `executor`.

    Args:
        value: Any object, function, class or module. What it holds is shared with it.

    Example:
        >>> import regretlab as rl
        >>> log = rl.mark_shared([])
        >>> def play_rock(history):
        ...     log.append(len(history))
        ...     return "rock"
        >>> match = rl.play("rps", play_rock, "giga", rounds=3, runs=2)
        >>> log
        [0, 1, 2, 0, 1, 2]
    """
    for identity in list(SHARED_OBJECTS):
        if sys.getrefcount(SHARED_OBJECTS.get(identity)) <= 2:  # the registry and the argument
            SHARED_OBJECTS.pop(identity, None)
    SHARED_OBJECTS[id(value)] = value
    return value
