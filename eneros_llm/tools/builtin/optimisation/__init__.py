"""Tools that optimise setpoints."""
