"""Tools that plan switching: an operator's commands, faults, recovery and open points."""
