"""Worker processes: the local pool, and the transfer of jobs to it or to a user's executor."""

import contextlib
import importlib
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from functools import cache
from typing import Any

from regretlab.core.checks import validate_integer
from regretlab.core.modules import is_user_module
from regretlab.core.sources import compute_source_digest

_MAX_WORKERS = 1024
_WORKER_DIED = "a worker process died: it ran out of memory, was killed, or an agent crashed it"
_PYTHON_VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"


def resolve_worker_count(workers: int | None) -> int:
    """Validate `workers`. None means the number of cores that this process may use."""
    if workers is None:
        return _count_cores()
    return validate_integer("workers", workers, maximum=_MAX_WORKERS)


def create_process_pool(workers: int) -> Any:
    """Return a pool of spawned processes that do not re-run the main script.

    Leaving its `with` block kills them, with any jobs in progress.
    """
    import loky

    class Pool(loky.ProcessPoolExecutor):
        def __exit__(self, *error: Any) -> None:
            self.shutdown(kill_workers=True)

        def submit(self, *job: Any) -> Any:
            with _mask_interrupts():
                future = super().submit(*job)
                future.cancel = lambda: False  # loky's shutdown crashes on a cancelled future
            return future

    environment = {"OMP_NUM_THREADS": "1"}
    return Pool(workers, initializer=_initialize_worker, initargs=(os.getpid(),), env=environment)


def serialize_for_worker(value: Any, allow_shared: bool) -> bytes | None:
    """Pickle `value` for another process or machine, or return None if that is impossible.

    The user's modules are pickled by value, since a worker may lack them or hold an older version.
    If that fails, they are pickled by reference. Without `allow_shared`, an agent that reaches an
    object marked by `mark_shared` gives None, as does a result of more than 256 MiB.
    """
    import cloudpickle

    from regretlab.engine.python_agents.isolation.serialization import serialize_state

    registered = cloudpickle.list_registry_pickle_by_value()
    with contextlib.suppress(Exception), contextlib.ExitStack() as cleanup:
        for name, module in list(sys.modules.items()):
            is_alias = getattr(module, "__name__", None) != name
            if not is_alias and name not in registered and is_user_module(module):
                cloudpickle.register_pickle_by_value(module)
                cleanup.callback(cloudpickle.unregister_pickle_by_value, module)
        return serialize_state(value, allow_shared)
    with contextlib.suppress(Exception):
        return serialize_state(value, allow_shared)
    return None


def prepare_worker(function: Callable[..., Any], arguments: list[bytes]) -> None:
    """Import what a job needs, in a new worker, without running it. Unpickling does most of it."""
    importlib.import_module("regretlab.core.compiler.struct_type")
    compute_source_digest(function.__module__)
    for argument in arguments:
        pickle.loads(argument)


def submit_serialized(
    executor: Executor, function: Callable[..., Any], arguments: list[bytes]
) -> Future[bytes]:
    """Submit a job with pickled `arguments`. Its result is pickled too."""
    digest = compute_source_digest(function.__module__)
    return executor.submit(_run_serialized, function, arguments, digest, _PYTHON_VERSION)


@contextlib.contextmanager
def wrap_executor_errors(job_name: str) -> Iterator[None]:
    """Convert an executor's error to a short `ChildProcessError` that names the job."""
    try:
        yield
    except ValueError:  # invalid input, which would raise the same error in this process
        raise
    except Exception as error:
        if isinstance(error, BrokenExecutor):  # it fails every job, not only the one at fault
            reason = f"{_WORKER_DIED}, in this match or a concurrent one"
        elif type(error).__name__ == "KilledWorker":  # Dask's, after several attempts
            reason = _WORKER_DIED
        else:
            reason = f"{type(error).__name__}: {error!s:.300}"
        raise ChildProcessError(f"the executor could not play {job_name}: {reason}") from error


def _run_serialized(
    function: Callable[..., Any], arguments: list[bytes], source_digest: str, python_version: str
) -> bytes:
    """Run a job in a worker. `arguments` may hold bytecode, which crashes another Python."""
    from regretlab.engine.python_agents.isolation.serialization import serialize_state

    if python_version != _PYTHON_VERSION:
        raise ValueError(
            f"executor's workers must run Python {python_version}, as this process does; "
            f"got a worker on Python {_PYTHON_VERSION}"
        )
    if source_digest != compute_source_digest(function.__module__):
        raise ValueError(
            "executor's workers must have the same regretlab as this process; got a worker with "
            "another version of regretlab"
        )
    return serialize_state(function(*map(pickle.loads, arguments), lambda fraction: None))


@contextlib.contextmanager
def _mask_interrupts() -> Iterator[None]:
    """Block SIGINT. A new process inherits the mask, so Ctrl-C cannot interrupt its imports."""
    with contextlib.ExitStack() as cleanup:
        if os.name == "posix":
            previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            cleanup.callback(signal.pthread_sigmask, signal.SIG_SETMASK, previous_mask)
        yield


def _initialize_worker(parent_pid: int) -> None:
    """Leave Ctrl-C and standard output to the parent, and exit with it even if it is killed."""

    def wait_for_parent() -> None:
        while os.getppid() == parent_pid:
            time.sleep(0.25)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    if os.name == "posix":  # elsewhere the parent process may be a launcher
        threading.Thread(target=wait_for_parent, daemon=True).start()


@cache
def _count_cores() -> int:
    import loky

    return loky.cpu_count()
