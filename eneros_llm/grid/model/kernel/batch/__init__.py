"""Solves many states of one grid at once. Arrays have a column for each state."""
