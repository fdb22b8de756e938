"""Nash, correlated and quantal response equilibria, and their certificates."""
