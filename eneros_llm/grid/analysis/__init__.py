"""Studies of a snapshot: outages, sensitivities, equations and short circuits."""
