"""`--language` changes what people are shown, and nothing that a program reads."""

import csv
import json
import logging
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pandapower as pp
import pytest

from clients.terminal import eneros, invoke
from grids import ring

FAILING = """
from eneros_llm import Agent

class Clerk(Agent):
    interval = 600
    async def step(self, ctx):
        raise RuntimeError("损坏")

clerk = Clerk()
"""
_NAMES = re.compile(r"eneros[\w :.-]+|--\w+|\[\w+\] \w+|\(own.py, .*?\)|\S*[/_]\S*", re.ASCII)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "300")
    pp.to_json(ring(), "ring.json")
    Path("eneros.toml").write_text("[site]\ngrid = 'ring.json'\n")


def in_chinese(line, code=0):
    """What the command shows, in which no two English words may follow each other."""
    shown = eneros(f"{line} --language zh", code)
    assert not re.findall(r"[A-Za-z]{2,}[,.:]? [a-z]{2,}", _NAMES.sub("", shown)), shown
    return shown


def test_a_switching_order_and_its_audit():
    shown = in_chinese("run fdir --fault line:1 --stuck switch:3")
    lines = [line.split()[:2] for line in shown.splitlines()]
    for line in (["跳闸", "断开开关0"], ["校核", "通过"], ["拒动", "开关3拒动"]):
        assert line in lines
    assert "已完成：失电 3.000 MW，已恢复 2.000 MW，共操作 4 步。" in shown
    audit = in_chinese("audit")
    assert all(words in audit for words in ("操作者", "已失效：开关3拒动", "仍有 1.000 MW"))
    assert "switch:3 did not move" in eneros("audit")


def test_an_approval_is_read_back_from_the_ledger_in_either_language():
    assert "如确需停电" in in_chinese("act switch:0 closed=false", 3)
    id = eneros("act switch:0 closed=false --allow-outage --json", 4)["pending"]["id"]
    card = in_chinese("resume", 4)
    assert all(words in card for words in (f"操作票 {id} 待批准", "将有 3.000 MW 负荷停电"))
    assert f"eneros approve {id}" in card
    assert "已拒绝。" in in_chinese(f"decline {id}", 3)
    assert "驳回" in in_chinese(f"approve {id}", 2).partition("（")[2]


def test_an_approval_in_advance_and_a_choice_of_words_leave_no_english():
    eneros("act switch:0 closed=false --allow-outage --yes --grid ring.json --state s")
    assert "（预先批准）" in eneros("audit --state s --language zh")
    assert "(in advance)" in eneros("audit --state s")
    Path("bad.toml").write_text("[safety]\napproval = 'never'")
    assert "应为 'risky' 或 'always'" in eneros("tags --config bad.toml --language zh", 2)


def test_tables_and_findings():
    assert "挂牌人" in in_chinese("tag switch:13")
    assert re.search(r"switch:13 .* do not operate", eneros("tags"))
    assert "提示 4 项" in in_chinese("check")
    assert "潮流收敛" in in_chinese("tool load_flow")


def test_supervision_shows_alarms_health_and_its_report():
    Path("own.py").write_text(FAILING, "utf-8")
    Path("eneros.toml").write_text("[site]\ngrid = 'ring.json'\nagents = ['own.py']\n")
    shown = invoke("up --for 60s --speed inf --language zh").output
    assert all(words in shown for words in ("clerk 告警", "重启次数", "已停止", "缺供电量"))
    assert "Alarm" not in shown


@pytest.mark.parametrize(
    ("line", "told"),
    [
        ("act line:99 in_service=false", "电网中没有线路99"),
        ("tags --config none.toml", "无法读取配置文件"),
        ("tags --tenant A", "不能用作租户名"),
        ("audit --state none", "还没有记录"),
    ],
)
def test_an_error_keeps_its_exit_code_and_its_english_in_json(line, told):
    result = invoke(f"{line} --language zh --json")
    document = json.loads(result.stdout)
    assert (result.exit_code, result.stderr) == (2, f"错误：{document['error_zh']}\n")
    assert told in document["error_zh"]
    assert document["error"].isascii()
    assert document == eneros(f"{line} --json", 2)


def test_a_damaged_ledger_is_named_in_chinese():
    eneros("tag switch:13")
    with closing(sqlite3.connect(".eneros/ledger.sqlite")) as db, db:
        db.execute("UPDATE head SET plant = '{}'")
    assert "设备状态被改动" in in_chinese("audit verify", 1)
    assert "已损坏：设备状态被改动" in in_chinese("tag switch:12", 1)


@pytest.mark.parametrize("line", ["run fdir --fault line:1", "tool contingency_analysis", "check"])
def test_a_csv_file_is_the_same_in_both(line):
    for language in ("en", "zh"):
        eneros(f"{line} --grid ring.json --csv {language}.csv --language {language}")
    text = Path("zh.csv").read_text("utf-8-sig")
    assert text == Path("en.csv").read_text("utf-8-sig")
    rows = [*csv.DictReader(text.splitlines())]
    with_chinese = {key for row in rows for key, cell in row.items() if not cell.isascii()}
    assert with_chinese == ({"summary_zh"} if line.startswith("tool") else set())


def test_the_environment_sets_it_and_the_option_overrides_that(monkeypatch):
    monkeypatch.setenv("ENEROS_LANGUAGE", "zh")
    assert eneros("resume") == "没有需要继续的运行。\n"
    assert eneros("resume --language en") == "There is nothing to resume.\n"
    assert eneros("resume --help").isascii()
    assert "'fr' is not one of" in eneros("resume --language fr", 2)


def test_a_warning_is_in_chinese_too(monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])  # as in a new process
    assert invoke("tag line:1 --language zh").stderr.startswith("警告：线路1")
