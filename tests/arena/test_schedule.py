import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial

import psutil
import pytest
from pandas.testing import assert_frame_equal

import regretlab as rl
from regretlab.engine.scheduling import scheduler, workers
from regretlab.engine.scheduling.workers import create_process_pool, prepare_worker


def run_tournament(**settings):
    def copy_opponent(history):
        return [0.9, 0.1] if history and history[-1][1] == 0 else [0.2, 0.8]

    agents = ["giga", "hedge", copy_opponent, lambda history: [1 / (len(history) < 5), 0]]
    games = ["chicken", "matching-pennies"]
    options = {"rounds": 60, "runs": 8, "seed": 1, "attack_budget": 16}
    return rl.tournament(games, agents, "adversary", policy_regret=True, **options, **settings)


@pytest.fixture(scope="module")
def assert_equals_serial():
    serial = run_tournament(workers=1)

    def assert_equals_serial(results):
        assert_frame_equal(results.table(), serial.table(), check_exact=True)
        assert_frame_equal(results.curves("chicken"), serial.curves("chicken"), check_exact=True)
        assert_frame_equal(results.leaderboard(), serial.leaderboard(), check_exact=True)
        assert_frame_equal(results.worst_cases(), serial.worst_cases(), check_exact=True)
        assert results.failures == serial.failures != ()

    return assert_equals_serial


@pytest.fixture
def pool_sizes(monkeypatch):
    """Makes every job long and processes ready at once, and lists the size of each pool."""
    sizes = []

    def create_ready_pool(count):
        sizes.append(count)
        pool = create_process_pool(count)
        pool.submit = partial(wait_for_startup, pool.submit)
        return pool

    def wait_for_startup(submit, function, *arguments):
        future = submit(function, *arguments)
        if function is prepare_worker:
            future.result()
        return future

    monkeypatch.setattr(scheduler, "LONG_JOB_SECONDS", -1)
    monkeypatch.setattr(scheduler, "PROCESS_DELAY_SECONDS", 0)
    monkeypatch.setattr(scheduler, "create_process_pool", create_ready_pool)
    return sizes


def locate_jobs(in_python, is_long=False, worker_count=2, reports_progress=True):
    """Return the process and thread that ran each of 6 jobs."""

    def get_location(progress):
        if reports_progress:
            progress(0.5)
        return os.getpid(), threading.get_ident()

    get_location.__module__ = scheduler.__name__  # whose source a worker compares with its own
    locations, jobs = {}, [scheduler.Job(get_location, (), in_python, "a job", is_long)] * 6
    scheduler.run_jobs(jobs, locations.__setitem__, worker_count)
    return [locations[index] for index in range(6)]


def test_threads_get_jobs_only_while_the_callers_job_is_long(monkeypatch):
    caller = os.getpid(), threading.get_ident()
    monkeypatch.setattr(scheduler, "LONG_JOB_SECONDS", 3600)
    assert set(locate_jobs(False)) == {caller}
    assert set(locate_jobs(False, is_long=True, worker_count=1)) == {caller}
    marked = locate_jobs(False, is_long=True)
    assert marked[0] == caller != marked[1] and len(set(marked)) == 2
    monkeypatch.setattr(scheduler, "LONG_JOB_SECONDS", -1)
    silent = locate_jobs(False, reports_progress=False)
    assert silent[0] == silent[1] == caller != silent[2]


def test_processes_start_only_after_the_delay(pool_sizes, monkeypatch):
    caller, worker = (pid for pid, _ in locate_jobs(True)[:2])
    assert caller == os.getpid() != worker and pool_sizes == [1]
    monkeypatch.setattr(scheduler, "PROCESS_DELAY_SECONDS", 3600)
    assert {pid for pid, _ in locate_jobs(True)} == {caller} and pool_sizes == [1]


def test_a_process_that_is_still_starting_gets_no_job(pool_sizes, monkeypatch):
    class Starting(Executor):
        def submit(self, function, *arguments):
            assert function is prepare_worker
            startups.append(Future())
            return startups[-1]

    startups = []
    monkeypatch.setattr(scheduler, "create_process_pool", lambda count: Starting())
    assert {pid for pid, _ in locate_jobs(True, worker_count=3)} == {os.getpid()}
    assert len(startups) == 2


def test_an_agent_that_reaches_a_shared_object_starts_no_process(pool_sizes):
    log = rl.mark_shared([])
    agents = (lambda history: log.append(len(history)) or 0), "giga"
    rl.play("rps", *agents, rounds=2, runs=4, workers=2)
    assert log == [0, 1] * 4 and not pool_sizes


def test_the_segments_of_one_advance_share_a_pool(pool_sizes):
    agents, fractions = ("giga", lambda history: [0.5, 0.5, 0]), []
    live = rl.LiveMatch("rps", *agents, rounds=30, runs=4, workers=2)
    match = live.advance(progress=fractions.append).match()
    assert pool_sizes == [1] and sum(fractions) == pytest.approx(1)
    assert (match.regret == rl.play("rps", *agents, rounds=30, runs=4, workers=1).regret).all()


def test_threads_and_local_processes_give_serial_results(assert_equals_serial, pool_sizes):
    fractions = []
    assert_equals_serial(run_tournament(workers=2, progress=fractions.append))
    assert set(pool_sizes) == {1} and sum(fractions) == pytest.approx(1)


def test_standard_executors_give_serial_results_and_stay_open(assert_equals_serial):
    spawned = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    for executor in (ThreadPoolExecutor(3), spawned):
        with executor:
            assert_equals_serial(run_tournament(executor=executor))
            assert executor.submit(abs, -1).result() == 1


def test_an_unserializable_agent_plays_in_the_calling_process():
    lock = threading.Lock()
    with ProcessPoolExecutor(1) as executor:
        agent = [lambda history: [lock.locked(), 1]]
        results = rl.tournament("prisoners-dilemma", agent, rounds=5, runs=2, executor=executor)
    assert results.table().payoff.tolist() == [1] * 4


def test_dask_gives_serial_results_with_a_worker_killed_halfway(assert_equals_serial):
    from distributed import Client, LocalCluster

    def kill_once(fraction):
        fractions.append(fraction)
        if sum(fractions) > 0.4 and worker_pids:
            os.kill(worker_pids.pop(), signal.SIGKILL)

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        fractions, worker_pids = [], [min(client.run(os.getpid).values())]
        assert_equals_serial(
            run_tournament(executor=client.get_executor(pure=False), progress=kill_once)
        )
    assert not worker_pids


def test_progress_can_stop_endless_matches():
    def raise_interrupt(fraction):
        raise KeyboardInterrupt

    thread_count = threading.active_count()
    with pytest.raises(KeyboardInterrupt), ThreadPoolExecutor(2) as pool:
        rl.tournament(
            "rps", ["giga", "hedge"], rounds=10**11, executor=pool, progress=raise_interrupt
        )
    with pytest.raises(KeyboardInterrupt):
        rl.tournament("rps", ["giga", "hedge"], rounds=10**11, workers=2, progress=raise_interrupt)
    assert threading.active_count() <= thread_count


SCRIPT = """
import os, pathlib, signal, regretlab

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background shell job ignores it

def write_pid(history):
    if not history:
        pathlib.Path(f"{os.getpid()}.pid").touch()
    return [0.5, 0.5]

regretlab.tournament("chicken", [write_pid, "uniform"], rounds=10**4, runs=10**3, workers=2)
"""


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
def test_workers_run_a_scripts_agent_and_end_with_it(tmp_path, signal_number):
    (tmp_path / "script.py").write_text(SCRIPT)
    command = [sys.executable, "script.py"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) as process:
        while len(list(tmp_path.glob("*.pid"))) < 2:
            assert process.poll() is None
            time.sleep(0.05)
        children = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(signal_number)

    def is_alive(child):
        try:
            return child.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    for _ in range(600):
        time.sleep(0.05 * any(map(is_alive, children)))
    assert len(children) >= 2 and not any(map(is_alive, children))


def test_an_executors_failure_names_the_match():
    class Failing(Executor):
        def submit(self, *job):
            (future := Future()).set_exception(RuntimeError("lost"))
            return future

    with pytest.raises(OSError, match="giga against giga on rps: RuntimeError: lost"):
        rl.tournament("rps", "giga", executor=Failing())


def test_a_pool_prints_to_stderr_and_shuts_down_silently_with_pending_jobs(capfd, caplog):
    pool = create_process_pool(1)
    try:
        pool.submit(print, "said").result()
        for future in [pool.submit(time.sleep, 60) for _ in range(20)]:
            future.cancel()
    finally:
        pool.shutdown(kill_workers=True)
    assert capfd.readouterr() == ("", "said\n") and not caplog.text


class ExitsOnLoad:
    def __reduce__(self):
        return os._exit, (1,)


def test_a_worker_checks_the_python_version_before_it_unpickles_and_dies(monkeypatch):
    jobs = [scheduler.Job(scheduler.validate_executor, (ExitsOnLoad(),), True, "a job")]
    worker_version = "{}.{}".format(*sys.version_info)
    with create_process_pool(1) as executor:
        with monkeypatch.context() as patch:
            patch.setattr(workers, "_PYTHON_VERSION", "3.99")
            with pytest.raises(ValueError, match=f"run Python 3.99.*on Python {worker_version}"):
                scheduler.run_jobs(jobs, print, 1, executor)
        with pytest.raises(ChildProcessError, match="a job: a worker process died"):
            scheduler.run_jobs(jobs, print, 1, executor)
