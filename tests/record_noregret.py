"""Record noregret's strategies, round by round, for `tests/agents/test_learners.py`.

Run it with Python 3.12 or later and noregret installed. The tests need only the file it writes.
"""

import json
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np

RECORDING_PATH = Path(__file__).parent / "agents" / "noregret.json"


def main():
    import noregret as nr

    rng = np.random.default_rng(0)
    payoffs, columns = rng.uniform(-2, 3, (4, 6)).round(3), rng.integers(6, size=30)
    hedge = partial(nr.MultiplicativeWeightsUpdate, learning_rate=0.3)
    learners = {
        "hedge:eta=0.3,decay=0": hedge,
        "optimistic-hedge:eta=0.3,decay=0": hedge,
        "swap:eta=0.3,decay=0": partial(nr.BlumMansour, regret_minimizer_type=hedge),
        "giga:eta=0.1,decay=0": partial(nr.OnlineGradientDescent, learning_rate=0.1),
        "lazy-projection:eta=0.1,decay=0": partial(nr.EuclideanRegularization, learning_rate=0.1),
        "regret-matching": nr.RegretMatching,
        "regret-matching-plus": nr.RegretMatchingPlus,
        "predictive-regret-matching-plus": nr.RegretMatchingPlus,
        "discounted-regret-matching": nr.DiscountedRegretMatching,
    }
    paths = {name: [] for name in learners}
    for name, create_learner in learners.items():
        learner = create_learner(nr.FloatingPointKernel(), len(payoffs))
        for column in columns:
            x = learner.output(name.startswith(("optimistic", "predictive")))
            paths[name].append(x.round(12).tolist())
            learner.observe(payoffs[:, column].copy())
    inputs = {"payoffs": payoffs.tolist(), "columns": columns.tolist()}
    recording = {"noregret": version("noregret"), **inputs, "paths": paths}
    RECORDING_PATH.write_text(json.dumps(recording))


if __name__ == "__main__":
    main()
