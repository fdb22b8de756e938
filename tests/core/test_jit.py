"""Users' kernels: recompilation, bounds checks, unseeded random draws and interrupts."""

import inspect
import pickle
import random
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType

import cloudpickle
import loky
import numba
import numpy as np
import pytest
from numba.extending import overload, register_jitable
from numpy.random import rand as aliased_rand

import regretlab as rl
from regretlab.agents import AgentError, Rule, parts
from regretlab.agents.parts import copy, pure
from regretlab.convex import rules
from regretlab.core.interrupts import register_interrupt_check
from regretlab.core.jit import Kernel, kernel
from regretlab.core.lanes import bump, put, take, take_span, uniform

NOTEBOOK = """
import numba, numpy as np, regretlab as rl
from regretlab.agents.parts import pure
from regretlab.core.jit import kernel
SHIFT, TABLE = 0, np.zeros(1)
class UserRule(rl.agents.Rule):
    def update(s):
        pure(s.x, helper())
"""
HELPER = "@{}\ndef helper():\n    return {} + SHIFT + TABLE[0]"


def execute_notebook():
    namespace = {"__name__": "__main__"}
    exec(NOTEBOOK, namespace)
    return namespace


def get_last_action(rule):
    return rl.play("rps", rule, "uniform", rounds=2, runs=1).last_strategy[0][0].argmax()


@pytest.fixture(scope="module")
def pool():
    with loky.ProcessPoolExecutor(1) as processes:
        yield processes


@pytest.mark.parametrize("decorator", ["numba.njit", "kernel"])
def test_a_changed_helper_or_global_recompiles_a_rule_locally_and_in_a_reused_worker(
    decorator, pool
):
    namespace = execute_notebook()
    exec(inspect.getsource(get_last_action), namespace)
    edits = [HELPER.format(decorator, 0), HELPER.format(decorator, 1), "SHIFT = 1", "TABLE[0] = -2"]
    for edit, action in zip(edits, [0, 1, 2, 0], strict=True):
        exec(edit, namespace)
        worker_result = pool.submit(namespace["get_last_action"], namespace["UserRule"]())
        assert (get_last_action(namespace["UserRule"]), worker_result.result()) == (action, action)


def test_a_rule_reads_current_globals_after_a_pickle_round_trip():
    namespace = execute_notebook()
    exec(HELPER.format("kernel", 0), namespace)
    pickle.loads(cloudpickle.dumps(namespace["UserRule"]()))
    namespace["SHIFT"] = 2
    assert get_last_action(namespace["UserRule"]) == 2


def test_an_unrelated_change_does_not_recompile():
    namespace = execute_notebook()
    exec(HELPER.format("numba.njit", 0), namespace)
    first = namespace["UserRule"].update.get_checked_dispatcher()
    exec("x = 5\n" + HELPER.format("numba.njit", 0), namespace)  # `s.x` is not the global `x`
    assert namespace["UserRule"].update.get_checked_dispatcher() is first


def test_a_changed_closure_default_or_module_attribute_recompiles_a_kernel():
    settings, table, factor = ModuleType("settings"), np.ones(1), 1
    settings.shift = 0

    @kernel
    def apply_table(x, table=table):
        return x * table[0]

    @kernel
    def compute_total(x):
        return apply_table(x) * factor + settings.shift

    assert compute_total(1) == 1
    factor = 2
    assert compute_total(1) == 2
    settings.shift = 10
    assert compute_total(1) == 12
    table[0] = 3
    assert compute_total(1) == 16


def test_a_dispatcher_compiles_with_the_globals_at_its_creation():
    factor = 2
    scale = kernel(lambda x: factor * x)
    dispatcher = scale.get_checked_dispatcher()
    factor = 3
    assert (dispatcher(1), scale(1)) == (2, 3)


@numba.njit
def compute_factorial(n):
    return 1 if n < 2 else n * compute_factorial(n - 1)


@numba.njit("f8(f8[:], i8)")
def get_item(values, index):
    return values[index]


def call_overloaded(x):
    raise NotImplementedError


overload(call_overloaded)(lambda x: lambda x: x + 1)


def test_helpers_support_recursion_declared_signatures_and_overloads():
    combined = kernel(lambda x: compute_factorial(4) + get_item(x, 1.0) + call_overloaded(100))
    assert combined(np.arange(3.0)) == 24 + 1 + 101
    assert pickle.loads(cloudpickle.dumps(combined))(np.arange(3.0)) == 126
    assert (
        kernel(lambda n: compute_factorial(n)).get_interpreted_function()(25)
        == 15511210043330985984000000
    )


def read_fourth_entry(values):
    return values[3]


@pytest.mark.parametrize(
    "decorator", [numba.njit, kernel, register_jitable, lambda function: function]
)
def test_a_helper_has_bounds_checks_with_any_decorator(decorator):
    helper = decorator(lambda values: read_fourth_entry(values))
    with pytest.raises(IndexError):
        kernel(lambda values: helper(values))(np.zeros(3))


LONG, SHORT = np.full(3, 1 / 3), np.ones(1)
INVALID_ARGUMENTS = {
    "dot": (LONG, SHORT),
    "largest": (SHORT[:0],),
    "softmax": (LONG, SHORT, 1.0),
    "best_reply": (LONG, SHORT, 0.0),
    "mix_rows": (LONG, LONG, LONG),
    "tally": (LONG, SHORT),
    "descend": (LONG, LONG, SHORT, 1.0),
    "project_simplex": (SHORT, LONG),
    "simplex_vertex": (SHORT, LONG, 0.0),
}


@pytest.mark.parametrize("name", INVALID_ARGUMENTS)
def test_built_in_kernels_raise_index_error_in_a_user_kernel(name):
    step = getattr(parts, name, None) or getattr(rules, name)
    with pytest.raises(IndexError):
        kernel(lambda args: step(*args))(tuple(np.copy(v)[()] for v in INVALID_ARGUMENTS[name]))


def test_checked_dispatchers_enable_bounds_checks_in_every_callee():
    steps = [v for m in (parts, rules) for v in vars(m).values() if isinstance(v, Kernel)]
    dispatchers = [step.get_checked_dispatcher() for step in steps]
    for dispatcher in dispatchers:
        assert dispatcher.targetoptions["boundscheck"]
        function = dispatcher.py_func
        dependencies = map(function.__globals__.get, function.__code__.co_names)
        dispatchers += [value for value in dependencies if hasattr(value, "py_func")]
    assert len(dispatchers) > len(steps) > 15


def make_rule(update):
    memory = {"last": np.zeros(2)}
    return type("Short", (Rule,), {"update": update, "memory": lambda self, view: memory})


def assign_strategy(s):
    s.last[:] = s.x


def add_utilities(s):
    s.last += s.u


@pytest.mark.parametrize(
    ("update", "runs"),
    [
        (lambda s: copy(s.last, s.x), 1),
        (lambda s: parts.copy(s.last, s.x), 16),
        (lambda s: copy(s.x[2:], s.last), 16),
        (lambda s: pure(s.x, take(s.last, s.action, 2)), 16),
        (lambda s: pure(s.x, take(s.last, s.action + 2.0**32, 0)), 16),
        (lambda s: bump(s.last, s.action * np.nan, 1.0), 16),
        (lambda s: bump(s.last, -1.0, 1.0), 1),
        (lambda s: take_span(s.x, s.last, s.action + 1, s.action >= 0), 16),
        (lambda s: put(s.last, s.action + 99, 1.0), 1),
        (assign_strategy, 1),
        (add_utilities, 1),
    ],
)
def test_an_out_of_bounds_access_raises_an_error_that_names_the_agent(update, runs):
    with pytest.raises(AgentError, match=r"Short failed in round 2 of rps: .*(bounds|shape|size)"):
        rl.play("rps", make_rule(update), "giga", runs=runs)


@numba.vectorize
def add_noise(x):
    return x + random.random()


draw_unseeded = numba.njit(lambda: aliased_rand())  # noqa: NPY002
GENERATOR = np.random.default_rng(0)


@pytest.mark.parametrize(
    "update",
    [
        lambda s: pure(s.x, np.random.randint(3)),  # noqa: NPY002
        lambda s: pure(s.x, random.randrange(3)),
        lambda s: pure(s.x, int(3 * draw_unseeded())),
        lambda s: pure(s.x, int(add_noise(1.0))),
        lambda s: pure(s.x, GENERATOR.integers(0, 3)),
    ],
)
def test_an_unseeded_random_draw_is_rejected(update):
    with pytest.raises(AgentError, match=r"Short cannot play rps.*use uniform\(s.key"):
        rl.play("rps", make_rule(update), "giga", runs=1)


def test_a_helper_named_random_is_accepted():
    random = kernel(lambda s: uniform(s.key, s.t))
    match = rl.play(
        "rps", make_rule(lambda s: pure(s.x, int(3 * random(s)))), "giga", rounds=9, runs=3
    )
    assert match.last_strategy[0].max() == 1


@numba.njit
def run_endless_loop(x):
    while x[0] >= 0:
        x[0] = 1 - x[0]


@kernel
def call_endless_loop(x):
    run_endless_loop(x)


def test_an_interrupt_check_stops_an_endless_loop_in_another_thread():
    def run_until_interrupted():
        with register_interrupt_check(lambda: 1 / 0):
            call_endless_loop(np.ones(1))

    with ThreadPoolExecutor(1) as threads, pytest.raises(ZeroDivisionError):
        threads.submit(run_until_interrupted).result()
