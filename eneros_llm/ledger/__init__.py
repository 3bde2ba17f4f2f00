"""The durable record: the grid and its revisions, tags, permits, runs, cases and the audit."""

from eneros_llm.ledger.checkpoints import Checkpoints, ThreadBusyError
from eneros_llm.ledger.database import explained
from eneros_llm.ledger.receipts import Keyed, Receipt, current_command
from eneros_llm.ledger.records import AuditCheck, Permit, Place, RunRecord
from eneros_llm.ledger.store import LEDGER_FILE, Ledger, StoredGrid, Transaction

__all__ = [
    "LEDGER_FILE",
    "AuditCheck",
    "Checkpoints",
    "Keyed",
    "Ledger",
    "Permit",
    "Place",
    "Receipt",
    "RunRecord",
    "StoredGrid",
    "ThreadBusyError",
    "Transaction",
    "current_command",
    "explained",
]
