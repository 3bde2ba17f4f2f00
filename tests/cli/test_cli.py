import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

import pandapower as pp
import pytest

from clients.terminal import eneros
from grids import ring, ring_with_plant
from models import SMALL_MODELS
from scripted import says


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    net = ring()
    net.switch.loc[0, "name"] = "[bold]Mill\x1b[2J"
    pp.to_json(net, "ring.json")
    (tmp_path / "eneros.toml").write_text("[site]\ngrid = 'ring.json'")


def in_a_new_process(line, code):
    done = subprocess.run(
        [sys.executable, "-m", "eneros_llm", *line.split()], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (code, "")
    return json.loads(done.stdout)


def test_a_run_prints_its_switching_order(tmp_path):
    shown = eneros("run fdir --grid ring.json --fault line:1")
    order = [
        "open switch:0",
        "accepted",
        "open switch:2",
        "close switch:13",
        " pu, loading",
        "3.000 MW lost, 3.000 MW restored",
    ]
    assert all(words in shown for words in order)
    assert not (tmp_path / ".eneros").exists()


def test_an_approval_is_answered_from_another_process():
    paused = in_a_new_process("act gen:0 p_mw=999 --grid case9 --state s --json", 4)
    assert (paused["status"], paused["steps"]) == ("awaiting_approval", [])
    assert eneros("resume --state s --json", 4)["runs"][0]["pending"] == paused["pending"]
    done = in_a_new_process(f"approve {paused['pending']['id']} --state s --json", 0)
    eneros("export now.json --state s")
    assert pp.from_json("now.json").gen.p_mw[0] == done["steps"][0]["changes"][0]["value"] < 300
    assert "already executed" in eneros(f"decline {paused['pending']['id']} --state s", 2)


def test_exit_codes_tell_the_ending():
    assert "nothing to resume" in eneros("resume")
    eneros("act switch:12 closed=false trafo:0 tap_pos=-1")
    assert "allow_outage" in eneros("act switch:4 closed=False", 3)
    assert "eneros approve " in eneros("act switch:4 closed=false --allow-outage", 4)
    eneros("act switch:4 closed=false --allow-outage --yes")


def test_a_crew_can_be_followed_from_escalation_to_supply():
    shown = eneros(
        "run fdir --fault line:1 --stuck switch:1,switch:2 --stuck switch:3,switch:4,switch:5", 3
    )
    assert "[bold]Mill" in shown
    assert "\x1b" not in shown
    assert [tag["element"] for tag in eneros("tags --json")] == ["line:1"]
    eneros("repair line:1 switch:2")
    assert "Nothing is tagged" in eneros("untag line:1")
    eneros("run fdir")
    assert eneros("tool load_flow --json")["unserved_mw"] == 0
    assert "painting" in eneros("tag switch:12 painting")
    assert all(
        words in eneros("audit") for words in ["protection", "did not move", "repaired line:1"]
    )


def test_audit_verify_fails_on_an_edited_entry():
    eneros("act switch:12 closed=false")
    assert "intact" in eneros("audit verify")
    with closing(sqlite3.connect(".eneros/ledger.sqlite")) as db, db:
        db.execute("UPDATE audit SET actor = 'someone' WHERE seq = 3")
    assert "entry 3 was edited" in eneros("audit verify", 1)


def test_chat_answers_a_question_while_a_command_waits(monkeypatch):
    model = says(
        ("operate", {"elements": ["switch:12"], "action": "open"}),
        ("element_state", {"elements": ["line:0"]}),
        "It is fine.",
        ("explain_approval", {}),
    )
    monkeypatch.setattr("eneros_llm.reasoning.ModelSource.load", lambda *_, **__: model)
    Path("eneros.toml").write_text("[site]\ngrid = 'ring.json'\n[llm]\nguided = false")
    shown = eneros("chat", typed="open switch 12\nhow is line 0\ngo ahead\ny")
    said = ["Still waiting for approval", "answer y where chat asks", "Done: open switch:12"]
    assert all(words in shown for words in said)
    assert eneros("ask yes --json")["answered"] is False


@pytest.mark.real_models
def test_chat_ask_and_memory(tmp_path):
    (tmp_path / "eneros.toml").write_text(f"[site]\ngrid = 'ring.json'\n{SMALL_MODELS}")
    typed = [
        "open switch 12",
        "y",
        "why " * 600,
        "/outage open switch 4",
        "n",
        "is switch 12 closed?",
    ]
    shown = eneros("chat", typed="\n".join(typed))
    said = ["emergency calls operate", "Done: open switch:12", "longer than", "Not done: declined"]
    assert all(words in shown for words in said)
    assert "switch:4: closed" in eneros("ask 'and switch 4?' --thread terminal --json")["answer"]
    assert "eneros approve" in eneros("ask close switch 12", 4)
    case = eneros("memory add 'Cable joint failed in the wet' --json")
    assert "Cable joint" in eneros("memory search water ingress")
    eneros(f"memory forget {case['id']}")
    assert eneros("memory reindex --json") == {"indexed": 0}


def test_tools_are_listed_and_called():
    assert {"name": "isolate_fault", "kind": "planner"}.items() <= next(
        t for t in eneros("tools --json") if t["name"] == "isolate_fault"
    ).items()
    assert "open switch:2" in eneros("tool isolate_fault element=line:1")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run fdir --grid nowhere", "no pandapower network"),
        ("run fdr", "Did you mean 'fdir'"),
        ("tool n-1", "`eneros tools` lists them all"),
        ("run fdir --fault line:99", "no line:99"),
        ("run fdir --fault line:1 --fault line:2", "one --fault"),
        ("run fdir --grid case9 --state .eneros", "different grid"),
        ("run fdir --config missing.toml", "Cannot read the configuration"),
        ("act load:0 p_mw=nan", "takes a number"),
        ("act load:0 p_mw=NaN", "finite number"),
        ("act load:0 watts=1", "no field 'watts'"),
        ("act load:0", "Say what to set"),
        ("act p_mw=1", "does not name an element"),
        ("tool load_flo", "Did you mean 'load_flow'"),
        ("tool load_flow fast=true", "unknown key 'fast'"),
        ("approve 123", "No approval has the id"),
        ("audit verify --state elsewhere", "no record yet"),
        ("untag switch:1", "not tagged"),
        ("repair line:1", "neither faulted nor stuck"),
        ("export missing/out.json", "Cannot write"),
    ],
)
def test_bad_input_gives_one_message_and_exit_code_2_and_touches_nothing(line, message):
    eneros("tags")
    shown = eneros(line, 2)
    assert message in shown
    assert shown.count("\n") == 1
    assert len(eneros("audit --json")) == 1


def test_with_json_an_error_is_a_document_too():
    assert "no line:99" in eneros("run fdir --fault line:99 --json", 2)["error"]


def test_a_run_that_leaves_limits_broken_says_so_and_what_to_run_next():
    pp.to_json(ring(backup_mw=2.5), "tight.json")
    shown = eneros("run fdir --grid tight.json --state kept")
    assert "Completed, but limits are still broken." in shown
    follow_up = shown.splitlines()[-1].removeprefix("  eneros ")
    assert "Completed." in eneros(f"{follow_up} --state kept --yes")
    assert eneros("tool load_flow --state kept --json")["violations"] == []


def test_piped_lines_are_whole_and_an_adjustment_is_told_once():
    pp.to_json(ring_with_plant(), "plant.json")
    lines = eneros("act sgen:0 p_mw=500 --grid plant.json --yes").splitlines()
    (told,) = [line for line in lines if "p_mw 500 ->" in line]
    assert " limit" in told
    assert [line for line in lines if line.endswith(" ")] == []


def test_a_terminal_that_has_no_chinese_still_gets_its_answer(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    eneros("tag switch:1 检修")
    done = subprocess.run([sys.executable, "-m", "eneros_llm", "tags"], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    assert "检修".encode("ascii", "backslashreplace") in done.stdout


def test_the_version_is_the_installed_one():
    assert eneros("--version") == f"eneros {version('eneros_llm')}\n"


def test_a_chinese_request_has_its_error_in_chinese_and_the_next_one_does_not():
    shown = eneros("chat --grid ring.json", typed="\n".join(["问" * 2001, "why " * 600]))
    assert "错误：请求超过 2000 个字符" in shown
    assert "Error: The request is longer" in shown
    assert "错误：请求超过" in eneros(f"ask {'问' * 2001} --grid ring.json", 2)
