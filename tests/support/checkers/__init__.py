"""Checks on plain pandapower, which share no code with the gate."""
