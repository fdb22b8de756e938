"""Cancellation of a thread that is executing a user's compiled loop."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_CHECKS: ContextVar[tuple[Callable[[], object], ...]] = ContextVar("interrupt_checks", default=())


@contextmanager
def register_interrupt_check(check: Callable[[], object]) -> Iterator[None]:
    """Call `check` about once a second while a user's kernel loops. It raises to stop the loop.

    This cancels worker threads, since Python delivers Ctrl-C only to the main thread.
    """
    token = _CHECKS.set((*_CHECKS.get(), check))
    try:
        yield
    finally:
        _CHECKS.reset(token)


def check_interrupts() -> None:
    """Run this thread's checks. In the main thread, executing any Python also delivers Ctrl-C."""
    for check in _CHECKS.get():
        check()
