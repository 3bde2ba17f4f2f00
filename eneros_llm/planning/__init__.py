"""Algorithms, as pure functions of a snapshot."""
