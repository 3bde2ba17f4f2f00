"""AC optimal power flow: controls and their prices, the problem they make, and its solver."""
