"""Drivers for the terminal, the server and the console."""
