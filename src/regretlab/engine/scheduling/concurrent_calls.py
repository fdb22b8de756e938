"""Threads for the calls of agents that wait on I/O: a pool, and the event loop of `async` ones."""

import os
import threading
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from typing import Any

from regretlab.core.interrupts import register_interrupt_check

MAX_CONCURRENCY = 1024
_EVENT_LOOP_LOCK = threading.Lock()


class CallPool(ThreadPoolExecutor):
    """Threads that are reused in every round. They exit when the pool is garbage-collected."""

    def run_calls(self, calls: Iterable[Callable[[], None]]) -> None:
        """After an error, no call starts or is retried, and those in progress finish first."""
        stopped = threading.Event()

        def raise_if_stopped() -> None:
            if stopped.is_set():
                raise InterruptedError

        def run_call(call: Callable[[], None]) -> None:
            with register_interrupt_check(raise_if_stopped):
                raise_if_stopped()
                call()

        futures = [self.submit(run_call, call) for call in calls]
        try:
            for future in futures:
                future.result()
        finally:
            stopped.set()
            wait(futures)


def await_result(awaitable: Awaitable[Any]) -> Any:
    """Block until `awaitable` completes on the event loop that all agents share.

    The loop has its own thread and lasts as long as the process. The caller may therefore be inside
    another loop, and an async client stays valid from match to match.
    """
    import asyncio

    with _EVENT_LOOP_LOCK:
        loop, thread = _get_event_loop(os.getpid())
    if thread is threading.current_thread():
        raise ValueError("an async agent must call asyncio.to_thread to play another async agent")
    future = asyncio.run_coroutine_threadsafe(_await_outcome(awaitable), loop)
    try:
        value, error = future.result()
    except BaseException:  # Ctrl-C
        future.cancel()
        raise
    if error:
        raise error
    return value


async def _await_outcome(awaitable: Awaitable[Any]) -> tuple[Any, BaseException | None]:
    """Return the value or the error, so that an agent's `SystemExit` cannot stop the loop."""
    try:
        return await awaitable, None
    except (Exception, SystemExit, KeyboardInterrupt) as error:
        return None, error


@cache
def _get_event_loop(pid: int) -> tuple[Any, threading.Thread]:
    import asyncio

    loop = asyncio.new_event_loop()
    loop.set_default_executor(ThreadPoolExecutor(MAX_CONCURRENCY))  # for asyncio.to_thread
    thread = threading.Thread(target=loop.run_forever, name="regretlab agents", daemon=True)
    thread.start()
    return loop, thread
