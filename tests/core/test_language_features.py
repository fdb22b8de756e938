"""Deferred annotations, lazy imports and version-specific bytecode in users' kernels."""

import pickle
import sys
from types import ModuleType

import cloudpickle
import numpy as np
import pytest

import regretlab as rl
from regretlab.core.jit import kernel

requires_lazy_import = pytest.mark.skipif(sys.version_info < (3, 15), reason="needs Python 3.15")

ANNOTATED_RULE = """
from typing import TYPE_CHECKING
from regretlab.agents import Rule
from regretlab.agents.parts import pure
from regretlab.core.jit import kernel
if TYPE_CHECKING:
    from regretlab.agents.rule import State
    from regretlab.core.lanes import Number, Vector

def get_last_index(x: Vector) -> Number:
    def decrement(value: Number) -> Number:
        return value - 1
    return decrement(len(x))

@kernel
def select_last_action[T: Vector](x: T) -> None:
    index: Number = get_last_index(x)
    pure(x, index)

class UserRule(Rule):
    def update(s: State) -> None:
        select_last_action(s.x)
"""
LAZY_RULE = """
lazy import math
lazy import user_package.helpers
lazy from regretlab.agents.parts import pure
lazy from user_package.constants import OFFSET
from regretlab.agents import Rule

class UserRule(Rule):
    def update(s):
        pure(s.x, user_package.helpers.get_one() + int(math.sqrt(OFFSET)))
"""
USER_PACKAGE = {
    "__init__": "",
    "constants": "OFFSET = 1",
    "helpers": "lazy from user_package.constants import OFFSET\ndef get_one(): return OFFSET",
}


def execute_source(source, **variables):
    namespace = {"__name__": "__main__", **variables}
    exec(source, namespace)
    return namespace


def play_user_rule(source, compiled):
    """The rule's strategy after one update."""
    rule_class = execute_source(source)["UserRule"]
    rule_class.compiled = compiled
    match = rl.play("rps", rule_class, "uniform", rounds=2, runs=1)
    return match.last_strategy[0][0].tolist()


@pytest.fixture
def user_package(tmp_path, monkeypatch):
    (tmp_path / "user_package").mkdir()
    for name, source in USER_PACKAGE.items():
        (tmp_path / f"user_package/{name}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    yield
    for name in [name for name in sys.modules if name.startswith("user_package")]:
        del sys.modules[name]


@pytest.mark.parametrize("compiled", [True, False])
def test_a_rule_may_have_annotations_imported_under_type_checking(compiled):
    assert play_user_rule(ANNOTATED_RULE, compiled) == [0, 0, 1]


def test_an_annotated_kernel_can_be_pickled():
    original = execute_source(ANNOTATED_RULE)["select_last_action"]
    _, (_, function) = pickle.loads(cloudpickle.dumps(original.__reduce__()))
    strategy = np.zeros(3)
    kernel(function)(strategy)
    assert strategy.tolist() == [0, 0, 1]


@requires_lazy_import
@pytest.mark.parametrize("compiled", [True, False])
def test_a_rule_may_use_lazy_imports(compiled, user_package):
    assert play_user_rule(LAZY_RULE, compiled) == [0, 0, 1]


@requires_lazy_import
def test_a_kernel_with_unresolved_lazy_imports_can_be_pickled():
    source = "lazy from math import sqrt\ndef compute_root(x): return sqrt(x)"
    original = kernel(execute_source(source)["compute_root"])
    _, (_, function) = pickle.loads(cloudpickle.dumps(original.__reduce__()))
    assert kernel(function)(9.0) == 3


@requires_lazy_import
def test_a_missing_lazy_import_raises_when_compiled_and_only_on_use_when_interpreted():
    source = "lazy import missing_module\ndef get_value(x): return missing_module.y if x else 7"
    get_value = kernel(execute_source(source)["get_value"])
    assert get_value.get_interpreted_function()(0) == 7
    for function in (get_value, get_value.get_interpreted_function()):
        with pytest.raises(ImportError, match="missing_module"):
            function(1)


@pytest.mark.parametrize(
    ("template", "old", "new", "expected"),
    [
        ("def helper(x): return 200 - 100 * x[1] + {}", "1", "2", (101, 102)),  # LOAD_SMALL_INT
        ("def helper(x): return x[1] * {}", "-1", "1000", (-1, 1000)),
        ("def helper(x): return x[1] * {}", "True", "False", (1, 0)),
        ("def helper(x): return x[{}:].sum()", "1", "2", (3, 2)),  # a constant slice
        ("def helper(x): return x[2] {} x[1]", "+", "-", (3, 1)),
        ("def helper(x): return (lambda: LEVEL)()\nLEVEL = {}", "1", "2", (1, 2)),
        ("def helper(x): return sum([LEVEL for _ in x])\nLEVEL = {}", "1", "2", (3, 6)),
        ("def helper(x): return config.level\nconfig.level = {}", "1", "2", (1, 2)),
        ("def helper(x): return config.get()\nconfig.get = lambda: {}", "1", "2", (1, 2)),
    ],
)
def test_an_edit_to_a_helper_or_its_globals_recompiles_the_caller(template, old, new, expected):
    namespace = execute_source("def call_helper(x): return helper(x)", config=ModuleType("config"))
    call_helper, results = kernel(namespace["call_helper"]), []
    for value in (old, new):
        exec(template.format(value), namespace)
        results.append(call_helper(np.arange(3.0)))
    assert tuple(results) == expected
