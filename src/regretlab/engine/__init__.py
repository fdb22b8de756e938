"""Plays the rounds of matches, tournaments and environments.

`live_match.py` is the entry point, and `kernels/round_loop.py` is the only round loop.
"""
