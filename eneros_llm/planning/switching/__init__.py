"""Switching searches: isolation, the order of operations, and moving open points."""
