"""The search of the audit, in SQLite and in PostgreSQL, with entries in and beyond the index."""

import random
from datetime import UTC, datetime, timedelta, timezone
from types import SimpleNamespace

import pytest

from eneros_llm import EnerosError
from eneros_llm.domain import Proposal
from eneros_llm.site.trail import audit_query, trail_page

from grids import closing, opening, ring
from services import EMBEDDED_AND_SERVED


@pytest.fixture(params=EMBEDDED_AND_SERVED)
def site(request, configure, opened, monkeypatch):
    for module in ("store", "tables.audit_index"):
        monkeypatch.setattr(f"eneros_llm.ledger.{module}.BATCH", 7)
    return opened(configure(ring(), *["ledger"] * (request.param == "served")))


def record(site, kind, actor, run=None, **detail):
    with site.internals.services.ledger.transaction() as tx:
        tx.record(kind, actor, run, **detail)


def command(site, change, reason=""):
    return site.act(Proposal.of([change], reason=reason), allow_outage=True, approve=True).id


def runs(site, **query):
    return [*dict.fromkeys(entry.run for entry in site.audit(**query))]


def test_a_run_is_found_by_words_in_either_language_and_by_ids(site):
    first = command(site, opening(1), "Damaged insulator, 100% sure")
    second = command(site, closing(1), "绝缘子已更换")
    third = command(site, opening(12), "Tree cutting")
    permit = site.audit(run=third)[1].detail["permit"]
    expected = {
        "INSULATOR": [first],
        "insul damaged": [first],
        "insulator tree": [],
        "100%": [first],
        "tree'; DROP TABLE audit; --": [],
        "绝缘子": [second],
        "缘子已更": [second],
        "换": [second],
        "合上开关": [second],
        "上开关": [second],
        "switch:1": [first, second],
        "Switch 12": [third],
        "开关１２": [third],
        "断开开关1": [first],
        "12 cutting": [third],
        f"{site.internals.services.user} executed": [first, second, third],
        second: [second],
        permit: [third],
    }
    assert {words: runs(site, search=words) for words in expected} == expected
    assert site.audit(search="tree") == site.audit(run=third)
    assert site.audit(search="switch:1", last=2) == site.audit(run=second)[-2:]
    assert (runs(site, search="tree", run=first), runs(site, search="tree", run=third)) == (
        [],
        [third],
    )
    assert site.verify_audit().intact


def test_an_element_has_its_own_history_and_that_of_its_switches(site):
    on_line_0, on_line_6 = command(site, opening(1)), command(site, opening(12), "not line:0")
    site.tag("switch:11", "inspection")
    assert runs(site, element="switch:1") == runs(site, element="line:0") == [on_line_0]
    assert runs(site, element="line:6") == [on_line_6]
    assert [entry.kind for entry in site.audit(element="line:5")] == ["tagged"]
    assert runs(site, element="line:2") == []
    assert runs(site, search="line:0") == [on_line_6]
    site.fault("line:3")
    site.repair("line:3")
    kinds = [entry.kind for entry in site.audit(element="line:3")]
    assert kinds == ["scenario", "executed", "repaired"]


def test_every_element_of_a_long_step_is_found(site):
    changes = [{"element": "load", "index": n, "field": "p_mw", "value": 1} for n in range(30)]
    record(site, "executed", "dispatch", "long", changes=changes)
    assert runs(site, search="load:29") == ["long"]


def test_pages_of_interleaved_runs_match_a_plain_reading(site):
    chance, words = random.Random(1), {}
    for _ in range(300):
        run, word = f"r{chance.randrange(90)}", chance.choice(["oak", "elm", "ash", "fir"])
        record(site, "alarm", "watch", run, text=word)
        words.setdefault(run, set()).add(word)
    services = site.internals.services
    query, found, before = audit_query(services, "oak elm"), [], None
    while (page := trail_page(services, query, before)).groups:
        assert page.newer == len(found)
        found += [group.run for group in page.groups]
        before = page.groups[-1].first
    assert found == [run for run in reversed(words) if {"oak", "elm"} <= words[run]]
    assert len(found) > 25


def test_a_span_of_time_takes_the_runs_that_have_an_entry_in_it(site, monkeypatch):
    def at(day, hour, minute=0):
        return datetime(2020, 3, day, hour, minute, tzinfo=UTC)

    for run, time in [
        *(("a", at(1, 9)), ("b", at(1, 23, 59)), ("c", at(2, 12)), ("a", at(3, 0))),
        *(("d", at(3, 8, 30)), ("e", at(3, 8, 31)), ("f", at(4, 1))),
    ]:
        clock = SimpleNamespace(now=lambda _, time=time: time + timedelta(seconds=30))
        monkeypatch.setattr("eneros_llm.ledger.store.datetime", clock)
        record(site, "alarm", "watch", run, text="late")

    def between(since, until):
        return "".join(sorted(runs(site, search="late", since=since, until=until)))

    assert between(at(1, 10), at(2, 12)) == "bc"
    assert between(at(1, 23, 59), at(3, 8, 30)) == "abcd"
    assert between(at(3, 8, 31), at(3, 8, 31)) == between(at(3, 8, 31), at(4, 0)) == "e"
    assert (between(None, at(1, 9)), between(at(3, 1), None)) == ("a", "def")
    beijing = datetime(2020, 3, 3, 16, 30, tzinfo=timezone(timedelta(hours=8)))
    assert between(beijing, datetime(2020, 3, 3, 8, 30)) == "d"


def test_an_entry_that_cannot_be_read_stops_no_write(site):
    record(site, "stuck", "emergency", device="no element")
    record(site, "verdict", "emergency", "r", asked=None)
    with site.internals.services.ledger.transaction() as tx:
        tx.db.execute("UPDATE audit SET detail = '[' WHERE seq = 3")
    for _ in range(7):
        record(site, "alarm", "watch", text="still written")
    assert len(site.audit(search="written")) == 7


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ({"search": "x" * 201}, "at most 200 characters"),
        ({"search": " ".join("abcdefghijklm")}, "at most 12 words"),
        ({"search": "%_"}, "needs a word"),
        ({"element": "line:99"}, "line"),
        ({"since": datetime(2021, 1, 1), "until": datetime(2020, 1, 1)}, "ends before it begins"),
    ],
)
def test_a_bad_search_is_refused(open_site, query, said):
    with pytest.raises(EnerosError, match=said):
        open_site(ring()).audit(**query)
