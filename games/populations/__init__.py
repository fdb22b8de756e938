"""Evolutionary dynamics and rankings for populations that play a game."""
