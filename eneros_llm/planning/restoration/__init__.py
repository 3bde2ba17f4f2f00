"""Restoration gives dead load its supply back after a fault has been isolated."""
