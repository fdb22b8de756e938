"""The compiled round loop, its accumulators and its state fields."""
