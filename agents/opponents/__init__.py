"""Opponents: the agents against which learners are evaluated."""
