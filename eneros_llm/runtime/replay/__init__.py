"""Replays play profiles and faults on the simulated plant, and score the agents."""
