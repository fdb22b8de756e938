"""The built-in learners, with one module for each family."""
