"""What planners know of units: their ranges, their costs and their outlook."""
