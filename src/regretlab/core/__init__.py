"""The lowest layer: argument validation, names with settings, and the kernel compiler."""

from regretlab.core import sources  # imported first, since it snapshots the package's source

__all__ = ["sources"]
