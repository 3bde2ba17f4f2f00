"""Recovery brings switching, units and shed load back after a repair."""
