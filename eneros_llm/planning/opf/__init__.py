"""AC optimal power flow: levers and their prices, the problem they make, and its solver."""
