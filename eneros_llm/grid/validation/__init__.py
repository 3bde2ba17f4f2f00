"""Checks of a grid that can be read, for values and states that look wrong."""
