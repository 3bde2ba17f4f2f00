"""The ledger on PostgreSQL. Importing it takes the `cluster` extra."""

from eneros_llm.ledger.served.checkpoints import ServedCheckpoints
from eneros_llm.ledger.served.copying import copy_site
from eneros_llm.ledger.served.leases import Leases
from eneros_llm.ledger.served.postgres import Postgres

__all__ = ["Leases", "Postgres", "ServedCheckpoints", "copy_site"]
