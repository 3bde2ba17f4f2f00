"""Searches of an audit of a million entries, over HTTP, and what its index costs each write.

python benchmarks/audit.py [writes] [sqlite] [postgres] [upgrade]

It starts PostgreSQL on loopback, as `make test-cluster` does. ENTRIES=20000 gives a quick trial.
"""

import os
import random
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import count, islice
from pathlib import Path
from statistics import mean, median
from typing import Any
from unittest.mock import patch

import httpx
from measuring import Row, report, shown, timed
from server import server

from eneros_llm import Site
from eneros_llm.domain import AuditEntry
from eneros_llm.ledger import Ledger
from eneros_llm.ledger.tables.audit_index import BATCH, AuditIndex, add_audit_index
from eneros_llm.server.tokens import TokenFile
from eneros_llm.site import find_site, migrate

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
from services import PostgresServer

ENTRIES = int(os.environ.get("ENTRIES", "1000000"))
GRID, ROUNDS, TARGET_SECS = "mv_oberrhein", 7, 0.2
BEGAN, SPACING = datetime(2026, 1, 1, tzinfo=UTC), timedelta(seconds=30)
PEOPLE = ("ada", "bashir", "chen", "dagny", "王芳", "李伟")
REASONS = (
    "Open switch {switch} because of a damaged insulator",
    "Tree cutting near switch {switch}, job {job}",
    "Planned cable test, job {job}",
    "绝缘子损坏，断开开关{switch}",
    "计划检修，工作票{job}",
)
RARE = "A kestrel is nesting on the pole"
SEARCHES: dict[str, dict[str, Any]] = {
    "The first page": {},
    "The last page": {"before": 300},
    "Everything, halfway down": {"everything": True, "before": ENTRIES // 2},
    "A word that one run has": {"search": "kestrel"},
    "A word that none has": {"search": "zeppelin"},
    "A common word": {"search": "executed"},
    "A common word, the last page": {"search": "executed", "before": 300},
    "Two common words that never meet": {"search": "insulator cable"},
    "Twelve common words": {
        "search": "ada started chat asked open switch accepted permit approved executed ended "
        "completed"
    },
    "Chinese": {"search": "绝缘子损坏"},
    "One Chinese character": {"search": "开"},
    "A person and an element": {"search": "bashir switch:100"},
    "A line's history": {"element": "line:161"},
    "A word in ten months": {
        "search": "tree",
        "since": "2026-01-01T00:30Z",
        "until": "2026-11-01T23:30Z",
    },
}
Entry = tuple[Any, str, str | None, dict[str, Any]]
_held = ExitStack()


def samples() -> tuple[list[AuditEntry], list[AuditEntry]]:
    """Returns the entries of a real command that was approved, and of a real self-healing."""
    with Site.open(grid=GRID) as site:
        opening = {"element": "switch", "index": 100, "field": "closed", "value": False}
        command = site.act([opening], allow_outage=True, approve=True)
        site.act([opening | {"value": True}], approve=True)
        healing = site.run("fdir", {"fault": "line:161"})
        return site.audit(run=command.id), site.audit(run=healing.id)


def traffic() -> Iterator[Entry]:
    """Yields time steps, questions, commands in chat and self-healings, with ids of their own."""
    (command, healing), chance = samples(), random.Random(0)
    for job in count():
        person, run = chance.choice(PEOPLE), chance.randbytes(8).hex()
        kind = chance.choices(["step", "question", "command", "healing"], [50, 20, 29, 1])[0]
        if kind == "step" and job:
            yield "measured", "replay", None, {"at": (BEGAN + job * SPACING).isoformat()}
        elif kind == "question":
            yield "started", person, run, {"workflow": "chat"}
            yield "ended", "chat", run, {"status": "completed", "reasons": [], "answer": "30 %."}
        elif kind == "healing":
            yield from ((e.kind, e.actor, run, e.detail) for e in healing)
        else:
            switch, permit = chance.randrange(300), chance.randbytes(5).hex()
            reason = chance.choice(REASONS).format(switch=switch, job=job) if job else RARE
            changes = [{"element": "switch", "index": switch, "field": "closed", "value": False}]
            judged = command[1].detail
            asked = judged["asked"] | {"changes": changes, "reason": reason}
            verdict = judged["verdict"] | {"steps": [changes]}
            own = {"origin": "model", "asked": asked, "verdict": verdict, "permit": permit}
            yield "started", person, run, {"workflow": "chat"}
            yield "verdict", "emergency", run, judged | own
            yield "approved", chance.choice(PEOPLE), run, {"permit": permit, "in_advance": False}
            yield "executed", "emergency", run, {"permit": permit, "changes": changes}
            yield "ended", "chat", run, command[-1].detail


class SpacedTime:
    """Stands in for the ledger's clock, so that a million entries span most of a year."""

    def __init__(self) -> None:
        self._entries = count()

    def now(self, _: object) -> datetime:
        return BEGAN + next(self._entries) * SPACING


@cache
def filled() -> Path:
    """Returns a state folder with the longest tail of entries that are not yet indexed."""
    folder = Path(_held.enter_context(tempfile.TemporaryDirectory())) / ".eneros"
    entries = islice(traffic(), -(-ENTRIES // BATCH) * BATCH + BATCH - 2)
    first = next(entries)
    with (
        Site.open(grid=GRID, state=folder) as site,
        patch("eneros_llm.ledger.store.datetime", SpacedTime()),
    ):
        some = [first]
        while some:
            with site.internals.services.ledger.transaction() as tx:
                tx.db.execute("PRAGMA cache_size = -500000")
                for kind, actor, run, detail in some:
                    tx.record(kind, actor, run, **detail)
            some = [*islice(entries, 20_000)]
    return folder


def searches(name: str, folder: Path, url: str) -> Iterator[Row]:
    bearer = {"Authorization": f"Bearer {TokenFile(folder).add(name, 'observer', None)}"}
    with httpx.Client(base_url=url, headers=bearer, timeout=300, trust_env=False) as client:
        (latest,) = client.get("/api/audit?last=1").json()
        yield Row(f"{name}: entries", f"{latest['seq']:,}", "", "", "", None)
        started = client.get(f"/api/audit?after={ENTRIES // 3}").json()
        run = next(entry["run"] for entry in started if entry["kind"] == "executed")
        for what, query in (SEARCHES | {"A run's id": {"search": run}}).items():

            def ask(query: dict[str, Any] = query) -> Any:
                return client.get("/api/trail", params=query).raise_for_status().json()

            times, page = [timed(ask) for _ in range(ROUNDS)], ask()
            found = page["newer"] + len(page["groups"]) + page["older"]
            about = f"{found:,} found; worst {shown(max(times))}"
            took = median(times)
            yield Row(f"{name}: {what}", shown(took), about, "", "under 200 ms", took < TARGET_SECS)


def on_sqlite() -> Iterator[Row]:
    with server(folder := filled()) as url:
        yield from searches("SQLite", folder, url)


def on_postgres() -> Iterator[Row]:
    config = (folder := filled()).with_name("eneros.toml")
    with PostgresServer() as postgres:
        config.write_text(f'[site]\ngrid = "{GRID}"\n[cluster]\nledger = "{postgres.url}"')
        migrate(find_site(config, None, None))
        with server(folder, "--config", str(config)) as url:
            yield from searches("PostgreSQL", folder, url)
        config.unlink()


def upgrade() -> Iterator[Row]:
    with closing(Ledger(filled())) as ledger, ledger.transaction() as tx:
        tx.db.execute("DROP TABLE audit_terms")
        took = timed(lambda: add_audit_index(tx.db))
    yield Row("SQLite: indexing the whole audit", shown(took), "", "", "", None)


def writes() -> Iterator[Row]:
    """Times entries that are each committed by themselves, at the end of a new audit."""
    entries = [*islice(traffic(), 20 * BATCH)]

    def times() -> list[float]:
        with tempfile.TemporaryDirectory() as folder, Site.open(grid=GRID, state=folder) as site:

            def write(entry: Entry) -> None:
                with site.internals.services.ledger.transaction() as tx:
                    tx.record(*entry[:3], **entry[3])

            return [timed(lambda entry=entry: write(entry)) for entry in entries]

    with patch.object(AuditIndex, "catch_up"):
        plain = times()
    indexed = times()
    for what, of in {"median": median, "mean": mean, "longest": max}.items():
        peer, ratio = f"with no index {shown(of(plain))}", f"{of(indexed) / of(plain):.2f}"
        yield Row(f"An entry, committed: {what}", shown(of(indexed)), peer, ratio, "", None)


if __name__ == "__main__":
    with _held:
        report({"writes": writes, "sqlite": on_sqlite, "postgres": on_postgres, "upgrade": upgrade})
