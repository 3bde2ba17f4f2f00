"""A reader for each kind of file that grids come in. `grid.loading` chooses among them."""
