"""The ledger's smaller tables, each with its own queries."""
