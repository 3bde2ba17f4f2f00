"""What a worker does in a cluster: it leases agents, adopts runs and solves studies."""
