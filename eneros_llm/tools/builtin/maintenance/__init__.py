"""Tools that rank assets for maintenance and plan their outages."""
