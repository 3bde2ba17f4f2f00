import sqlite3
from contextlib import closing

import pytest

from eneros_llm import EnerosError

from grids import opening, ring


@pytest.fixture
def site(open_site, tmp_path):
    site = open_site(ring(), state=tmp_path / "state")
    site.act([opening(4)], allow_outage=True, approve=True)
    return site


def tamper(path, statement):
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(statement)


def test_the_audit_holds_who_asked_the_verdict_who_approved_and_what_was_done(site):
    _, started, verdict, approved, executed, _ = site.audit()
    assert (verdict.actor, verdict.detail["asked"]["changes"]) == ("operator", [opening(4)])
    assert verdict.detail["verdict"]["decision"] == "accepted"
    assert (approved.kind, approved.actor) == ("approved", f"{started.actor} (in advance)")
    assert (executed.detail["changes"], executed.revision) == ([opening(4)], 1)
    assert verdict.detail["permit"] == approved.detail["permit"] == executed.detail["permit"]
    assert site.verify_audit().intact


@pytest.mark.parametrize(
    ("statement", "problem"),
    [
        ("UPDATE audit SET actor = 'someone' WHERE seq = 4", "entry 4 was edited"),
        (
            "UPDATE audit SET detail = replace(detail, 'false', 'true') WHERE seq = 5",
            "entry 5 was edited",
        ),
        ("UPDATE audit SET time = '2001' WHERE seq = 1", "entry 1 was edited"),
        ("UPDATE audit SET detail = x'00' WHERE seq = 2", "entry 2 was edited"),
        ("DELETE FROM audit WHERE seq = 3", "entry 3 is missing"),
        ("DELETE FROM audit WHERE seq = 6", "should end at entry 6"),
        ("DELETE FROM audit", "should end at entry 6"),
        ("UPDATE head SET plant = replace(plant, 'false', 'true')", "without an audit entry"),
        ("UPDATE grid SET net = replace(net, '20.0', '21.0')", "stored grid"),
    ],
)
def test_verify_fails_on_an_edited_or_removed_entry(site, tmp_path, statement, problem):
    tamper(tmp_path / "state/ledger.sqlite", statement)
    check = site.verify_audit()
    assert not check.intact
    assert problem in check.problem


def test_a_site_that_is_open_builds_nothing_on_an_edited_plant(site, tmp_path):
    edit = "UPDATE head SET plant = replace(plant, 'false', 'true')"
    tamper(tmp_path / "state/ledger.sqlite", edit)
    with pytest.raises(EnerosError, match="without an audit entry"):
        site.tag("switch:11", "inspection")


def test_an_edited_entry_does_not_hide_the_others(site, tmp_path):
    tamper(tmp_path / "state/ledger.sqlite", "UPDATE audit SET detail = '{}' WHERE seq = 3")
    assert ["damaged" in entry.describe() for entry in site.audit()].count(True) == 1
