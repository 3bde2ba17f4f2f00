"""The HTTP routes, and the console's own files."""
