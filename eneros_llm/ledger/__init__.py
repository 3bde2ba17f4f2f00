"""The durable record: the grid and its revisions, tags, permits, runs, cases and the audit."""

from eneros_llm.ledger.checkpoints import Checkpoints, FileCheckpoints, ThreadBusyError
from eneros_llm.ledger.database import explained, too_new
from eneros_llm.ledger.receipts import Keyed, Receipt, current_command
from eneros_llm.ledger.records import AuditCheck, Permit, Place, RunRecord
from eneros_llm.ledger.store import LEDGER_FILE, Ledger, StoredGrid, Transaction
from eneros_llm.ledger.terms import Term, current_term, require_term

__all__ = [
    "LEDGER_FILE",
    "AuditCheck",
    "Checkpoints",
    "FileCheckpoints",
    "Keyed",
    "Ledger",
    "Permit",
    "Place",
    "Receipt",
    "RunRecord",
    "StoredGrid",
    "Term",
    "ThreadBusyError",
    "Transaction",
    "current_command",
    "current_term",
    "explained",
    "require_term",
    "too_new",
]
