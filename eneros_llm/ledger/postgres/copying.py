"""Copies a state folder's ledger and checkpoints into PostgreSQL, row for row."""

from collections import defaultdict
from collections.abc import Callable
from itertools import islice
from typing import Any

from eneros_llm.domain import InputError, StateError
from eneros_llm.ledger.checkpoints import Checkpoints
from eneros_llm.ledger.database import Sql
from eneros_llm.ledger.records import AuditCheck
from eneros_llm.ledger.schema import TABLES
from eneros_llm.ledger.store import Ledger

_BATCH = 1000


def copy_site(
    source: tuple[Ledger, Checkpoints],
    target: tuple[Ledger, Checkpoints],
    advance: Callable[[int], None],
) -> AuditCheck:
    """Copies a site. The ledger arrives whole or not at all, so a failed copy can be repeated."""
    # The source is held against writers throughout.
    with source[0].transaction() as old:
        if not (before := old.verify()).intact:
            raise StateError(
                "The audit is not intact: {problem}. Restore a backup first.",
                problem=before.problem,
            )
        with target[0].transaction(write=False) as new:
            _require_empty(new.grid())
        _copy_checkpoints(source[1], target[1], advance)
        with target[0].transaction() as new:
            _require_empty(new.grid())
            for table in TABLES:
                _copy_table(old.db, new.db, table, advance)
            if (after := new.verify()) != before:
                raise StateError(
                    "The copy differs ({problem}), and was taken back.", problem=after.problem
                )
    return after


def _require_empty(grid: Any) -> None:
    if grid:
        raise InputError(
            "The served ledger already holds a site, of the grid {name}. Nothing was copied. For "
            "a second site, give it another [cluster] name.",
            name=grid.name,
        )


def _copy_table(old: Sql, new: Sql, table: str, advance: Callable[[int], None]) -> None:
    order = "term, last_seq" if table == "audit_terms" else "rowid"  # that table has no rowid
    rows = old.execute(f"SELECT * FROM {table} ORDER BY {order}")
    insert = f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows.description))})"
    while batch := [*islice(rows, _BATCH)]:
        new.executemany(insert, batch)
        advance(len(batch))
    new.execute(f"ANALYZE {table}")  # or a long audit is read slowly until the server gets to it
    # Not the highest that is left: the index of memory knows the ids of forgotten cases too.
    for (used,) in old.execute("SELECT seq FROM sqlite_sequence WHERE name = ?", [table]):
        key = rows.description[0][0]
        new.execute("SELECT setval(pg_get_serial_sequence(?, ?), ?)", (table, key, max(used, 1)))


def _copy_checkpoints(old: Checkpoints, new: Checkpoints, advance: Callable[[int], None]) -> None:
    for config, checkpoint, metadata, parent, pending in old.list(None):
        place = {**config["configurable"], "checkpoint_id": None}
        after = parent or {"configurable": place}
        new.put(after, checkpoint, metadata, checkpoint["channel_versions"])
        by_task = defaultdict(list)
        for task, channel, value in pending or ():
            by_task[task].append((channel, value))
        for task, writes in by_task.items():
            new.put_writes(config, writes, task)
        advance(1)
