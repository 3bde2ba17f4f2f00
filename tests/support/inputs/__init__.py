"""Made-up files, fleets and weather for the tests."""
