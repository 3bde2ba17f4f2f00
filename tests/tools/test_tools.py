import json
import re
from pathlib import Path

import pytest
from pydantic import BaseModel

from eneros_llm import EnerosError, Plan, ToolContext, Workflow, tool

from grids import change, opening, operations, ring, stock

ROOT = Path(__file__).parents[2]


class Count(BaseModel):
    count: int


@tool
def count_rows(ctx: ToolContext, table: str = "bus") -> Count:
    """Count a table's rows."""
    return Count(count=len(ctx.snapshot.table(table)))


@tool
def open_switch(ctx: ToolContext, index: int) -> Plan:
    """Plan to open a switch."""
    return Plan(summary="Open it.", proposal=[opening(index)])


def test_check_constraints_names_the_worst_of_each_rule(open_site):
    net = ring(backup_mw=2.99)
    net.bus["min_vm_pu"] = 1.04
    report = open_site(net).call("check_constraints")
    assert [found.rule for found in report.violations] == ["voltage"] * 8 + ["loading"]
    assert "line:3 loading is" in report.summary


def test_load_flow_and_check_constraints_report_an_overload(open_site):
    site = open_site(stock("case30"))
    flow = site.call("load_flow")
    assert (flow.converged, flow.unserved_mw, str(flow.most_loaded)) == (True, 0, "line:9")
    assert (flow.losses_mw, flow.max_loading_percent) == pytest.approx((2.4438, 111.83), abs=0.01)
    assert site.call("check_constraints").violations == flow.violations != ()


def test_query_topology_shows_feeders_zones_and_what_feeds_what(open_site):
    site = open_site(ring())
    feeders = site.call("query_topology").model_dump(mode="json")["feeders"]
    assert [(f["heads"], f["load_mw"], f["radial"], f["open_points"]) for f in feeders] == [
        (["line:0"], 3, True, ["switch:13"]),
        (["line:3"], 3, True, ["switch:13"]),
    ]
    load = site.call("query_topology", element="load:1").model_dump(mode="json")["element"]
    assert load["supply_path"] == ["line:1", "line:0", "trafo:0", "ext_grid:0"]
    assert (load["zone"], load["zone_switches"]) == (["bus:2"], ["switch:3", "switch:4"])


def test_calling_a_planner_changes_nothing(open_site):
    site = open_site(ring())
    plan = site.call("isolate_fault", element="line:1")
    assert [str(change) for change in plan.proposal.changes] == ["open switch:2", "open switch:3"]
    assert len(site.audit()) == 1


def test_an_own_planner_goes_through_the_gate(open_site):
    site = open_site(ring())
    site.tools.add(open_switch)
    assert (
        site.run(Workflow().step("a", "open_switch", arguments={"index": 0})).status == "rejected"
    )
    run = site.run(Workflow().step("a", open_switch, arguments={"index": 12}))
    assert operations(run) == ["open switch:12"]


def test_tools_work_as_langchain_tools(open_site):
    site = open_site(ring())
    site.tools.add(count_rows)
    tools = {each.name: each for each in site.langchain_tools()}
    assert json.loads(tools["count_rows"].invoke({"table": "line"})) == {"count": 7}
    assert list(tools["query_topology"].args) == ["element"]
    assert "no line:99" in tools["query_topology"].invoke({"element": "line:99"})


def test_the_sites_own_tool_and_workflow_load_from_its_configuration(open_site):
    toml = f"[site]\ntools = ['{ROOT}/tools/feeder_headroom.py']\n"
    toml += f"workflows = ['{ROOT}/graphs/tap_workflow.py']"
    site = open_site(ring(backup_mw=5), toml)
    spare = [feeder.spare_mw for feeder in site.call("feeder_headroom").feeders]
    assert spare == pytest.approx([6.9, 2], abs=0.12)
    assert operations(site.run("voltage_control", {"target_pu": 1.02})) == [
        "set trafo:0 tap_pos to -1"
    ]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (None, "FileNotFoundError"),
        ("\n1 / 0", "own.py, line 2: ZeroDivisionError"),
        ("x = 1", "defines no function with @tool"),
    ],
)
def test_a_broken_tool_file_is_named(tmp_path, open_site, source, message):
    if source:
        (tmp_path / "own.py").write_text(source)
    with pytest.raises(EnerosError, match=message):
        open_site(ring(), "[site]\ntools = ['own.py']")


def test_a_tool_needs_a_description_and_types():
    def silent(ctx) -> Count: ...

    def untyped(ctx, limit) -> Count:
        """Has an argument of no type."""

    def loose(ctx) -> dict:
        """Returns no model."""

    for function, message in [
        (silent, "docstring"),
        (untyped, "'limit'"),
        (loose, "pydantic model"),
    ]:
        with pytest.raises(EnerosError, match=message):
            tool(function)


def test_an_output_past_its_limit_keeps_its_unit_in_chinese(open_site):
    net = stock("case9")
    net.gen.loc[0, "max_q_mvar"] = -20
    (found,) = open_site(net).call("load_flow").violations
    assert re.fullmatch(r"发电机0无功出力 [\d.]+ Mvar，高于限值 -20 Mvar", found.message_zh)


def test_recent_events_keeps_a_change_that_rejections_have_followed(open_site):
    site = open_site(ring())
    site.act([change("load:0", "p_mw", 1.25)])
    assert "left out" not in site.call("recent_events").summary
    for _ in range(10):
        site.act([change("switch:0", "closed", False)])
    _, first, *rejections, last = site.call("recent_events").summary.splitlines()
    assert "executed: set load:0 p_mw to 1.25" in first
    assert (len(rejections), "left out" in last) == (10, True)
