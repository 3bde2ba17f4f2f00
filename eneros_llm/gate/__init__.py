"""Verdicts, permits and the gateway.

Nothing is imported here, so that using `judge` does not bring the gateway within reach.
"""
