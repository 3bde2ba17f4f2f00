"""Asset health, and planning an outage for maintenance."""
