"""Agents in plain Python: isolation, calls, retries and parsing of return values."""
