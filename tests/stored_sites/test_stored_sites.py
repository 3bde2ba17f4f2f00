"""Each archive here is a site as a release stored it (see write_site.py). All must open whole."""

import gzip
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from eneros_llm import Site
from eneros_llm.domain import PlantState
from eneros_llm.ledger.records import text_hash
from eneros_llm.plant.simulated.history import PlantHistory

from clients.terminal import eneros
from grids import closing as closing_switch
from grids import operations, ring
from scripted import says

STORED = sorted(Path(__file__).parent.glob("*.zip"))
DUMP = pytest.param(STORED[0].with_name("postgres-1.sql.gz"), marks=pytest.mark.cluster)
"""The first archive after its own release's `eneros migrate`, by `pg_dump --inserts`."""


@pytest.fixture(params=[*STORED, DUMP], ids=lambda path: path.stem)
def site(request, tmp_path, opened):
    is_a_dump = request.param not in STORED
    shutil.unpack_archive(STORED[0] if is_a_dump else request.param, tmp_path)
    if is_a_dump:
        import psycopg

        with psycopg.connect(url := request.getfixturevalue("postgres").url) as db:
            db.execute("DROP SCHEMA IF EXISTS stored CASCADE")
            db.execute(gzip.decompress(request.param.read_bytes()))
        with (tmp_path / "eneros.toml").open("a") as file:
            file.write(f'\n[cluster]\nname = "stored"\nledger = "{url}"\n')
    return opened(tmp_path / "eneros.toml", model=says("It still is."))


def test_the_record_is_whole(site, tmp_path):
    assert site.verify_audit().intact
    assert "set trafo:0 tap_pos" in " ".join(entry.describe() for entry in site.audit())
    assert site.export().trafo.tap_pos[0] == -1
    tags = [(str(tag.element), tag.reason) for tag in site.tags() if not tag.crew]
    assert tags == [("switch:11", "inspection")]
    assert site.shared.get("shift") == "night"
    assert "desk" in eneros(f"token list --config {tmp_path}/eneros.toml")


@pytest.mark.parametrize("archive", STORED[1:], ids=lambda path: path.stem)
def test_each_revision_since_format_2_replays_to_its_hash(archive, tmp_path, opened):
    shutil.unpack_archive(archive, tmp_path)
    site, state = opened(tmp_path / "eneros.toml"), PlantState()
    history = PlantHistory(site.snapshot().network)
    site.untag("switch:11")
    for entry in [entry for entry in site.audit() if "plant" in entry.detail][1:]:
        state = history.after(state, [entry])
        if not state.status.trips:  # a trip brings sets, which are stored in no fixed order
            assert text_hash(state.model_dump_json()) == entry.detail["plant"], entry.kind
    assert state.status == site.snapshot().status


def test_its_audit_is_searched_and_says_who_asked(tmp_path, opened, monkeypatch):
    monkeypatch.setattr("eneros_llm.ledger.tables.audit_index.BATCH", 4)
    shutil.unpack_archive(STORED[0], tmp_path)
    site = opened(tmp_path / "eneros.toml")
    with closing(sqlite3.connect(tmp_path / ".eneros/ledger.sqlite")) as db:
        (indexed,) = db.execute("SELECT MAX(last_seq) FROM audit_terms").fetchone()
    assert indexed > len(site.audit()) - 4
    assert [entry.kind for entry in site.audit(search="inspection")] == ["tagged"]
    shown = eneros(f"audit --element trafo:0 --config {tmp_path}/eneros.toml --json")
    assert [(e["kind"], e["asked_by"]) for e in shown if "asked_by" in e] == [
        ("executed", "operator")
    ]
    assert site.verify_audit().intact


def test_earths_and_crews_are_kept(tmp_path, opened):
    shutil.unpack_archive(STORED[2], tmp_path)
    site = opened(tmp_path / "eneros.toml")
    assert [tag.crew for tag in site.tags()] == ["", "Cables", "Poles"]
    assert [(str(earth.element), earth.crew) for earth in site.earths()] == [("line:7", "Cables")]
    site.untag("line:7", crew="Poles")
    site.untag("line:7")
    assert "line:7 is earthed" in site.act([closing_switch(14)]).reasons[0]


def test_its_runs_and_its_conversation_go_on(site):
    outage, healing = site.resume()
    assert (healing.status, operations(healing)[-1]) == ("completed", "close switch:13")
    assert len(operations(healing)) == 5
    assert site.approve(outage.pending.id, approve=True).status == "completed"
    assert not site.export().load.in_service[5]
    site.ask("And now?", thread="terminal")
    said = site.graph("chat").get_state({"configurable": {"thread_id": "chat:terminal"}}).values
    assert [message.text for message in said["messages"]][::2] == ["How is the grid?", "And now?"]


@pytest.mark.real_models
def test_its_cases_are_found(site):
    (hit,) = site.memory.search("water ingress", 1)
    assert (hit.summary, hit.metadata) == ("Cable joint failed in the wet", {"feeder": 1})


@pytest.mark.parametrize("file", ["ledger.sqlite", "checkpoints.sqlite"])
@pytest.mark.parametrize("archive", STORED, ids=lambda path: path.stem)
def test_a_new_folder_has_the_tables_of_an_upgraded_one(archive, tmp_path, opened, file):
    shutil.unpack_archive(archive, tmp_path)
    opened(tmp_path / "eneros.toml")

    def shape(folder):
        with closing(sqlite3.connect(folder / file)) as db:
            columns = "SELECT m.name, c.name, c.type FROM sqlite_master m "
            return {*db.execute(f"{columns} LEFT JOIN pragma_table_info(m.name) c")}

    with Site.open(grid=ring(), state=tmp_path / "new"):
        assert shape(tmp_path / "new") == shape(tmp_path / ".eneros"), "append an upgrade"


def test_a_release_is_kept():
    assert STORED
