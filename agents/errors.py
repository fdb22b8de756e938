"""Conversion of an exception in an agent's code to `AgentError`."""

import sysconfig
import traceback
from pathlib import Path

from regretlab.agents.base import AgentError
from regretlab.core.modules import is_built_in_module

_NUMBA_HINT = (
    "\nupdate(s) has no self: pass settings through constants(). "
    "An action is a float: index by it with take() and bump(), or with int()."
)


def create_agent_error(context: str, error: BaseException, seat: int | None = None) -> AgentError:
    """An `AgentError` with `context`, the message of `error`, and its last line of user code."""
    library_paths = tuple(map(sysconfig.get_path, ("stdlib", "purelib", "platlib")))
    location = ""
    for frame, line in traceback.walk_tb(error.__traceback__):
        # Code that was pickled for a worker has the right file name only in its globals.
        filename = frame.f_globals.get("__file__") or frame.f_code.co_filename
        module = frame.f_globals.get("__name__", "")
        if not is_built_in_module(module) and not filename.startswith(library_paths):
            location = f" ({Path(filename).name}, line {line})"
    prefix = f"{type(error).__name__}: " if location or not isinstance(error, ValueError) else ""
    hint = _NUMBA_HINT if type(error).__module__.startswith("numba.") else ""
    agent_error = AgentError(f"{context}: {prefix}{error}{location}{hint}")
    agent_error.seat = seat
    return agent_error
