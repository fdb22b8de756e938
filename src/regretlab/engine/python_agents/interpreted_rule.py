"""A rule with `compiled = False`: the round loop calls back into Python for its `update`."""

import numpy as np

from regretlab.agents.rule import State
from regretlab.core.interpreted_struct import InterpretedStruct
from regretlab.core.jit import Kernel, kernel
from regretlab.core.struct import StructArray, StructLayout, call_python


@kernel
def update_in_python(s: State) -> None:
    """What the round loop calls in place of the compiled `update`."""
    call_python(s._interpreted_update_id)


class InterpretedUpdate:
    """One run's `update(s)`. The run's struct points at this object, so keep it alive."""

    def __init__(self, update: Kernel, state: StructArray, run: int, layout: StructLayout) -> None:
        self.update = update.get_interpreted_function()
        self.struct = InterpretedStruct(state, run, layout)
        state.get_shared_view("_interpreted_update_id")[run] = id(self)

    def __call__(self) -> None:
        with np.errstate(all="ignore"):  # `where` evaluates both branches, as it does compiled
            if (result := self.update(self.struct)) is not None:
                raise ValueError(f"update(s) must modify s and return nothing; got {result!r:.80}")
