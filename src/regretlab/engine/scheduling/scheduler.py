"""The scheduler for the chunks of a match and the matches of a tournament.

The calling thread runs the jobs in order, and passes waiting jobs to `workers - 1` threads whenever
its own job is long: marked `is_long`, or running for 3 ms. Jobs `in_python` go to processes
instead, which are started half a second after the first long job and get jobs once they are ready.

A user's executor replaces both and takes every job at once. A job that cannot be serialized runs in
the calling thread. No job is started twice.
"""

import contextlib
import math
import pickle
import queue
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from functools import partial
from typing import Any, NamedTuple

from regretlab.core.interrupts import register_interrupt_check
from regretlab.engine.scheduling.workers import (
    create_process_pool,
    prepare_worker,
    serialize_for_worker,
    submit_serialized,
    wrap_executor_errors,
)

Progress = Callable[[float], None]
"""Called with each further fraction done. It may raise to stop the work."""

LONG_JOB_SECONDS = 0.003  # a shorter job is mostly set-up, which holds the GIL
PROCESS_DELAY_SECONDS = 0.5
_MAX_JOBS_PER_WORKER, _MAX_EXECUTOR_JOBS = 4, 1024
_MAX_BYTES_IN_FLIGHT, _MIN_JOBS_IN_FLIGHT = 2**28, 8


class Job(NamedTuple):
    """A call of `function(*arguments, progress)`. An argument of several jobs is pickled once."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    in_python: bool
    """Whether it holds the GIL, so that only another process can run it in parallel."""
    name: str
    is_long: bool = False
    """Whether it is known in advance to take milliseconds or more."""


def validate_executor(executor: Any) -> Executor | None:
    if executor is not None and not isinstance(executor, Executor):
        raise ValueError(
            "executor must be a concurrent.futures executor, such as a Dask client's "
            f"get_executor(); got {executor!r:.80}"
        )
    return executor


def run_jobs(
    jobs: Sequence[Job],
    on_result: Callable[[int, Any], None],
    workers: int,
    executor: Executor | None = None,
    progress: Progress | None = None,
    concurrency: int = 1,
) -> None:
    """Pass each job's index and result to `on_result`. It and `progress` run in this thread.

    For jobs that wait on I/O, `concurrency` above 1 replaces `executor` by that many threads.
    """
    with Scheduler(workers, executor) as scheduler:
        if concurrency > 1:
            scheduler.executor = scheduler.enter_context(ThreadPoolExecutor(concurrency))
        scheduler.run_jobs(jobs, on_result, progress)


class Scheduler(contextlib.ExitStack):
    """Owns the pools, which successive calls of `run_jobs` share until its `with` block ends."""

    def __init__(self, workers: int, executor: Executor | None) -> None:
        super().__init__()
        self.workers, self.executor = workers, executor
        self.threads: Executor | None = None
        self.processes: Executor | None = None
        self.start_time = math.inf  # of the processes
        self.process_startups: list[Future[None]] = []

    def run_jobs(
        self,
        jobs: Sequence[Job],
        on_result: Callable[[int, Any], None],
        progress: Progress | None,
        should_stop: Callable[[], bool] = lambda: False,
    ) -> None:
        """Once `should_stop()` is true after a result, only the jobs already started finish."""
        needs_process = [job.in_python and self.executor is None for job in jobs]
        for use_processes in sorted(set(needs_process)):
            indices = [index for index, each in enumerate(needs_process) if each == use_processes]
            if not should_stop():
                _JobQueue(self, jobs, indices, on_result, progress, should_stop).run_all()


class _JobQueue:
    """The jobs at `indices`, which all go to the same kind of pool."""

    def __init__(
        self,
        scheduler: Scheduler,
        jobs: Sequence[Job],
        indices: list[int],
        on_result: Callable[[int, Any], None],
        progress: Progress | None,
        should_stop: Callable[[], bool],
    ) -> None:
        self.scheduler, self.jobs = scheduler, jobs
        self.on_result, self.progress, self.should_stop = on_result, progress, should_stop
        self.waiting, self.unserializable = deque(indices), deque[int]()
        self.fractions_done = dict.fromkeys(indices, 0.0)
        self.pool = scheduler.executor
        self.in_flight: dict[Future[Any], int] = {}  # the size of each job in bytes
        self.events: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        """Progress and results from other threads, as calls for the calling thread to make."""
        self.stopped = threading.Event()
        self.use_counts = Counter(id(each) for index in indices for each in jobs[index].arguments)
        self.serialized: dict[int, bytes | None] = {}

    def run_all(self) -> None:
        has_executor, was_long = self.scheduler.executor is not None, False
        try:
            while self.waiting or self.unserializable or self.in_flight:
                if has_executor:
                    self._submit_jobs(_MAX_EXECUTOR_JOBS)
                if local := self.unserializable or (None if has_executor else self.waiting):
                    was_long = self._run_locally(local.popleft(), was_long)
                elif self.in_flight:
                    self.events.get()()
        except BaseException:
            self.stopped.set()
            started = [future for future in self.in_flight if not future.cancel()]
            if isinstance(self.pool, ThreadPoolExecutor):  # threads change the caller's objects
                wait(started)
            raise

    def _run_locally(self, index: int, was_long: bool) -> bool:
        """Run a job here and return whether it was long. `was_long` describes the previous job."""
        job = self.jobs[index]

        def handle_workers(is_long: bool) -> None:
            while not self.events.empty():
                self.events.get()()
            if is_long and self.waiting:
                self._submit_jobs(self._ensure_pool())

        def on_progress(fraction: float) -> None:
            self._add_progress(index, fraction)
            handle_workers(job.is_long or time.perf_counter() > long_time)

        handle_workers(was_long)  # for jobs that report no progress
        long_time = time.perf_counter() + LONG_JOB_SECONDS
        result = job.function(*job.arguments, on_progress)
        is_long = time.perf_counter() > long_time
        self._finish_job(index, result)
        return is_long

    def _ensure_pool(self) -> int:
        """Start `pool` if it is due, and return how many jobs it may hold."""
        scheduler, worker_count = self.scheduler, self.scheduler.workers - 1
        if scheduler.executor is not None:
            return _MAX_EXECUTOR_JOBS
        if worker_count and self.jobs[self.waiting[0]].in_python:
            self._start_processes(min(worker_count, len(self.waiting)))
            self.pool = scheduler.processes
            worker_count = sum(future.done() for future in scheduler.process_startups)
        elif worker_count:
            if scheduler.threads is None:
                scheduler.threads = scheduler.enter_context(ThreadPoolExecutor(worker_count))
            self.pool = scheduler.threads
        # The queue shrinks to one job for each worker, so that all finish at about the same time.
        depth = len(self.waiting) // scheduler.workers
        return worker_count * max(1, min(depth, _MAX_JOBS_PER_WORKER))

    def _start_processes(self, count: int) -> None:
        """Start the process pool once the delay has passed, if a waiting job can be sent to it."""
        scheduler, now = self.scheduler, time.perf_counter()
        scheduler.start_time = min(scheduler.start_time, now + PROCESS_DELAY_SECONDS)
        while scheduler.processes is None and now >= scheduler.start_time and self.waiting:
            job = self.jobs[self.waiting[0]]
            if (arguments := self._serialize_arguments(job)) is None:
                self.unserializable.append(self.waiting.popleft())
                continue
            pool = scheduler.processes = scheduler.enter_context(create_process_pool(count))
            with wrap_executor_errors(job.name):
                scheduler.process_startups = [
                    pool.submit(prepare_worker, job.function, arguments) for _ in range(count)
                ]

    def _submit_jobs(self, capacity: int) -> None:
        """Submit waiting jobs until `pool` holds `capacity`, or they take too much memory."""
        while self.pool is not None and self.waiting and len(self.in_flight) < capacity:
            is_full = sum(self.in_flight.values()) > _MAX_BYTES_IN_FLIGHT
            if is_full and len(self.in_flight) >= _MIN_JOBS_IN_FLIGHT:
                return
            job = self.jobs[index := self.waiting.popleft()]
            if isinstance(self.pool, ThreadPoolExecutor):
                self.in_flight[future := self.pool.submit(self._run_in_thread, index)] = 0
            elif (arguments := self._serialize_arguments(job)) is None:
                self.unserializable.append(index)
                continue
            else:
                with wrap_executor_errors(job.name):
                    future = submit_serialized(self.pool, job.function, arguments)
                self.in_flight[future] = sum(map(len, arguments))
            collect = partial(self._collect_result, index, future)
            future.add_done_callback(partial(lambda event, _: self.events.put(event), collect))

    def _serialize_arguments(self, job: Job) -> list[bytes] | None:
        arguments = []
        for argument in job.arguments:
            if id(argument) in self.serialized:
                data = self.serialized[id(argument)]
            else:
                data = serialize_for_worker(argument, self.scheduler.executor is not None)
                if self.use_counts[id(argument)] > 1:
                    self.serialized[id(argument)] = data
            if data is None:
                return None
            arguments.append(data)
        return arguments

    def _run_in_thread(self, index: int) -> Any:
        """Run a job in a worker thread, which `stopped` cancels even in an endless rule."""

        def send_progress(fraction: float = 0.0) -> None:
            if self.stopped.is_set():
                raise InterruptedError
            if self.progress:
                self.events.put(partial(self._add_progress, index, fraction))

        with register_interrupt_check(send_progress):
            return self.jobs[index].function(*self.jobs[index].arguments, send_progress)

    def _collect_result(self, index: int, future: Future[Any]) -> None:
        del self.in_flight[future]
        if isinstance(self.pool, ThreadPoolExecutor):
            result = future.result()
        else:
            with wrap_executor_errors(self.jobs[index].name):
                result = pickle.loads(future.result())
        self._finish_job(index, result)

    def _finish_job(self, index: int, result: Any) -> None:
        self.on_result(index, result)
        if self.should_stop():
            self.waiting.clear()
            self.unserializable.clear()
        self._add_progress(index, 1.0)

    def _add_progress(self, index: int, fraction: float) -> None:
        fraction = min(fraction, 1 - self.fractions_done[index])
        self.fractions_done[index] += fraction
        if self.progress and fraction > 1e-15:
            self.progress(fraction / len(self.jobs))
