"""The ledger on PostgreSQL. Importing it takes the `cluster` extra."""

from eneros_llm.ledger.postgres.checkpoints import PostgresCheckpoints
from eneros_llm.ledger.postgres.connection import Postgres
from eneros_llm.ledger.postgres.copying import copy_site
from eneros_llm.ledger.postgres.leases import Leases

__all__ = ["Leases", "Postgres", "PostgresCheckpoints", "copy_site"]
