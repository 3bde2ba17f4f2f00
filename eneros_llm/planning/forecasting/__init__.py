"""Forecasts of load, solar and wind from their history."""
