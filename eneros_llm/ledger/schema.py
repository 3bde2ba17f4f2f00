"""The ledger's format."""

import re

from eneros_llm.ledger.database import Format, Sql
from eneros_llm.ledger.tables.audit_index import AUDIT_INDEX_TABLES, add_audit_index
from eneros_llm.ledger.tables.counts import COUNT_TABLES
from eneros_llm.ledger.tables.holds import HOLD_TABLES
from eneros_llm.ledger.tables.idempotency import IDEMPOTENCY_TABLES
from eneros_llm.ledger.tables.memories import MEMORY_TABLES
from eneros_llm.ledger.tables.precedence import PRECEDENCE_TABLES
from eneros_llm.ledger.tables.telemetry import TELEMETRY_TABLES
from eneros_llm.ledger.tables.time_steps import TIME_STEP_TABLES

_RECORD_TABLES = """
CREATE TABLE IF NOT EXISTS grid (name TEXT, fingerprint TEXT, net TEXT);
CREATE TABLE IF NOT EXISTS head (revision BIGINT, plant TEXT, entries BIGINT, hash TEXT);
CREATE TABLE IF NOT EXISTS audit (seq INTEGER PRIMARY KEY, time TEXT, revision INTEGER, run TEXT,
                                  actor TEXT, kind TEXT, detail TEXT, hash TEXT);
CREATE TABLE IF NOT EXISTS permits (id TEXT PRIMARY KEY, thread TEXT, run TEXT, state TEXT,
                                    body TEXT{rowid});
CREATE TABLE IF NOT EXISTS runs (id TEXT PRIMARY KEY, thread TEXT, workflow TEXT, status TEXT,
                                 body TEXT{rowid});
CREATE TABLE IF NOT EXISTS milestones (revision INTEGER PRIMARY KEY, plant TEXT);
CREATE INDEX IF NOT EXISTS audit_by_run ON audit (run, kind);
CREATE INDEX IF NOT EXISTS audit_by_kind ON audit (kind, seq);
CREATE INDEX IF NOT EXISTS audit_by_actor ON audit (actor, kind, seq);
CREATE INDEX IF NOT EXISTS audit_by_revision ON audit (revision);
CREATE INDEX IF NOT EXISTS permits_by_thread ON permits (thread);
CREATE INDEX IF NOT EXISTS permits_by_state ON permits (state);
CREATE INDEX IF NOT EXISTS runs_unfinished ON runs (thread) WHERE status IS NULL;
"""


def _add_tables_of_format_3(db: Sql) -> None:
    for table in (TIME_STEP_TABLES, *TELEMETRY_TABLES):
        db.execute(table)


LEDGER = Format(
    "ledger",
    _RECORD_TABLES
    + MEMORY_TABLES
    + COUNT_TABLES
    + IDEMPOTENCY_TABLES
    + HOLD_TABLES
    + PRECEDENCE_TABLES
    + TIME_STEP_TABLES
    + AUDIT_INDEX_TABLES
    + "\n".join(TELEMETRY_TABLES),
    # Format 2 only adds keys with defaults to the plant's state, permits and verdicts.
    # Format 3 adds earths and crews likewise, and an earlier release must not overlook an earth.
    # It also keeps the time steps that were replayed from a site's own files, and telemetry.
    # Format 4 adds the index by which the audit is searched.
    upgrades=(lambda _: None, _add_tables_of_format_3, add_audit_index),
)
TABLES = tuple(re.findall(r"CREATE TABLE IF NOT EXISTS (\w+)", LEDGER.tables))
