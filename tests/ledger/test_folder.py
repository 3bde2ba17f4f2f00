"""A state folder that is damaged is named as such, and is left as it was found."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from eneros_llm import Site

from clients.terminal import eneros, invoke
from grids import opening, ring


@pytest.fixture(scope="module")
def used(tmp_path_factory):
    with Site.open(grid=ring(), state=(folder := tmp_path_factory.mktemp("used"))) as site:
        site.act([opening(12)])
        assert site.act([opening(4)], allow_outage=True).pending
    return folder


@pytest.fixture
def folder(used, tmp_path):
    return shutil.copytree(used, tmp_path / "state")


def sql(statement):
    def spoil(path):
        with closing(sqlite3.connect(path)) as db, db:
            db.execute(statement)

    return spoil


def cut_to(size):
    return lambda path: path.write_bytes(path.read_bytes()[:size])


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.sqlite")}


@pytest.mark.parametrize(
    ("file", "spoil", "message"),
    [
        ("ledger", lambda path: path.write_text("not a database"), "is damaged"),
        ("ledger", lambda path: path.unlink(), "it is missing"),
        ("ledger", cut_to(0), "it is empty"),
        ("ledger", cut_to(10_000), "is damaged"),
        ("ledger", sql("PRAGMA user_version = 0"), "is damaged"),
        ("ledger", sql("PRAGMA user_version = 99"), "format 99"),
        ("ledger", sql("DELETE FROM head"), "is damaged"),
        ("ledger", sql("DROP TABLE runs"), "is damaged"),
        ("ledger", sql("UPDATE runs SET body = '{'"), "a run cannot be read"),
        ("ledger", sql("UPDATE grid SET net = replace(net, '20.0', '21.0')"), "stored grid"),
        ("ledger", sql("UPDATE head SET plant = replace(plant, 'false', 'true')"), "plant's state"),
        ("checkpoints", cut_to(5_000), "Or remove this file"),
        ("checkpoints", sql("UPDATE checkpoints SET checkpoint = x'c1'"), "Or remove this file"),
        ("checkpoints", sql("PRAGMA user_version = 99"), "Upgrade eneros_llm"),
    ],
)
def test_damage_is_named_and_nothing_is_built_on_it(folder, file, spoil, message):
    spoil(folder / f"{file}.sqlite")
    found = contents(folder)
    ended = invoke(f"resume --yes --state {folder} --json")
    assert (ended.exit_code in (1, 2), message in ended.stdout) == (True, True), ended.output
    assert contents(folder) == found


def test_without_its_checkpoints_a_site_goes_on_and_says_which_run_could_not(folder):
    (folder / "checkpoints.sqlite").unlink()
    with Site.open(state=folder) as site:
        (run,) = site.resume()
        assert (run.status, "checkpoints are lost" in run.reasons[0]) == ("failed", True)
        assert (site.pending(), site.resume(), site.verify_audit().intact) == ([], [], True)


def test_a_file_is_no_state_folder(tmp_path):
    (file := tmp_path / "state").write_text("notes")
    assert "Name a folder" in eneros(f"tags --grid case9 --state {file} --json", 2)["error"]
