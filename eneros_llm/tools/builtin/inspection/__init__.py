"""Tools that describe the grid and its record as they stand."""
