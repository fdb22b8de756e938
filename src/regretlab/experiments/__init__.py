"""Built-in experiments. Each returns its `Findings`."""

from regretlab.experiments.classification import classify
from regretlab.experiments.drift import tracking
from regretlab.experiments.findings import Findings
from regretlab.experiments.linear import experts, routing
from regretlab.experiments.pricing import collusion
from regretlab.experiments.sensor_network import sensors

__all__ = ["Findings", "classify", "collusion", "experts", "routing", "sensors", "tracking"]
