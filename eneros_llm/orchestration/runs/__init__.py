"""Starts runs of compiled flows, and takes paused and interrupted ones onwards."""
