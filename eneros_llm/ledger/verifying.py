"""Checks the audit's chain, and the grid and the plant against what the audit vouches for."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from eneros_llm.i18n import Text
from eneros_llm.ledger.database import Sql, decoding
from eneros_llm.ledger.records import AuditCheck, StoredGrid, chain_hash, text_hash

_PAGE = 5000


def check_audit(db: Sql) -> AuditCheck:
    with decoding(Text("the audit's head")):
        entries, head = db.execute("SELECT entries, hash FROM head").fetchone()
        problem = _broken_link(db, entries, head) or find_mismatch(db)
        return AuditCheck(intact=problem is None, entries=entries, head=head, problem=problem)


def find_mismatch(db: Sql) -> str | None:
    """Says what is wrong with the stored grid or the plant, if anything. It reads two entries."""
    head = db.execute("SELECT revision FROM head").fetchone()
    grid = db.execute("SELECT name, fingerprint, net FROM grid").fetchone()
    if not (head or grid):
        return None  # a new ledger
    with decoding(Text("the audit")):
        if not grid or _revision_detail(db, 0).get("digest") != StoredGrid(*grid).digest():
            return Text("the stored grid is not the one that the audit began with")
    return find_plant_mismatch(db)


def find_plant_mismatch(db: Sql) -> str | None:
    with decoding(Text("the plant's state")):
        query = "SELECT revision, plant, entries FROM head"
        revision, plant, entries = db.execute(query).fetchone()
        if entries and _revision_detail(db, revision).get("plant") != text_hash(str(plant)):
            return Text("the plant's state was changed without an audit entry")
    return None


def _revision_detail(db: Sql, revision: int) -> dict[str, Any]:
    """Returns the detail of the entry that made a revision."""
    query = "SELECT detail FROM audit WHERE seq = (SELECT MIN(seq) FROM audit WHERE revision = ?)"
    row = db.execute(query, [revision]).fetchone()
    return dict(json.loads(row[0])) if row else {}


def _broken_link(db: Sql, entries: int, head: str) -> str | None:
    seq, previous, revision = 0, "", 0
    for *row, link in _whole_audit(db):
        seq += 1
        if row[0] != seq:
            return Text("entry {seq} is missing", seq=seq)
        if link != chain_hash(previous, tuple(row)):
            return Text("entry {seq} was edited", seq=seq)
        previous, revision = link, row[2]
    if (seq, previous) != (entries, head):
        return Text(
            "the audit ends at entry {seq}, and should end at entry {entries}",
            seq=seq,
            entries=entries,
        )
    if revision != db.execute("SELECT revision FROM head").fetchone()[0]:
        return Text("the plant's revision was changed without an audit entry")
    return None


def _whole_audit(db: Sql) -> Iterator[Sequence[Any]]:
    query, after = "SELECT * FROM audit WHERE seq > ? ORDER BY seq LIMIT ?", -(2**62)
    while page := db.execute(query, (after, _PAGE)).fetchall():
        yield from page
        after = page[-1][0]
