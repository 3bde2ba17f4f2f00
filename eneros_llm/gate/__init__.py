"""Verdicts, permits, the gateway and the simulator.

Nothing is imported here, so that using `judge` does not bring the gateway within reach.
"""
