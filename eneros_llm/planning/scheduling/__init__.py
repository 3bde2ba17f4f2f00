"""Dispatch, commitment and bids: one model of units over time, put to three uses."""
