"""Distributes work over threads, processes and executors. It holds the package's only pools."""
