"""The grid in memory: its network, snapshots of it, its topology and its power flow."""
