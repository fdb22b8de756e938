"""Learning in repeated games: agents, environments, tournaments and regret."""

import gymnasium
import lazy_loader

__version__ = "0.2.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

gymnasium.register(
    "RepeatedGame-v0",
    entry_point="regretlab.envs:RepeatedGame",
    vector_entry_point="regretlab.envs:VectorRepeatedGame",
)
