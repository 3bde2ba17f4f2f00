"""The way from one format to the next, tried with a made-up next one."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from eneros_llm import EnerosError, Site
from eneros_llm.ledger.checkpoints import CHECKPOINTS
from eneros_llm.ledger.schema import LEDGER

from grids import opening, operations, ring

FORMATS = {"ledger": LEDGER, "checkpoints": CHECKPOINTS}
PARTS = {
    "ledger": ["store.LEDGER"],
    "checkpoints": ["checkpoints.CHECKPOINTS", "postgres.checkpoints.CHECKPOINTS"],
}


def add_notes(db):
    db.execute("CREATE TABLE notes (text TEXT)")


def fail(db):
    db.execute("SELECT 1 FROM a_table_that_is_not_there")


@pytest.fixture(params=PARTS)
def part(request):
    return request.param


@pytest.fixture
def release(part, monkeypatch):
    """Makes this process a later release, with these upgrades."""

    def release(*upgrades):
        today = FORMATS[part]
        later = replace(today, upgrades=(*today.upgrades, *upgrades))
        for name in PARTS[part]:
            monkeypatch.setattr(f"eneros_llm.ledger.{name}", later)

    return release


@pytest.mark.parametrize("services", [[], pytest.param(["ledger"], marks=pytest.mark.cluster)])
def test_an_upgrade_happens_once_and_whole_or_not_at_all(configure, part, release, services):
    with Site.open(config := configure(ring(), *services)) as site:
        waiting = site.act([opening(4)], allow_outage=True).pending
    release(add_notes, fail)
    with pytest.raises(EnerosError, match="a_table_that_is_not_there"):
        Site.open(config)
    release(add_notes)
    Site.open(config).close()
    with Site.open(config) as site:
        assert operations(site.approve(waiting.id)) == ["open switch:4"]
        assert site.verify_audit().intact
    release()
    today = FORMATS[part].version
    with pytest.raises(EnerosError, match=rf"format {today + 1}.*up to format {today}\. Upgrade"):
        Site.open(config)


def test_the_file_as_it_was_is_kept_and_an_older_process_stops_writing(
    open_site, tmp_path, part, release
):
    older = open_site(ring(), state=tmp_path)
    release(add_notes)
    open_site(state=tmp_path)
    today = FORMATS[part].version
    with closing(sqlite3.connect(tmp_path / f"{part}.sqlite.format-{today}")) as kept:
        assert kept.execute("PRAGMA user_version").fetchone() == (today,)
    with pytest.raises(EnerosError, match=f"has format {today + 1}"):
        older.act([opening(12)])
