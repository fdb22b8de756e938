"""The kernel compiler. This is the only package that imports numba's internals."""
