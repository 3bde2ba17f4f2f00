import csv
import json
import runpy
from pathlib import Path

import openpyxl
import pandapower as pp
import pytest

from eneros_llm.grid import Network, load_grid, save_grid

from clients.terminal import eneros
from grids import ring
from inputs.samples import MATPOWER, history_text, written

FORMULA = "=1+1"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    written(Path("small.m"), MATPOWER)


def rows_of(path):
    return list(csv.DictReader(Path(path).read_text("utf-8-sig").splitlines()))


def saved_ring(edit):
    edit(net := ring())
    save_grid(net, Path("ring.json"))


def test_check_lists_errors_with_their_mends_and_exits_with_2():
    saved_ring(lambda net: net.load.replace({"bus": {3: 99}}, inplace=True))
    assert "load:2 has bus = 99. No such bus exists" in eneros("check ring.json --csv out.csv", 2)
    assert [(row["table"], row["row"]) for row in rows_of("out.csv")] == [("load", "2")]


def test_init_makes_a_site_that_needs_nothing_outside_its_folder(monkeypatch):
    eneros("init north --grid small.m")
    assert "there already" in eneros("init north --grid small.m", 2)
    Path("small.m").unlink()
    monkeypatch.chdir(Path("north").rename("moved"))
    assert eneros("act gen:2 p_mw=45 --json")["status"] == "completed"
    entries = json.loads(Path("langgraph.json").read_text())["graphs"]
    assert entries.keys() == {"fdir", "operations", "act", "chat"}
    file, name = entries["fdir"].split(":")
    entry = runpy.run_path(str(Path(file).resolve()))
    with entry["site"] as site:
        assert "detect" in entry[name].nodes
        assert site.export().gen.p_mw[2] == 45


@pytest.mark.parametrize(
    "line",
    [
        "init new/north --grid missing.m",
        "run fdir --grid missing.m --state new/north",
        "run fdir --fault line:99 --grid small.m --state new/north",
        "export grid.txt --grid small.m --state .",
    ],
)
def test_bad_input_leaves_no_new_folder(line):
    eneros(line, 2)
    assert [path.name for path in Path().iterdir()] == ["small.m"]


def test_an_exported_workbook_reads_back_as_the_same_grid():
    eneros("export out.xlsx --grid small.m")
    again, first = load_grid("out.xlsx"), load_grid("small.m")
    assert Network(again).fingerprint == Network(first).fingerprint
    assert again.pwl_cost.points.tolist() == first.pwl_cost.points.tolist()


def test_a_name_that_looks_like_a_formula_stays_text():
    saved_ring(lambda net: net.update(switch=net.switch.assign(name=FORMULA)))
    eneros("run fdir --fault line:1 --grid ring.json --state s --csv order.csv")
    order = rows_of("order.csv")
    assert (order[0]["agent"], order[-1]["operation"]) == ("protection", "close switch:13")
    assert {row["name"] for row in order} == {f"'{FORMULA}"}
    eneros("export now.xlsx --state s")
    cells = [cell for row in openpyxl.load_workbook("now.xlsx")["switch"] for cell in row]
    assert {cell.data_type for cell in cells if cell.value == FORMULA} == {"s"}
    switches = pp.from_excel("now.xlsx").switch
    assert (switches.name[13], switches.closed[13], switches.closed[2]) == (FORMULA, True, False)


def test_a_tools_result_is_written_as_rows():
    result = eneros("tool load_flow --grid small.m --csv flow.csv --json")
    assert float(rows_of("flow.csv")[0]["losses_mw"]) == result["losses_mw"]
    assert "folder that exists" in eneros("tool load_flow --grid small.m --csv no/flow.csv", 2)


MARGINS = "unserved_mw min_vm_pu max_vm_pu max_loading_percent"
VIOLATION = "rule message element index value limit outage"
NO_PLAN = (
    "proposal.changes proposal.tags proposal.allow_outage proposal.reason proposal.chosen_by "
    "proposal.reported_fault failure"
)
RELEASED_COLUMNS = {
    "load_flow": f"{VIOLATION} {MARGINS} summary converged losses_mw served_mw most_loaded",
    "check_constraints": f"{VIOLATION} summary converged unserved_mw unrated",
    "query_topology": "heads radial buses load_mw open_points summary live_buses",
    "contingency_analysis": f"{MARGINS} element index also converged lost_mw broken_limits",
    "fault_sweep": "element tripped lost_mw unserved_mw operations limited_by summary "
    "result.lost_mw result.unserved_mw",
    "locate_fault": "summary faults lost_mw lost_units",
    "isolate_fault": f"summary {NO_PLAN} zone isolation_points passed",
    "restore_supply": f"summary {NO_PLAN} restored_mw",
    "shed_load": f"summary summary_zh {NO_PLAN} short_mw",
}


@pytest.mark.parametrize(("tool", "released"), RELEASED_COLUMNS.items())
def test_a_tools_released_columns_are_all_there(tool, released):
    saved_ring(lambda net: net.update(bus=net.bus.assign(max_vm_pu=0.99)))
    eneros(f"tool {tool} --grid ring.json --csv out.csv")
    assert {*released.split(), "summary_zh"} <= rows_of("out.csv")[0].keys()


def test_history_shows_what_it_read_and_writes_it_clean():
    written(Path("load.csv"), history_text("time;load_kw", "{t};1.500") + "2024-01-14;")
    shown = eneros("history load.csv --decimal comma --csv clean.csv --json")
    assert (shown["steps"], shown["steps_ahead"], shown["columns"]["value"]["max"]) == (72, 1, 1.5)
    assert rows_of("clean.csv")[-2:] == [
        {"time": "2024-01-13T23:00:00", "value": "1.5"},
        {"time": "2024-01-14T00:00:00", "value": ""},
    ]
    assert "the history itself" in eneros("history load.csv --csv load.csv", 2)
