"""Reads and writes grid files. `loading` lists the formats."""
