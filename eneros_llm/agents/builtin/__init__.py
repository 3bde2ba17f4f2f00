"""The seven domain agents."""
