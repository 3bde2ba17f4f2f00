"""The cheapest set of discrete actions that clears the violations, now and after outages."""
