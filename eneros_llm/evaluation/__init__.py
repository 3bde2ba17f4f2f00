"""Scoring teams on tasks that are generated from a seed."""
