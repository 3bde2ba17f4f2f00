"""Reads and writes grid files. `formats` lists the kinds that are read."""
