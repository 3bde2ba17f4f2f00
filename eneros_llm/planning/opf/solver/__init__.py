"""The interior-point solver, which knows nothing of grids."""
