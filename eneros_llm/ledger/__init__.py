"""The durable record: the grid's revisions, tags, earths, permits, runs, cases and the audit."""

from eneros_llm.ledger.checkpoints import ONCE_PREFIX, Checkpoints, FileCheckpoints, ThreadBusyError
from eneros_llm.ledger.database import CLOSED, too_new_error
from eneros_llm.ledger.folder import (
    CHECKPOINT_FILE,
    LEDGER_FILE,
    explain_errors,
    folder_lock,
    has_record,
)
from eneros_llm.ledger.lease_terms import LeaseTerm, current_term, require_term
from eneros_llm.ledger.pruning import prune
from eneros_llm.ledger.records import AuditCheck, Permit, Place, RunRecord, StoredGrid
from eneros_llm.ledger.search_terms import AuditQuery
from eneros_llm.ledger.store import Ledger, Transaction
from eneros_llm.ledger.tables.idempotency import CommandKey, KeyRecord, current_command
from eneros_llm.ledger.tables.telemetry import Report

__all__ = [
    "CHECKPOINT_FILE",
    "CLOSED",
    "LEDGER_FILE",
    "ONCE_PREFIX",
    "AuditCheck",
    "AuditQuery",
    "Checkpoints",
    "CommandKey",
    "FileCheckpoints",
    "KeyRecord",
    "LeaseTerm",
    "Ledger",
    "Permit",
    "Place",
    "Report",
    "RunRecord",
    "StoredGrid",
    "ThreadBusyError",
    "Transaction",
    "current_command",
    "current_term",
    "explain_errors",
    "folder_lock",
    "has_record",
    "prune",
    "require_term",
    "too_new_error",
]
