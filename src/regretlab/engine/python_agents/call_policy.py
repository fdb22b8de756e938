"""How agents in Python are called: concurrently, with retries, and awaited if `async`."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from regretlab.core.checks import validate_integer
from regretlab.core.interrupts import check_interrupts
from regretlab.engine.scheduling.concurrent_calls import MAX_CONCURRENCY, await_result

MAX_RETRIES = 100
_INITIAL_BACKOFF_SECONDS, _MAX_BACKOFF_SECONDS, _POLL_SECONDS = 0.01, 30.0, 0.1


@dataclass(frozen=True)
class CallPolicy:
    """How a match calls its agents in Python.

    Args:
        concurrency: The maximum number of runs in progress, each in a thread of this process.
        retries: How often a call that raises or returns an invalid strategy is repeated.
    """

    concurrency: int = 1
    retries: int = 0

    def __post_init__(self) -> None:
        vars(self).update(
            concurrency=validate_integer("concurrency", self.concurrency, maximum=MAX_CONCURRENCY),
            retries=validate_integer("retries", self.retries, 0, MAX_RETRIES),
        )

    def retry_call[T](self, call: Callable[[], T], error: BaseException) -> T:
        """Repeat a call that raised `error`, after 0, 10, 20, 40, ... ms. Raise the last error."""
        backoff = 0.0
        for _ in range(self.retries if isinstance(error, Exception) else 0):
            _wait_for_retry(backoff)
            backoff = min(2 * backoff or _INITIAL_BACKOFF_SECONDS, _MAX_BACKOFF_SECONDS)
            try:
                return call()
            except Exception as last_error:
                error = last_error
        raise error


def resolve_awaitable(result: Any) -> Any:
    """Return `result`, or its value if it is awaitable."""
    return await_result(result) if hasattr(result, "__await__") else result


def _wait_for_retry(seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while (remaining := deadline - time.monotonic()) > 0:
        time.sleep(min(remaining, _POLL_SECONDS))
        check_interrupts()
