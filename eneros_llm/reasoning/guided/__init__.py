"""Guided calling leads a small model to a tool call under a grammar."""
