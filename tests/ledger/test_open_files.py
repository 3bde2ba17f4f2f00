"""A site whose files are taken from under it reports nothing as done."""

import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from eneros_llm import Site
from eneros_llm.domain import StateError

from clients.serving import command, serving
from grids import closing as closing_switch
from grids import opening, ring
from models import stand_in_for_the_embedder


@pytest.fixture(scope="module")
def backup(tmp_path_factory):
    Site.open(grid=ring(), state=(folder := tmp_path_factory.mktemp("backup"))).close()
    return folder


@pytest.fixture
def folder(backup, tmp_path):
    return shutil.copytree(backup, tmp_path / "state")


def swap(folder, backup):
    folder.rename(folder.with_name("old"))
    shutil.copytree(backup, folder)


def restore_through_sqlite(folder, backup):
    with (
        closing(sqlite3.connect(backup / "ledger.sqlite")) as old,
        closing(sqlite3.connect(folder / "ledger.sqlite")) as live,
    ):
        old.backup(live)


def overwrite_with_another_sites(folder, _):
    Site.open(grid=ring(backup_mw=5), state=(other := folder.with_name("other"))).close()
    shutil.copyfile(other / "ledger.sqlite", folder / "ledger.sqlite")


def deleting(name):
    return lambda folder, _: (folder / name).unlink()


def replacing(name):
    return lambda folder, backup: shutil.copy(backup / name, folder / "new").replace(folder / name)


MISHAPS = {
    "deleted": lambda folder, _: shutil.rmtree(folder),
    "moved": lambda folder, _: folder.rename(folder.with_name("old")),
    "swapped": swap,
    "restored": restore_through_sqlite,
    "overwritten": overwrite_with_another_sites,
    "no ledger": deleting("ledger.sqlite"),
    "other ledger": replacing("ledger.sqlite"),
    "no log": deleting("ledger.sqlite-wal"),
    "no index of the log": deleting("ledger.sqlite-shm"),
    "emptied log": lambda folder, _: (folder / "ledger.sqlite-wal").write_bytes(b""),
    "no checkpoints": deleting("checkpoints.sqlite"),
    "other checkpoints": replacing("checkpoints.sqlite"),
    "no log of checkpoints": deleting("checkpoints.sqlite-wal"),
}


@pytest.mark.parametrize("mishap", MISHAPS)
def test_commands_fail_and_say_why(open_site, folder, backup, mishap):
    site = open_site(state=folder)
    site.tag("line:1", "work")
    MISHAPS[mishap](folder, backup)
    commands = [lambda: site.act([opening(12)]), lambda: site.run("fdir", {"fault": "line:2"})]
    if "checkpoints" not in mishap:
        commands += [lambda: site.untag("line:1"), lambda: site.shared.insert("a", 1)]
    for each in commands:
        with pytest.raises(StateError, match="moved, deleted or replaced"):
            each()
    assert folder.exists() == (mishap not in ("deleted", "moved"))


def test_a_run_whose_folder_goes_halfway_is_not_reported_as_done(open_site, folder):
    site = open_site(state=folder)
    with pytest.raises(StateError, match="moved, deleted or replaced"):
        site.run("fdir", {"fault": "line:1"}, progress=lambda _: shutil.rmtree(folder, True))


def test_a_folder_that_is_put_back_or_compacted_serves_on(open_site, folder):
    site = open_site(state=folder)
    site.act([opening(12)])
    folder.rename(folder.with_name("old")).rename(folder)
    with closing(sqlite3.connect(folder / "ledger.sqlite")) as db:
        db.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")
    assert site.act([closing_switch(12)]).status == "completed"


def test_closing_the_old_site_leaves_the_new_folder_whole(open_site, folder, backup):
    old = open_site(state=folder)
    old.tag("line:1", "old")
    swap(folder, backup)
    open_site(state=folder).tag("line:2", "new")
    old.close()
    assert [tag.reason for tag in open_site(state=folder).tags()] == ["new"]


@pytest.mark.parametrize("mishap", ["restored", "no checkpoints"])
def test_the_server_says_so_to_a_stranger_without_naming_the_folder(folder, backup, mishap):
    with serving(Site.open(state=folder)) as served:
        served.owner.post("/api/tags", json={"element": "line:1", "reason": "work"})
        assert served.stranger.get("/health").status_code == 200
        MISHAPS[mishap](folder, backup)
        health = served.stranger.get("/health")
        assert (health.status_code, health.json()["status"]) == (503, "failed")
        assert str(folder) not in health.text
        assert served.owner.post("/api/runs", json=command(opening(12))).status_code == 503


def test_an_index_that_is_not_the_ledgers_is_built_again(open_site, backup, tmp_path, monkeypatch):
    def embed(texts):
        return np.eye(768, dtype=np.float32)[[ord(text[0]) % 768 for text in texts]]

    stand_in_for_the_embedder(monkeypatch, embed)
    ours, theirs = (open_site(state=shutil.copytree(backup, tmp_path / n)) for n in "ab")
    ours.memory.store("ice")
    for text in ("wind", "flood"):
        theirs.memory.store(text)
    shutil.rmtree(tmp_path / "a" / "chroma")
    shutil.copytree(tmp_path / "b" / "chroma", tmp_path / "a" / "chroma")
    ours.memory.store("birds")
    for text in ("ice", "birds"):
        (hit,) = ours.memory.search(text, 1)
        assert (hit.summary, round(hit.score)) == (text, 1)
