"""What pandapower's tables and columns mean, and what they must hold."""
