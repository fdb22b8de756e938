"""The calls that an agent in Python has completed, so that a replay of its rounds repeats none."""

from dataclasses import dataclass, field

import numpy as np

from regretlab.agents.base import AgentError
from regretlab.core.checks import Floats
from regretlab.engine.python_agents.return_values import check_probabilities


@dataclass
class CallJournal:
    """One copy's completed calls. After a rollback they extend past its batch's round."""

    strategies: dict[int, Floats] = field(default_factory=dict)
    """By round, the strategies returned while `is_recording`."""
    observed_round: int = 0
    """The last round for which `observe` has returned."""
    is_recording: bool = False
    corrupt_round: int | None = None
    """The round in which a failed call may have left the agent's state partly updated."""

    def restart_recording(self, round: int, is_recording: bool) -> None:
        """Drop the strategies up to `round`, which no rollback will need."""
        self.is_recording = is_recording
        self.strategies = {t: x for t, x in self.strategies.items() if t > round}

    def discard_invalid_strategy(self) -> None:
        """Drop the last strategy if the round loop refuses it, so that it is requested again."""
        if self.strategies:
            round = max(self.strategies)
            try:
                check_probabilities(np.atleast_2d(self.strategies[round]))
            except AgentError:
                del self.strategies[round]
