"""One batch of runs in memory: its players, state, random keys and checkpoints."""
