"""Warns when a run changes its copy of a module-level variable, since the original stays as is."""

import logging
from collections import deque
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from regretlab.core.modules import get_imported_classes
from regretlab.engine.python_agents.isolation.kinds import Kind, get_kind

_COMPARISON_BLOCK_SIZE = 2**13
REPORTED_VARIABLES: set[tuple[str, str]] = set()


class CopiedVariable(NamedTuple):
    """A global, or a class attribute named `Class.name`, and the namespace that holds its copy."""

    module: str
    name: str
    original: Any
    namespace: Mapping[str, Any]

    @property
    def copy(self) -> Any:
        return self.namespace.get(self.name.rpartition(".")[2])


def report_changes(variables: Iterable[CopiedVariable], agent_label: str) -> None:
    """Log a warning for each changed variable, once in each process."""
    for variable in variables:
        key = variable.module, variable.name
        if key not in REPORTED_VARIABLES and _is_changed(variable.original, variable.copy):
            REPORTED_VARIABLES.add(key)
            logging.getLogger("regretlab").warning(
                "%s changed its run's own copy of the module-level %s; the original is unchanged. "
                "If all runs should use one object, such as a log, wrap it in "
                "regretlab.mark_shared(...).",
                agent_label,
                variable.name,
            )


def _is_changed(original: Any, copy: Any) -> bool:
    """Compare data recursively. Code, random generators and caches are not compared."""
    pending, visited = [(original, copy)], set()
    while pending:
        original, copy = pending.pop()
        if original is copy or (id(original), id(copy)) in visited:
            continue
        visited.add((id(original), id(copy)))
        kind = get_kind(original)
        if isinstance(original, np.ndarray | np.generic | int | float | str | bytes | None):
            if not _is_equal_data(original, copy):
                return True
        elif isinstance(original, get_imported_classes("pandas", "DataFrame", "Series")):
            if not original.equals(copy):
                return True
        elif kind is Kind.TENSOR:
            if not isinstance(copy, type(original)) or not original.equal(copy):
                return True
        elif isinstance(original, list | tuple | deque | dict | set):
            if not isinstance(copy, type(original)) or len(copy) != len(original):
                return True
            if isinstance(original, dict):
                pending += zip(original.values(), dict(copy).values(), strict=True)
            elif not isinstance(original, set):
                pending += zip(original, copy, strict=True)
        elif kind is Kind.OBJECT and hasattr(original, "__dict__"):
            attributes = getattr(copy, "__dict__", {})
            pending += [(v, attributes[k]) for k, v in vars(original).items() if k in attributes]
    return False


def _is_equal_data(original: Any, copy: Any) -> bool:
    if not isinstance(original, np.ndarray):
        return np.isscalar(copy) and bool(original == copy)
    if not isinstance(copy, np.ndarray) or copy.shape != original.shape:
        return False
    if original.dtype.hasobject:
        return True
    starts = range(0, original.size, _COMPARISON_BLOCK_SIZE)  # so that memory stays flat
    blocks = (slice(start, start + _COMPARISON_BLOCK_SIZE) for start in starts)
    first, second = original.reshape(-1), copy.reshape(-1)
    return all(first[block].tobytes() == second[block].tobytes() for block in blocks)
